"""The order in which judges are asked, and all of it that needs no network."""

from collections.abc import Sequence

from msgspec import Struct

from shiftgear.base.errors import ConfigError
from shiftgear.base.terms import TIERS
from shiftgear.config.catalogue import Catalogue, Model
from shiftgear.judges.verdict import Question, Verdict, likeliest

BUILTIN = "builtin"


class Seat(Struct, frozen=True):
    """One entry of the chain. The built-in judge has no models."""

    name: str
    models: tuple[Model, ...] = ()


class Opinion(Struct, frozen=True):
    """How far the chain gets offline."""

    verdict: Verdict | None  # stands unless one of `to_ask` gives another
    to_ask: tuple[Seat, ...] = ()


def seats(catalogue: Catalogue, names: Sequence[str]) -> tuple[Seat, ...]:
    """Resolve a chain. A tier without models is left out, so no tiers means no network."""
    found = []
    for name in names:
        if name.lower() == BUILTIN:
            found.append(Seat(BUILTIN))
        elif tier := next((tier for tier in TIERS if tier == name.lower()), None):
            found += [Seat(tier, tuple(models))] if (models := catalogue.chain(tier)) else []
        elif "/" in name:
            found.append(Seat(name, (catalogue.model(name),)))
        else:
            raise ConfigError(
                f"Unknown judge {name!r}. Name builtin, fast, smart or PROVIDER/MODEL."
            )
    if not found:
        raise ConfigError(f"The judge {names[0]!r} has no model. List one under [tiers].")
    return tuple(found)


def first_opinion(chain: Sequence[Seat], question: Question, *, explain: bool = False) -> Opinion:
    remote = tuple(seat for seat in chain if seat.models)
    if len(remote) == len(chain):
        return Opinion(None, remote)
    from shiftgear.judges.adapted import current_adapter
    from shiftgear.judges.builtin import assess

    found = assess(question.prompt, question.history, explain=explain)
    if adapter := current_adapter():
        found = adapter.adjust(found, question.prompt)
    verdict = Verdict(
        judge=BUILTIN,
        version=found.version,
        p_smart=round(found.p_smart, 4),
        level=likeliest(found.levels),
        orchestrate=found.orchestrate,
        reason=found.reason,
        levels=found.levels,
        evidence=found.evidence,
    )
    return Opinion(verdict, tuple(chain[: chain.index(Seat(BUILTIN))]) if found.sure else remote)
