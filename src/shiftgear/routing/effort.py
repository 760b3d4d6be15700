"""How hard a model is asked to think."""

from shiftgear.base.terms import EFFORTS, Effort, Level
from shiftgear.config.schema import Config, ModelSettings

_OFFSETS: dict[Level | None, int] = {
    None: 0,
    "simple": -1,
    "standard": 0,
    "complex": 1,
    "escalated": 2,
}
_LOW = EFFORTS.index("low")
ANY_MODEL = ModelSettings(efforts=EFFORTS)


def choose_effort(
    config: Config, model: ModelSettings, level: Level | None, asked: Effort | None = None
) -> Effort | None:
    """None if the model has no such setting, or none that is allowed."""
    supported = sorted(EFFORTS.index(effort) for effort in model.efforts or ())
    if asked:
        target = EFFORTS.index(asked)
        allowed = [rank for rank in supported if EFFORTS[rank] != "max" or asked == "max"]
    else:
        target = _target(config, model, level)
        cap = EFFORTS.index(config.routing.effort_cap)
        allowed = [rank for rank in supported if min(_LOW, target) <= rank <= cap]
    if not allowed:
        return None
    return EFFORTS[max((rank for rank in allowed if rank <= target), default=allowed[0])]


def _target(config: Config, model: ModelSettings, level: Level | None) -> int:
    own = getattr(config.levels, level) if level else None
    if own and own.effort:
        return EFFORTS.index(own.effort)
    offset = _OFFSETS[level] if own is None or own.effort_offset is None else own.effort_offset
    return max(EFFORTS.index(model.usual_effort or "medium") + offset, _LOW)
