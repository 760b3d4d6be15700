"""Sending one request on one route, and recording what came of it."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from shiftgear.base.redact import redact, scrub_echo
from shiftgear.base.terms import Effort
from shiftgear.config.catalogue import Catalogue, Model
from shiftgear.credentials.pools import Pools
from shiftgear.credentials.secrets import Secrets, fingerprint
from shiftgear.dispatch.call import Answer, Call, Ledger
from shiftgear.dispatch.exchange import Exchange
from shiftgear.dispatch.health import Health
from shiftgear.dispatch.route import Route
from shiftgear.protocols.conversation import Reply
from shiftgear.protocols.failure import Failure, ProviderError
from shiftgear.protocols.transport import Transport
from shiftgear.state.database import State
from shiftgear.state.log import Attempt, add_attempt

_LONGEST_MESSAGE = 500


class Dispatcher:
    """What all calls of a process share."""

    def __init__(
        self,
        catalogue: Catalogue,
        state: State,
        pools: Pools,
        transport: Transport,
        notify: Callable[[str], None],
    ) -> None:
        self.catalogue = catalogue
        self.state = state
        self.pools = pools
        self.transport = transport
        self.notify = notify
        self.secrets = Secrets(catalogue.config)
        self.health = Health(state, pools, catalogue.config.cooldowns)

    async def attempt(
        self,
        call: Call,
        route: Route,
        secret: str | None,
        ledger: Ledger,
        *,
        effort: Effort | None,
        trial: bool,
        timeout: float | None,
    ) -> Answer | Failure:
        outgoing = call.prepare(route, effort)
        exchange = Exchange(call, route, self.catalogue.config.timeouts, timeout)
        attempt = Attempt(
            turn=ledger.turn,
            at=time.time(),
            purpose=call.purpose,
            tag=ledger.tag,
            model=route.model.name,
            credential=route.credential.name or None,
            protocol=route.wire,
            effort=outgoing.effort,
            trial=trial,
            kind="cancelled",  # unless it ends in one of the two ways below
        )
        ledger.attempts.append(attempt)
        failure = None
        try:
            reply = await exchange.run(self.transport, outgoing, secret)
            attempt.kind = None
            return Answer(route, reply, attempt)
        except ProviderError as error:
            shown = " ".join(scrub_echo(error.failure.message, secret).split())[:_LONGEST_MESSAGE]
            failure = replace(error.failure, message=redact(shown))
            attempt.kind, attempt.scope = failure.kind, failure.scope
            attempt.wait_s, attempt.message = failure.wait_s, failure.message
            return replace(failure, message=shown)
        finally:
            self._measure(attempt, exchange, route.model, secret)
            await self.state.write(lambda: self._record(attempt, route, failure, secret))

    def _measure(
        self, attempt: Attempt, exchange: Exchange, model: Model, secret: str | None
    ) -> None:
        reply = exchange.reader.reply
        attempt.status, attempt.seconds = exchange.status, exchange.seconds
        attempt.first_content_s, attempt.usage = exchange.first_content_s, reply.usage
        attempt.version = reply.version and scrub_echo(reply.version, secret)
        attempt.cost_usd = self._cost(model, reply, attempt.at)

    def _cost(self, model: Model, reply: Reply, at: float) -> float | None:
        """By the user's own price, else as billed, else by the catalogue."""
        if reply.usage is None or (reply.cost_usd is not None and not model.settings.price):
            return reply.cost_usd
        price = self.catalogue.price(model, at, reply.usage.prompt_tokens)
        return price.cost(reply.usage) if price else None

    def _record(
        self, attempt: Attempt, route: Route, failure: Failure | None, secret: str | None
    ) -> None:
        add_attempt(self.state, attempt)
        if failure:
            mark = fingerprint(route.credential, secret)
            self.health.note_failure(route, failure, mark, attempt.at, time.time())
        elif attempt.kind is None:
            self.health.note_success(route, attempt.at, time.time())
