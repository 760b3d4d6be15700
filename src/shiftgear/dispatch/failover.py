"""The one failover loop: each model of a chain, on each credential of its pool."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence

from shiftgear.base.errors import ConfigError
from shiftgear.base.terms import Effort
from shiftgear.base.text import duration
from shiftgear.config.catalogue import Model
from shiftgear.credentials.credential import Credential, SecretUnavailableError
from shiftgear.credentials.secrets import fingerprint
from shiftgear.dispatch import wording
from shiftgear.dispatch.call import Answer, Call, CallError, Ledger
from shiftgear.dispatch.dispatcher import Dispatcher
from shiftgear.dispatch.resting import NEEDS_A_PERSON
from shiftgear.dispatch.route import Route
from shiftgear.protocols.failure import Failure

_SHORTEST_PAUSE_S = 0.05  # doubles each round, against a provider that always says "retry now"
_MOST_JITTER_S = 1.0


class Failover:
    """The course of one call. `run` returns its answer, or raises the reason that there is none."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        call: Call,
        chain: Sequence[Model],
        ledger: Ledger,
        *,
        effort_for: Callable[[Model], Effort | None],
        wait: float,
        timeout: float | None = None,
    ) -> None:
        self._dispatcher = dispatcher
        self._health = dispatcher.health
        self._call = call
        self._chain = list({model.name: model for model in chain}.values())
        self._ledger = ledger
        self._effort_for = effort_for
        self._wait = wait
        self._timeout = timeout
        self._missing: dict[Credential, str] = {}
        self._unfit: dict[str, tuple[Route, Failure]] = {}  # models that cannot take this request
        self._last: tuple[Route, Failure] | None = None
        self._news: str | None = None  # why the next route is not the first choice

    async def run(self) -> Answer:
        give_up = time.monotonic() + self._wait
        pause = _SHORTEST_PAUSE_S
        while not (answer := await self._round()):
            await self._wait_for_a_route(give_up, pause)
            pause = min(pause * 2, self._dispatcher.catalogue.config.cooldowns.trial)
        return answer

    async def _round(self) -> Answer | None:
        """Try each open route once. Only then may a resting one have its trial."""
        routes, resting = self._routes(), []
        for route in routes:
            if not self._is_candidate(route):
                continue
            if not await self._is_open(route):
                resting.append(route)
            elif answer := await self._try(route, routes, trial=False):
                return answer
        for route in resting:
            claimed = self._is_candidate(route) and await self._claim_trial(route)
            if claimed and (answer := await self._try(route, routes, trial=True)):
                return answer
        return None

    def _routes(self) -> list[Route]:
        return [
            Route(model, wire, credential)
            for model in self._chain
            if (wire := self._call.wire_for(model))
            for credential in self._dispatcher.pools.in_order(model.provider)
        ]

    def _is_candidate(self, route: Route) -> bool:
        if route.credential in self._missing or route.model.name in self._unfit:
            return False
        context = self._dispatcher.catalogue.context
        for tried, failure in self._unfit.values():
            # Under 429 or 413 the limit was the account's, and says nothing of the window.
            if failure.kind == "context_length" and failure.status not in (413, 429):
                too_small, room = context(tried.model), context(route.model)
                if too_small and room and room <= too_small:
                    return False
        return True

    async def _is_open(self, route: Route) -> bool:
        cooldowns = self._health.blocking(route, time.time())
        if any(cooldown.fingerprint for cooldown in cooldowns):
            await self._fetch_secret(route)  # a changed one ends the rest
            cooldowns = self._health.blocking(route, time.time())
        if cooldowns:
            self._news = self._news or wording.resting_text(route, cooldowns, time.time())
        return not cooldowns

    async def _claim_trial(self, route: Route) -> bool:
        now = time.time()
        if any(cooldown.opens_at > now for cooldown in self._health.blocking(route, now)):
            return False
        state = self._dispatcher.state
        return await state.write(lambda: self._health.claim_trial(route, time.time()))

    async def _fetch_secret(self, route: Route) -> str | None:
        """None if the route needs no secret, or if it is missing, which is then noted."""
        try:
            secret = await self._dispatcher.secrets.get(route.credential)
        except SecretUnavailableError as error:
            self._missing[route.credential] = str(error)
            if self._news:
                self._dispatcher.notify(f"{self._news}.")
            self._news = str(error).partition(". ")[0]
            return None
        mark = fingerprint(route.credential, secret)
        if self._health.outdated(route, mark):
            await self._dispatcher.state.write(lambda: self._health.reset_outdated(route, mark))
        return secret

    async def _try(self, route: Route, routes: list[Route], *, trial: bool) -> Answer | None:
        secret = await self._fetch_secret(route)
        if route.credential in self._missing:
            return None
        if self._news:
            next_step = "making a trial request on" if trial else "trying"
            self._dispatcher.notify(f"{self._news}; {next_step} {route}.")
            self._news = None
        outcome = await self._dispatcher.attempt(
            self._call,
            route,
            secret,
            self._ledger,
            effort=self._effort_for(route.model),
            trial=trial,
            timeout=self._timeout,
        )
        if isinstance(outcome, Failure):
            if outcome.kind == "auth":
                self._dispatcher.secrets.forget(route.credential)
            self._note_failure(route, outcome)
            return None
        first = next(each.credential for each in routes if each.model is route.model)
        if first != route.credential:
            await self._dispatcher.state.write(
                lambda: self._dispatcher.pools.note_success(
                    route.model.provider, first, route.credential
                )
            )
        return outcome

    def _note_failure(self, route: Route, failure: Failure) -> None:
        if self._call.output_began:
            text = wording.failure_text(route, failure)
            raise CallError(f"{text}. The answer is incomplete.", failure)
        if failure.kind in ("bad_request", "content_filter"):
            raise CallError(wording.final_text(route, failure), failure)
        if failure.scope == "none":
            self._unfit[route.model.name] = (route, failure)
        self._last = (route, failure)
        self._news = wording.failure_text(route, failure, brief=True)

    async def _wait_for_a_route(self, give_up: float, shortest: float) -> None:
        now = time.time()
        resting = [
            (route, self._health.blocking(route, now))
            for route in self._routes()
            if self._is_candidate(route)
        ]
        hopeful = [
            (route, cooldowns)
            for route, cooldowns in resting
            if not any(cooldown.kind in NEEDS_A_PERSON for cooldown in cooldowns)
        ]
        if not hopeful:
            raise self._hopeless(resting)
        opens_at = min(max((c.opens_at for c in each), default=now) for _, each in hopeful)
        pause, left = max(opens_at - now, shortest), give_up - time.monotonic()
        if pause > left:
            raise wording.cooling(hopeful, opens_at, now, self._last)
        # Jitter, so that processes waiting for the same moment do not all wake at it.
        pause += random.uniform(0, min(pause / 4, _MOST_JITTER_S, left - pause))
        self._dispatcher.notify(
            f"{self._news or 'Every route is resting'}; waiting {duration(pause)}."
        )
        self._news = None
        await asyncio.sleep(pause)

    def _hopeless(self, resting: wording.Resting) -> Exception:
        missing = list(dict.fromkeys(self._missing.values()))
        unfit = [wording.final_text(*pair) for pair in self._unfit.values()]
        if unfit:
            causes = [*unfit, *wording.personal_causes(resting), *missing]
            return CallError("\n".join(causes), next(iter(self._unfit.values()))[1])
        if resting:
            return wording.needs_a_person(resting, missing)
        if missing:
            return ConfigError("\n".join(missing))
        names = ", ".join(model.name for model in self._chain)
        return ConfigError(f"None of {names} speaks the protocol of this call. Name another model.")
