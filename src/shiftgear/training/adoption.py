"""Whether a trained judge is better than the one in use."""

from collections.abc import Sequence

from shiftgear.base.errors import UsageError
from shiftgear.training.examples import Example
from shiftgear.training.scores import Scores

_FEWEST_ROWS, _FEWEST_OF_A_TIER = 20, 5
_NOISE = 0.002


def require_enough(examples: Sequence[Example]) -> None:
    smart = sum(example.smart for example in examples)
    if len(examples) < _FEWEST_ROWS or min(smart, len(examples) - smart) < _FEWEST_OF_A_TIER:
        raise UsageError(
            f"There are {smart} smart and {len(examples) - smart} fast prompts, and training needs "
            f"{_FEWEST_ROWS}, with {_FEWEST_OF_A_TIER} of each. Add some with `shiftgear label`, "
            "or name a file."
        )


def objection(before: Scores, after: Scores) -> str | None:
    """Why to keep the judge in use, if there is a reason."""
    assert before.auc and before.brier and after.auc and after.brier
    if after.auc.low <= 0.5:
        return "it tells the tiers apart no better than chance"
    if after.auc.value < before.auc.value - _NOISE:
        return "it ranks prompts worse"
    if after.brier.value > before.brier.value - _NOISE:
        return "its probabilities are no closer"
    return None
