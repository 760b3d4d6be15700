"""A replay as one HTML page, with no script and nothing to fetch."""

import time
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from shiftgear.base.text import dollars
from shiftgear.reports import charts
from shiftgear.reports.outcome import Outcome, TurnRow
from shiftgear.reports.tally import Route
from shiftgear.reports.wording import usage_line

_OPEN_ROWS = 15
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>shiftgear replay</title>
"""


def render(outcome: Outcome) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    sections = {
        "Cost by policy": _policies(outcome) if outcome.calls else "",
        "Spend by day": _days(outcome) if outcome.calls else "",
        "Spread of p_smart": _spread(outcome),
        "The dearest turns": _turns(outcome.dearest),
        "Turns whose route would change": _changes(outcome),
        "Skipped": _list(map(str, outcome.skipped)),
    }
    body = "".join(f"<h2>{title}</h2>\n{part}\n" for title, part in sections.items() if part)
    return f"{_HEAD}<style>\n{style}</style>\n<main>\n{_summary(outcome)}\n{body}</main>\n</html>\n"


def _summary(outcome: Outcome) -> str:
    days = dict.fromkeys(each.day for each in outcome.by_day[:1] + outcome.by_day[-1:])
    facts = {
        "Read": outcome.extent(),
        "Period": " to ".join(days),
        "Tokens": usage_line(outcome.usage),
        **{tier.capitalize(): model for tier, model in outcome.tiers.items()},
    }
    listed = "".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in facts.items())
    remarks = "".join(f"<p>{escape(remark)}</p>" for remark in outcome.remarks())
    return (
        f'<p class="quiet">shiftgear replay</p><h1>{escape(outcome.headline())}</h1>'
        f"<dl>{listed}</dl><aside>{remarks}</aside>"
    )


def _policies(outcome: Outcome) -> str:
    dearest = max(row.priced_cost_usd for row in outcome.policies) or 1
    rows = (
        _cell(row.title, "name")
        + f'<td class="wide">{_bar(row.priced_cost_usd / dearest, row is outcome.routed)}</td>'
        + _figures(
            row.cost_words,
            row.against(outcome.policies[0]),
            outcome.smart_share(row),
            "" if row.switches is None else f"{row.switches:,}",
            "" if row.switches is None else dollars(row.lost_cache_usd),
        )
        for row in outcome.policies
    )
    figures = ("Cost", "Against actual", "Smart turns", "Switches", "Lost cache")
    return _table(("Policy", ""), figures, rows)


def _days(outcome: Outcome) -> str:
    title = outcome.routed.title.capitalize()
    key = f'<p class="key"><i class="actual"></i>Actual <i class="routed"></i>{escape(title)}</p>'
    return key + charts.spend_by_day(outcome.by_day, title)


def _spread(outcome: Outcome) -> str:
    if not any(outcome.p_smart_bins):
        return ""
    words = "<p>A gear wants the smart tier for the turns to the right of its line.</p>"
    return words + charts.spread(outcome.p_smart_bins, outcome.thresholds)


def _changes(outcome: Outcome) -> str:
    shown, rest = outcome.changes[:_OPEN_ROWS], outcome.changes[_OPEN_ROWS:]
    more = rest and f"<details><summary>{len(rest):,} more</summary>{_turns(rest)}</details>"
    return f"<p>{outcome.change_words(len(outcome.changes))}</p>{_turns(shown)}{more or ''}"


def _turns(turns: Sequence[TurnRow]) -> str:
    if not turns:
        return ""
    dearest = max(turn.cost_usd["actual"] or 0 for turn in turns) or 1
    rows = (
        f'<td class="wide"><div class="prompt">{escape(turn.prompt or "(not stored)")}</div>'
        f"{_bar((turn.cost_usd['actual'] or 0) / dearest)}"
        f"<small>{time.strftime('%Y-%m-%d %H:%M', time.localtime(turn.at))}</small></td>"
        + _route(turn.actual)
        + _route(turn.routed)
        + _figures(
            "" if turn.p_smart is None else f"{turn.p_smart:.2f}",
            dollars(turn.cost_usd["actual"]),
            turn.change_words,
        )
        for turn in turns
    )
    return _table(("Prompt", "Was", "Would be"), ("p_smart", "Cost", "Change"), rows, "turns")


def _route(route: Route) -> str:
    model = (route.model or "").rpartition("/")[2]
    return f'<td class="name">{route.tier or "no tier"}<small>{escape(model)}</small></td>'


def _table(
    names: Sequence[str], figures: Sequence[str], rows: Iterable[str], style: str = ""
) -> str:
    head = "".join(f"<th>{name}</th>" for name in names)
    head += "".join(f'<th class="figure">{name}</th>' for name in figures)
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    return f'<div class="scroll {style}"><table><tr>{head}</tr>\n{body}</table></div>'


def _bar(share: float, is_routed: bool = False) -> str:
    style = "routed" if is_routed else "actual"
    return f'<div class="bar {style}" style="width:{max(share, 0):.1%}"></div>'


def _cell(text: str, style: str) -> str:
    return f'<td class="{style}">{escape(text)}</td>'


def _figures(*texts: str) -> str:
    return "".join(_cell(text, "figure") for text in texts)


def _list(texts: Iterable[str]) -> str:
    items = [f"<li>{escape(text)}</li>" for text in texts]
    if len(items) > _OPEN_ROWS:
        return (
            f"<details><summary>{len(items):,} parts</summary><ul>{''.join(items)}</ul></details>"
        )
    return f"<ul>{''.join(items)}</ul>" if items else ""
