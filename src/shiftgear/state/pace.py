"""The record of how fast each credential may be used."""

from msgspec import Struct
from msgspec.structs import asdict

from shiftgear.state.database import State

_LEARNED_FOR_S = 600


class Slot(Struct, frozen=True):
    provider: str
    credential: str
    booked_at: float = 0
    request_at: float = 0  # when the limit on requests admits the next one
    tokens_at: float = 0  # when the tokens used so far are paid off


def read_slot(state: State, provider: str, credential: str, now: float) -> Slot:
    """One booked in the future is from before the clock was set back, and is ignored."""
    query = "SELECT * FROM slots WHERE provider = ? AND credential = ? AND booked_at <= ?"
    row = state.row(query, (provider, credential, now + 1))
    return Slot(**dict(row)) if row else Slot(provider, credential)


def save_slot(state: State, slot: Slot) -> None:
    state.insert("slots", asdict(slot))


def read_learned_rate(state: State, route: str, now: float) -> tuple[float, bool] | None:
    query = "SELECT rate, proven FROM learned_rates WHERE route = ? AND at BETWEEN ? AND ?"
    row = state.row(query, (route, now - _LEARNED_FOR_S, now))
    return (row["rate"], bool(row["proven"])) if row else None


def save_learned_rate(state: State, route: str, rate: float, proven: bool, now: float) -> None:
    state.insert("learned_rates", {"route": route, "at": now, "rate": rate, "proven": proven})
