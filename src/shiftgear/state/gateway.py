"""What the gateway remembers between requests, and across restarts."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import asdict

from shiftgear.state.database import State
from shiftgear.state.log import LoggedTurn, turn_from


class Issuer(Struct, frozen=True):
    provider: str
    session: str
    at: float


def link_turn(state: State, turn_id: int | None, session: str, asked: str, mark: str) -> None:
    state.insert(
        "gateway_turns", {"turn": turn_id, "session": session, "asked": asked, "mark": mark}
    )


def find_turn(state: State, session: str, asked: str, mark: str | None) -> LoggedTurn | None:
    """The session's latest turn with this mark, or with any if `mark` is None."""
    row = state.row(
        "SELECT turns.* FROM gateway_turns AS link JOIN turns ON turns.id = link.turn"
        " WHERE link.session = ? AND asked = ? AND mark = coalesce(?, mark)"
        " ORDER BY link.turn DESC LIMIT 1",
        (session, asked, mark),
    )
    return turn_from(row) if row else None


def save_issuers(state: State, issuers: Mapping[str, Issuer], forget_before: float) -> None:
    for seal, issuer in issuers.items():
        state.insert("gateway_seals", {"seal": seal} | asdict(issuer))
    state.execute("DELETE FROM gateway_seals WHERE at < ?", (forget_before,))


def read_issuer(state: State, seal: str) -> Issuer | None:
    row = state.row("SELECT provider, session, at FROM gateway_seals WHERE seal = ?", (seal,))
    return Issuer(*row) if row else None
