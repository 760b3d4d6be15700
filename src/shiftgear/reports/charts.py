"""Charts as inline SVG, styled by page.css."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from html import escape
from math import ceil, floor, log10

from shiftgear.base.terms import Gear
from shiftgear.base.text import counted, dollars
from shiftgear.reports.outcome import DayRow

_WIDTH, _HEIGHT = 880, 250
_LEFT, _TOP, _BOTTOM = 64, 24, 224
_PLOT = _WIDTH - _LEFT - 8
_MOST_COLUMNS, _MOST_LABELS = 92, 8


def spend_by_day(days: Sequence[DayRow], routed_title: str) -> str:
    """Actual beside routed. A long history gets several days to a column."""
    first, last = (date.fromisoformat(each.day) for each in (days[0], days[-1]))
    stride = ceil(((last - first).days + 1) / _MOST_COLUMNS)
    sums = [{"actual": 0.0, "routed": 0.0} for _ in range((last - first).days // stride + 1)]
    for each in days:
        column = sums[(date.fromisoformat(each.day) - first).days // stride]
        for name in column:
            column[name] += each.priced_cost_usd[name]
    ticks = _ticks(max(max(column.values()) for column in sums))
    parts = [_grid(ticks, [f"${tick:,.6f}".rstrip("0").rstrip(".") for tick in ticks])]
    slot = _PLOT / len(sums)
    width = min(slot * 0.42, 48)
    for index, column in enumerate(sums):
        middle, day = _LEFT + slot * (index + 0.5), first + timedelta(days=index * stride)
        when = str(day) if stride == 1 else f"{stride} days from {day}"
        for name, title, left in (
            ("actual", "Actual", middle - width),
            ("routed", routed_title, middle),
        ):
            tip = f"{when}, {title}: {dollars(column[name])}"
            parts.append(_column(left, width, column[name] / ticks[-1], name, tip))
        if not index % ceil(len(sums) / _MOST_LABELS):
            parts.append(_text(min(middle, _WIDTH - 40), _BOTTOM + 18, str(day)))
    return _svg("Spend by day" if stride == 1 else f"Spend for each {stride} days", parts)


def spread(bins: Sequence[int], thresholds: Mapping[Gear, float]) -> str:
    ticks = _ticks(max(*bins, 4), least_step=1)
    parts, slot = [_grid(ticks, [f"{tick:,.0f}" for tick in ticks])], _PLOT / len(bins)
    for index, count in enumerate(bins):
        tip = f"{index / len(bins):.2f} to {(index + 1) / len(bins):.2f}: {counted(count, 'turn')}"
        parts.append(_column(_LEFT + slot * index + 1, slot - 2, count / ticks[-1], "actual", tip))
    parts += [_text(_LEFT + _PLOT * n / 10, _BOTTOM + 18, f"{n / 10:g}") for n in range(11)]
    for gear, threshold in thresholds.items():
        x = _LEFT + _PLOT * threshold
        parts.append(f'<path class="threshold" d="M{x:.1f} {_TOP - 6}V{_BOTTOM}"/>')
        parts.append(_text(x, _TOP - 11, f"{gear} {threshold:.2f}", "middle gear"))
    return _svg("Turns by p_smart, with each gear's threshold", parts)


def _ticks(top: float, least_step: float = 1e-6) -> list[float]:
    """Round values from 0 to at least `top`."""
    rough = max(top / 4, least_step)
    unit = 10.0 ** floor(log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    return [step * index for index in range(max(ceil(top / step), 1) + 1)]


def _grid(ticks: Sequence[float], labels: Sequence[str]) -> str:
    heights = (_BOTTOM - (_BOTTOM - _TOP) * tick / ticks[-1] for tick in ticks)
    return "".join(
        f'<path class="grid" d="M{_LEFT} {y:.1f}h{_PLOT}"/>{_text(_LEFT - 8, y + 4, label, "end")}'
        for y, label in zip(heights, labels, strict=True)
    )


def _column(left: float, width: float, share: float, style: str, tip: str) -> str:
    height = (_BOTTOM - _TOP) * max(share, 0)
    place = f'x="{left:.1f}" y="{_BOTTOM - height:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect class="{style}" {place}><title>{escape(tip)}</title></rect>'


def _text(x: float, y: float, words: str, style: str = "middle") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{escape(words)}</text>'


def _svg(label: str, parts: Sequence[str]) -> str:
    head = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(label)}">'
    return f"<figure>{head}{''.join(parts)}</svg><figcaption>{escape(label)}</figcaption></figure>"
