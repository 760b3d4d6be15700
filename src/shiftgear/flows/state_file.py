"""A workflow's `state_file`, which names its run so that the same command can go on with it."""

from pathlib import Path

import msgspec
from msgspec import Struct

from shiftgear.base.files import write_atomically
from shiftgear.base.paths import expanded
from shiftgear.flows.contracts import digest_of
from shiftgear.flows.errors import refused
from shiftgear.flows.journal import Journal
from shiftgear.flows.planning import Plan


class _State(Struct):
    version: int
    run: str
    digest: str


def run_to_resume(plan: Plan, task: str) -> Journal | None:
    """Also refuses a file that is none of ours, before it could be overwritten."""
    path = _path(plan)
    if not (path and path.exists()):
        return None
    try:
        state = msgspec.json.decode(path.read_bytes(), type=_State)
    except ValueError:
        raise refused(
            f"{path} is not a workflow's state", "Name another state_file", "WORKFLOW_STATE_INVALID"
        ) from None
    if not getattr(plan.spec, "resume", False):
        return None
    if state.digest != digest_of([plan.digest, task]):
        raise refused(
            f"{path} is of another task or other phases",
            "Delete it to start anew",
            "WORKFLOW_STATE_INVALID",
        )
    return Journal.open(state.run)


def note_run(plan: Plan, task: str, journal: Journal) -> None:
    if path := _path(plan):
        write_atomically(
            path, msgspec.json.encode(_State(1, journal.order.id, digest_of([plan.digest, task])))
        )


def _path(plan: Plan) -> Path | None:
    named = getattr(plan.spec, "state_file", None)
    return plan.folder / expanded(named) if named else None
