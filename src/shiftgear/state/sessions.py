"""What a session remembers: its route, its last prompts, and for `ask` the conversation."""

from typing import Literal

import msgspec
from msgspec import Struct

from shiftgear.base.terms import Tier
from shiftgear.base.usage import Usage
from shiftgear.state.database import State


class LastReply(Struct, frozen=True):
    """The call that last warmed a prompt cache."""

    model: str
    at: float
    usage: Usage


class Memory(Struct, frozen=True):
    tier: Tier | None = None
    fast_streak: int = 0  # fast decisions in a row
    last_reply: LastReply | None = None


class Session(Struct, frozen=True):
    id: str
    memory: Memory = Memory()
    history: tuple[str, ...] = ()  # redacted excerpts of the last prompts, for judges
    system: str | None = None


def read_session(state: State, session_id: str) -> Session:
    row = state.row("SELECT * FROM sessions WHERE id = ?", (session_id,))
    if row is None:
        return Session(session_id)
    memory = msgspec.json.decode(row["memory"], type=Memory)
    return Session(session_id, memory, tuple(msgspec.json.decode(row["history"])), row["system"])


def save_session(state: State, session: Session, now: float) -> None:
    values = {
        "id": session.id,
        "updated_at": now,
        "memory": msgspec.json.encode(session.memory).decode(),
        "history": msgspec.json.encode(session.history).decode(),
        "system": session.system,
    }
    state.insert("sessions", values)


def read_conversation(
    state: State, session_id: str
) -> list[tuple[Literal["user", "assistant"], str]]:
    """(role, text) pairs, oldest first."""
    query = "SELECT role, text FROM messages WHERE session = ? ORDER BY id"
    return [(row["role"], row["text"]) for row in state.rows(query, (session_id,))]


def append_exchange(
    state: State, session_id: str, system: str | None, prompt: str, answer: str
) -> None:
    state.execute("UPDATE sessions SET system = ? WHERE id = ?", (system, session_id))
    for role, text in (("user", prompt), ("assistant", answer)):
        state.insert("messages", {"session": session_id, "role": role, "text": text})
