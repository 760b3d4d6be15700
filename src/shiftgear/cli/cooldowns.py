"""`shiftgear cooldowns`."""

import time

import typer

from shiftgear.base.text import duration, local_time
from shiftgear.cli import terminal
from shiftgear.cli.options import JsonFlag, command_group

app = command_group()


@app.callback(invoke_without_command=True)
def cooldowns(ctx: typer.Context, as_json: JsonFlag = False) -> None:
    """Show which keys and models are resting, why, and until when.

    \b
    Example:
      shiftgear cooldowns --json
    """
    from shiftgear.cli.context import open_state
    from shiftgear.state.cooldowns import read_cooldowns

    now = time.time()
    resting = [cooldown for cooldown in read_cooldowns(open_state()) if cooldown.active(now)]
    resting.sort(key=lambda cooldown: cooldown.until)
    if as_json:
        terminal.print_json(
            [
                {
                    "provider": each.provider,
                    "credential": each.credential or None,
                    "model": f"{each.provider}/{each.model}" if each.model else None,
                    "kind": each.kind,
                    "until": round(each.until, 3),
                    "remaining_s": round(each.until - now, 3),
                    "attempts": each.attempts,
                    "trial_in_s": round(max(each.opens_at - now, 0), 3),
                    "message": each.message,
                }
                for each in resting
            ]
        )
    elif resting:
        terminal.print_table(
            ("provider", "key", "model", "kind", "left", "until", "cause"),
            (
                (
                    each.provider,
                    each.credential or "(all)",
                    each.model or "(all)",
                    each.kind,
                    duration(each.until - now),
                    local_time(each.until, now),
                    each.message,
                )
                for each in resting
            ),
        )
    else:
        terminal.aside("Nothing is resting.")
