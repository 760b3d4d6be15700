"""The one routing policy. Pure: time and prices are arguments."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from shiftgear.base.terms import Tier
from shiftgear.base.usage import Price, Usage
from shiftgear.config.schema import Routing
from shiftgear.state.log import Action
from shiftgear.state.sessions import LastReply, Memory

_TOLERANCE = 1e-9  # so that 1 - 0.8 meets a threshold of 1/5


class Shift(Struct, frozen=True):
    tier: Tier
    action: Action
    memory: Memory
    remark: str = ""  # why the tier is not simply the one that the verdict points to


def threshold(routing: Routing) -> float:
    penalty: float = getattr(routing.gears, routing.gear)
    return 1 / penalty


def threshold_words(routing: Routing) -> str:
    return f"a prompt goes to smart when it is at least {threshold(routing):.0%} likely to need it"


def wanted_tier(p_smart: float, routing: Routing) -> Tier:
    return "smart" if p_smart >= threshold(routing) - _TOLERANCE else "fast"


def shift(
    p_smart: float | None,
    memory: Memory,
    routing: Routing,
    now: float,
    switch_pays: Callable[[LastReply], bool],
) -> Shift:
    """Route one turn. A session without a tier counts as on fast, unless there is no verdict."""
    if routing.mode != "auto":
        remark = "routing is off" if routing.mode == "off" else "mode effort keeps the model"
        return Shift(memory.tier or routing.default_tier, "stay", memory, remark)
    if p_smart is None:
        tier = memory.tier or "smart"
        held = replace(memory, tier=tier, fast_streak=0)
        return Shift(tier, "hold", held, f"no judge gave a verdict, so {tier} is held")
    if wanted_tier(p_smart, routing) == "smart":
        action: Action = "stay" if memory.tier == "smart" else "upgrade"
        return Shift("smart", action, replace(memory, tier="smart", fast_streak=0))
    counted = replace(memory, fast_streak=memory.fast_streak + 1)
    if memory.tier != "smart":
        return Shift("fast", "stay", replace(counted, tier="fast"))
    if counted.fast_streak < routing.downgrade_memory:
        progress = f"{counted.fast_streak} of {routing.downgrade_memory}"
        return Shift("smart", "stay", counted, f"fast turn {progress} before a downgrade")
    last = memory.last_reply
    warm = routing.cache_aware and last and 0 <= now - last.at <= routing.cache_window
    if warm and last and not switch_pays(last):
        return Shift("smart", "stay", counted, "the downgrade waits while the prompt cache is warm")
    return Shift("fast", "downgrade", replace(counted, tier="fast"))


def pays_for_lost_cache(
    last: Usage, new_tokens: int, current: Price | None, cheaper: Price | None
) -> bool:
    """Whether a turn like the last costs less on the other model, cold, than on this one, warm."""
    if current is None or cheaper is None:
        return False
    context = last.prompt_tokens + last.output
    staying = Usage(cache_read=context, cache_write=new_tokens, output=last.output)
    switching = Usage(cache_write=context + new_tokens, output=last.output)
    return cheaper.cost(switching) < current.cost(staying)
