"""Prices and context sizes from genai-prices, which takes too long to import on every call.

Each model's listing is therefore kept as plain data, until that package changes.
"""

import contextlib
import datetime
import os
from functools import cache
from importlib.util import find_spec
from typing import Any

import msgspec
from msgspec import Struct

from shiftgear.base.files import write_atomically
from shiftgear.base.paths import state_folder
from shiftgear.base.usage import Price

_DAY = 86400
_RATES = ("input", "output", "cache_read", "cache_write")


class Period(Struct, frozen=True):
    """The prices in force from a date on, or in certain hours of each day."""

    steps: list[tuple[int, Price]]  # a price holds for prompts of more than so many tokens
    since: float = 0
    hours: tuple[float, float] | None = None  # seconds after midnight UTC

    def holds(self, at: float) -> bool:
        if self.hours:
            start, end = self.hours
            return (at - start) % _DAY < (end - start) % _DAY
        return at >= self.since


class Listing(Struct, frozen=True):
    context: int | None = None
    periods: tuple[Period, ...] = ()

    def steps(self, at: float) -> list[tuple[int, Price]]:
        in_force = [each for each in self.periods if each.holds(at)] or self.periods[:1]
        return in_force[-1].steps if in_force else []

    def price(self, at: float, prompt_tokens: int = 0) -> Price | None:
        return next((p for above, p in reversed(self.steps(at)) if prompt_tokens > above), None)


class _Cache(Struct):
    source: str
    listings: dict[str, Listing]


@cache
def look_up(catalogue: str | None, model_id: str) -> Listing:
    """The listing of a model at a provider, or at its maker's if `catalogue` is None."""
    path = state_folder() / "prices-v1.json"
    key = f"{catalogue or ''}/{model_id}"
    kept = _Cache(_source_stamp(), {})
    with contextlib.suppress(OSError, msgspec.DecodeError):  # a cache can always be rebuilt
        stored = msgspec.json.decode(path.read_bytes(), type=_Cache)
        if stored.source == kept.source:
            kept = stored
    if key not in kept.listings:
        kept.listings[key] = _from_package(catalogue, model_id)
        with contextlib.suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(path, msgspec.json.encode(kept))
    return kept.listings[key]


def listings(catalogue: str) -> dict[str, Listing]:
    """Every model that a provider still offers, by id."""
    from genai_prices.data_snapshot import get_snapshot

    return {
        model.id: listing_of(model)
        for provider in get_snapshot().providers
        if provider.id == catalogue
        for model in provider.models
        # Google's list has the Claude models of Vertex, which the Gemini API does not serve.
        if not (model.deprecated or (catalogue == "google" and model.id.startswith("claude")))
    }


def _source_stamp() -> str:
    spec = find_spec("genai_prices")
    assert spec and spec.origin
    return f"{spec.origin}@{os.stat(spec.origin).st_mtime_ns}"


def _from_package(catalogue: str | None, model_id: str) -> Listing:
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(model_id, None, catalogue, None)
    except LookupError:
        return Listing()
    return listing_of(model)


def listing_of(model: Any) -> Listing:
    """Convert one of genai-prices' `ModelInfo` records."""
    if isinstance(model.prices, list):
        periods = [_period(each.prices, each.constraint) for each in model.prices]
    else:
        periods = [_period(model.prices, None)]
    # The package gives no rates both for what is free and for what is not sold by the token.
    priced = model.id.endswith(":free") or any(period.steps[0][1].input for period in periods)
    return Listing(model.context_window, tuple(periods) if priced else ())


def _period(prices: Any, constraint: Any) -> Period:
    rates = {name: vars(prices).get(f"{name}_mtok") for name in _RATES}
    starts = {step.start for rate in rates.values() for step in getattr(rate, "tiers", ())}
    steps = [(above, _price_above(rates, above)) for above in (-1, *sorted(starts))]
    if constraint is None:
        return Period(steps)
    if hasattr(constraint, "start_date"):
        midnight = datetime.datetime.combine(constraint.start_date, datetime.time(), datetime.UTC)
        return Period(steps, since=midnight.timestamp())
    return Period(steps, hours=(_seconds(constraint.start_time), _seconds(constraint.end_time)))


def _price_above(rates: dict[str, Any], above: int) -> Price:
    found = {"input": 0.0, "output": 0.0}
    for name, rate in rates.items():
        if hasattr(rate, "tiers"):
            reached = [step.price for step in rate.tiers if step.start <= above]
            found[name] = float(reached[-1] if reached else rate.base)
        elif rate is not None:
            found[name] = float(rate)
    return Price(**found)


def _seconds(time: datetime.time) -> float:
    moment = datetime.datetime.combine(datetime.date(1970, 1, 2), time, time.tzinfo or datetime.UTC)
    return moment.timestamp() % _DAY
