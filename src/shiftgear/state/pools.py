"""Which entry of each pool is in use."""

from shiftgear.state.database import State


def active_entry(state: State, provider: str) -> str | None:
    row = state.row("SELECT active FROM pools WHERE provider = ?", (provider,))
    return row["active"] if row else None


def set_active_entry(state: State, provider: str, name: str, previous: str | None) -> None:
    state.insert("pools", {"provider": provider, "active": name, "previous": previous})
