"""Running one trial of a flow."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from shiftgear.flows.measuring import Case, Trial
from shiftgear.flows.planning import Plan
from shiftgear.flows.progress import Audience
from shiftgear.flows.runners import run_command
from shiftgear.flows.running import begin, sit

_WAIT_S = 120


async def run_trial(plan: Plan, flow: str, source: str, case: Case, tag: str | None) -> Trial:
    """No trial sees another's work: it has no lessons, and if it writes, a copy of the folder."""
    with _snapshot(plan) as folder:
        own = Plan(plan.router, replace(plan.spec, reflexion=None), folder, plan.roster)
        task = own.task_for(case.task)
        summary = await sit(own, task, begin(own, flow, source, task, {}, tag), Audience(), _WAIT_S)
        output = summary.output or ""
        passed = summary.ok and (case.expect or "").casefold() in output.casefold()
        if passed and case.check_command:
            passed = not (await run_command(plan.router, case.check_command, folder, output)).status
    return Trial(
        passed, summary.seconds, summary.cost_usd, summary.error.code if summary.error else None
    )


@contextmanager
def _snapshot(plan: Plan) -> Iterator[Path]:
    if not any(plan.cast(role).writes for role in plan.roles):
        yield plan.folder
        return
    with tempfile.TemporaryDirectory(prefix="shiftgear-") as folder:
        yield shutil.copytree(plan.folder, Path(folder, plan.folder.name), symlinks=True)
