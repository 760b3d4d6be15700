"""What `replay` prints."""

import sys
import time
from collections.abc import Sequence

from shiftgear.base.text import dollars, local_time
from shiftgear.cli import terminal
from shiftgear.cli.facts import print_facts
from shiftgear.cli.options import shared
from shiftgear.reports.outcome import Outcome, TurnRow
from shiftgear.reports.pricing import stem
from shiftgear.reports.source import Skip
from shiftgear.reports.wording import usage_line

_SKIPS_NAMED = 10
_BAR = 18
_EIGHTHS = " ▏▎▍▌▋▊▉"


def note_skips(skips: Sequence[Skip]) -> None:
    named = skips if shared.verbose else skips[:_SKIPS_NAMED]
    for skip in named:
        terminal.note(f"Skipped {skip}.")
    if rest := len(skips) - len(named):
        terminal.note(f"Skipped {rest:,} more files or parts of them. --verbose names them all.")


def print_outcome(outcome: Outcome, shown: int) -> None:
    _paragraph(outcome.extent())
    facts = {"tokens": usage_line(outcome.usage)} if outcome.calls else {}
    print_facts(facts | {str(tier): model for tier, model in outcome.tiers.items()})
    print()
    _print_policies(outcome)
    print()
    _paragraph(outcome.headline())
    _paragraph(outcome.change_words(min(shown, len(outcome.changes))))
    if outcome.changes:
        print()
        terminal.print_table(
            ("time", "was", "now", "p_smart", *("change",) * bool(outcome.calls), "prompt"),
            (_change(turn, bool(outcome.calls)) for turn in outcome.changes[:shown]),
        )
    print()
    for remark in outcome.remarks():
        _paragraph(remark)


def _print_policies(outcome: Outcome) -> None:
    if not outcome.calls:
        terminal.print_table(
            ("policy", "smart", "changed turns"),
            (
                (row.title, outcome.smart_share(row), f"{row.changed_turns:,}")
                for row in outcome.policies
                if row.changed_turns is not None
            ),
        )
        return
    dearest = max(row.priced_cost_usd for row in outcome.policies)
    terminal.print_table(
        ("policy", "cost", "vs actual", "smart", "lost cache", ""),
        (
            (
                row.title,
                row.cost_words,
                row.against(outcome.policies[0]),
                outcome.smart_share(row),
                "" if row.switches is None else dollars(row.lost_cache_usd),
                _bar(row.priced_cost_usd / dearest if dearest else 0),
            )
            for row in outcome.policies
        ),
    )


def _bar(share: float) -> str:
    whole, eighths = divmod(max(round(share * _BAR * 8), share > 0), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


def _change(turn: TurnRow, priced: bool) -> list[str]:
    was, now = turn.actual, turn.routed
    by_tier = was.tier and now.tier and was.tier != now.tier
    return [
        local_time(turn.at, time.time()),
        (was.tier if by_tier else stem(was.model or "")) or "-",
        (now.tier if was.tier != now.tier else stem(now.model or "")) or "-",
        "-" if turn.p_smart is None else f"{turn.p_smart:.2f}",
        *[turn.change_words] * priced,
        turn.prompt or "",
    ]


def _paragraph(text: str) -> None:
    print(terminal.wrapped(terminal.one_line(text), sys.stdout))
