"""Judge a prompt in its conversation."""

from collections.abc import Sequence
from math import exp, log
from typing import NamedTuple

from .features import extract
from .model import Model, bundled_model

Levels = tuple[float, float, float, float]


class Assessment(NamedTuple):
    p_smart: float
    levels: Levels
    orchestrate: bool
    sure: bool
    reason: str
    evidence: tuple[tuple[str, float], ...]
    version: str


def _sigmoid(x: float) -> float:
    return 1 / (1 + exp(-x))


def assess(
    prompt: str, history: Sequence[str] = (), *, model: Model | None = None, explain: bool = False
) -> Assessment:
    model = model or bundled_model()
    features = extract(prompt, model.lexicon)
    scores = model.score(features.groups)
    p = _sigmoid(scores.smart + 0.3 * log((features.length + 1) / 15))
    low, high = _sigmoid(scores.standard), _sigmoid(scores.escalated)
    levels = ((1 - p) * (1 - low), (1 - p) * low, p * (1 - high), p * high)
    if history:
        a, b, c, d = assess(history[-1], history[-8:-1], model=model).levels
        follows, failed = _sigmoid(scores.follows), _sigmoid(scores.failed)
        a, b, c, d = (
            (1 - follows) * own + follows * ((1 - failed) * same + failed * up)
            for own, same, up in zip(levels, (a, b, c, d), (0, a, b, c + d), strict=True)
        )
        levels, p = (a, b, c, d), c + d
    reason = "reads as demanding work" if p >= 0.5 else "reads as routine work"
    sure = not 0.12 <= p <= 0.8
    return Assessment(p, levels, scores.orchestrate > 0, sure, reason, (), model.version)
