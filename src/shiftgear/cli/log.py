"""`shiftgear log`."""

import time
from typing import Annotated

import typer

from shiftgear.base.text import dollars, local_time
from shiftgear.cli import terminal
from shiftgear.cli.options import JsonFlag, command_group

app = command_group()


@app.callback(invoke_without_command=True)
def log(
    limit: Annotated[int, typer.Option("--limit", metavar="N", min=1, help="How many.")] = 100,
    as_json: JsonFlag = False,
) -> None:
    """Show the latest decisions, and what came of them.

    \b
    Example:
      shiftgear log --limit 5 --json
    """
    from msgspec.structs import asdict

    from shiftgear.cli.context import open_state
    from shiftgear.state.log import attempts_of, latest_turns, total_cost

    state = open_state()
    turns = [(turn, attempts_of(state, turn.id)) for turn in latest_turns(state, limit)]
    if as_json:
        terminal.print_json(
            [
                asdict(turn) | {"cost_usd": total_cost(attempts), "attempts": attempts}
                for turn, attempts in turns
            ]
        )
    elif turns:
        terminal.print_table(
            ("id", "time", "tier", "model", "outcome", "cost", "prompt"),
            (
                (
                    str(turn.id),
                    local_time(turn.at, time.time()),
                    turn.tier or "-",
                    turn.model or "-",
                    " ".join(
                        [turn.outcome or "unfinished", *{f"({a.kind})" for a in attempts if a.kind}]
                    ),
                    dollars(total_cost(attempts)),
                    (turn.prompt or "")[:200],
                )
                for turn, attempts in turns
            ),
        )
    else:
        terminal.aside("The log is empty.")
