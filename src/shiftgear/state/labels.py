"""The user's corrections of decisions."""

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from shiftgear.base.terms import Level, Tier
from shiftgear.state.database import State
from shiftgear.state.log import LoggedTurn, turn_from


class Label(Struct, frozen=True, kw_only=True):
    turn: int
    at: float
    tier: Tier
    level: Level | None
    prompt: str | None
    history: tuple[str, ...]
    judge: str | None
    judge_version: str | None
    judged_tier: Tier | None  # by the verdict alone, whatever the session then did
    judged_level: Level | None


def save_label(state: State, label: Label) -> None:
    state.insert("labels", asdict(label) | {"history": msgspec.json.encode(label.history).decode()})


def read_labels(state: State) -> list[Label]:
    return [
        msgspec.convert(dict(row) | {"history": msgspec.json.decode(row["history"])}, Label)
        for row in state.rows("SELECT * FROM labels ORDER BY turn")
    ]


def delete_labels(state: State) -> int:
    return state.execute("DELETE FROM labels").rowcount


def least_certain(state: State, threshold: float, count: int) -> list[LoggedTurn]:
    """Unlabelled decisions, each prompt once, nearest to the threshold first."""
    query = """
        SELECT * FROM turns WHERE id IN (
            SELECT max(id) FROM turns
            WHERE p_smart IS NOT NULL
                AND prompt NOT IN (SELECT prompt FROM labels WHERE prompt IS NOT NULL)
            GROUP BY prompt HAVING prompt IS NOT NULL)
        ORDER BY abs(p_smart - ?), id DESC LIMIT ?"""
    return [turn_from(row) for row in state.rows(query, (threshold, count))]
