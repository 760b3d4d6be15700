"""What an agent's calls cost, against sending them all to the smart tier."""

from shiftgear.base.text import counted, dollars
from shiftgear.config.catalogue import Catalogue, Model
from shiftgear.state.log import Attempt, total_cost


def summary(attempts: list[Attempt], catalogue: Catalogue, smart: Model | None) -> str:
    answers = [each for each in attempts if each.purpose not in ("judge", "count", "advisor")]
    answered = sum(each.kind is None for each in answers)
    failed = sum(each.kind not in (None, "cancelled") for each in answers)
    calls = counted(answered, "call") + (f" ({failed} more failed)" if failed else "")
    spent = total_cost(attempts)
    baseline = _cost_on(smart, answers, catalogue) if smart else None
    if spent is None:
        return f"{calls}: spent unknown, saved unknown, for want of a price or of usage."
    if baseline is None or smart is None:
        return f"{calls}: spent {dollars(spent)}, saved unknown, as the smart tier has no price."
    return (
        f"{calls}: spent {dollars(spent)}, saved {dollars(baseline - spent)} against {smart.name}."
    )


def _cost_on(model: Model, attempts: list[Attempt], catalogue: Catalogue) -> float | None:
    total = 0.0
    for attempt in attempts:
        if attempt.model == model.name and attempt.cost_usd is not None:
            total += attempt.cost_usd
        elif attempt.usage:
            price = catalogue.price(model, attempt.at, attempt.usage.prompt_tokens)
            if price is None:
                return None
            total += price.cost(attempt.usage)
    return total
