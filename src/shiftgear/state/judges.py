"""The version of each remote judge that last answered."""

from shiftgear.state.database import State


def swap_judge_version(state: State, judge: str, version: str) -> str | None:
    """Remember `version`, and return the one remembered before."""
    row = state.row("SELECT version FROM judge_versions WHERE judge = ?", (judge,))
    state.insert("judge_versions", {"judge": judge, "version": version})
    return row["version"] if row else None
