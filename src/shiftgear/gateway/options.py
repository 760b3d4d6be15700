"""What the code that starts a gateway can ask of it."""

from collections.abc import Callable

from msgspec import Struct

from shiftgear.dispatch.call import Budget, Ledger
from shiftgear.routing.decision import Demands
from shiftgear.state.log import Attempt


class Options(Struct, frozen=True):
    command: str = "serve"  # for the log, as are `purpose` and `tag`
    purpose: str = "answer"
    tag: str | None = None
    demands: Demands = Demands()  # a tier or model here wins over whatever a client names
    budget: Budget | None = None
    admit: Callable[[], None] | None = None  # raises SpendingError to refuse a request
    on_attempt: Callable[[Attempt], None] | None = None  # as each request to a provider ends

    def attach(self, ledger: Ledger) -> Ledger:
        ledger.tag, ledger.budget, ledger.on_attempt = self.tag, self.budget, self.on_attempt
        return ledger
