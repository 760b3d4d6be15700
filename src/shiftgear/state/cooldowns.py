"""The record of what is resting."""

from msgspec import Struct
from msgspec.structs import asdict

from shiftgear.base.terms import Kind
from shiftgear.state.database import State

_CLOCK_SLACK_S = 60


class Cooldown(Struct, frozen=True):
    """Kept after it ends, until a success, so that the next failure in a row rests longer."""

    provider: str
    credential: str  # empty: every credential
    model: str  # the id without the provider; empty: every model
    kind: Kind
    until: float
    attempts: int
    stated: bool  # whether the provider named the wait
    failed_at: float
    trial_at: float
    message: str
    fingerprint: str | None = None  # of the secret that failed

    @property
    def opens_at(self) -> float:
        """When a request may next be sent, as a trial or because the rest is over."""
        return min(self.until, self.trial_at)

    def active(self, now: float) -> bool:
        # A failure from the future means that the clock was set back, and `until` is meaningless.
        return self.failed_at - _CLOCK_SLACK_S <= now < self.until

    def covers(self, provider: str, credential: str, model: str) -> bool:
        return (
            self.provider == provider
            and self.credential in ("", credential)
            and self.model in ("", model)
        )


def read_cooldowns(state: State) -> list[Cooldown]:
    return [Cooldown(**row) for row in map(dict, state.rows("SELECT * FROM cooldowns"))]


def save_cooldown(state: State, cooldown: Cooldown) -> None:
    state.insert("cooldowns", asdict(cooldown))


def delete_cooldown(state: State, cooldown: Cooldown) -> None:
    state.execute(
        "DELETE FROM cooldowns WHERE provider = ? AND credential = ? AND model = ?",
        (cooldown.provider, cooldown.credential, cooldown.model),
    )


def clear_cooldowns(
    state: State, provider: str | None, credential: str | None = None, model: str | None = None
) -> list[Cooldown]:
    """Delete and return those that match. None matches anything."""
    found = [
        each
        for each in read_cooldowns(state)
        if provider in (None, each.provider)
        and credential in (None, each.credential)
        and model in (None, each.model)
    ]
    for cooldown in found:
        delete_cooldown(state, cooldown)
    return found
