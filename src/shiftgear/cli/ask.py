"""`shiftgear ask`: its options."""

from typing import Annotated

import typer

from shiftgear.base.errors import UsageError
from shiftgear.base.terms import EFFORTS, TIERS
from shiftgear.cli.options import GearOption, JsonFlag, JudgeOption, one_of

_USUAL_WAIT_S = 30.0


def ask(
    prompt: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PROMPT]",
            help="Piped stdin is appended. Add - to wait for it without limit.",
            show_default=False,
        ),
    ] = None,
    tier: Annotated[
        str | None, typer.Option("--tier", metavar="TIER", help="Force fast or smart.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", "-m", metavar="MODEL", help="Force PROVIDER/MODEL.")
    ] = None,
    effort: Annotated[
        str | None, typer.Option("--effort", metavar="EFFORT", help=f"Force {', '.join(EFFORTS)}.")
    ] = None,
    system: Annotated[
        str | None, typer.Option("--system", "-s", metavar="TEXT", help="The system prompt.")
    ] = None,
    session: Annotated[
        str | None,
        typer.Option("--session", metavar="ID", help="Start or continue this conversation."),
    ] = None,
    gear: GearOption = None,
    judge_name: JudgeOption = None,
    wait: Annotated[
        float | None,
        typer.Option(
            "--wait", metavar="SECONDS", help="How long to wait for a resting route [default: 30]."
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option("--timeout", metavar="SECONDS", help="How long a model has for its answer."),
    ] = None,
    no_stdin: Annotated[bool, typer.Option("-n", "--no-stdin", help="Leave stdin alone.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Judge a prompt, and stream the answer from the right model.

    \b
    Examples:
      git diff | shiftgear ask "review this"
      shiftgear ask --session trip "plan three days in Lisbon"
      shiftgear ask --tier fast --json "capital of Peru?"
    """
    from shiftgear.cli.answering import AskSettings, answer_one, demands_from
    from shiftgear.cli.context import open_router
    from shiftgear.cli.prompt_input import argument_text, label, read_prompt

    if not (wait is None or wait >= 0) or not (timeout is None or timeout > 0):
        raise UsageError("--wait must be 0 or more, and --timeout above 0.")
    router = open_router(gear)
    settings = AskSettings(
        demands=demands_from(
            router, one_of("--tier", tier, TIERS), model, one_of("--effort", effort, EFFORTS)
        ),
        judges=(judge_name,) if judge_name else None,
        system=system and argument_text(system, "--system"),
        session=label(session, "--session"),
        # Whoever limits the answer does not mean to wait longer than that for a route.
        wait=min(_USUAL_WAIT_S, timeout or _USUAL_WAIT_S) if wait is None else wait,
        timeout=timeout,
    )
    answer_one(
        router, settings, read_prompt(prompt, append_stdin=True, never_stdin=no_stdin), as_json
    )
