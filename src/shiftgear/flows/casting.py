"""From a role in a flow to all that will decide how it runs."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shiftgear.base.errors import suggestion
from shiftgear.base.paths import expanded
from shiftgear.base.terms import EFFORTS, LEVELS, TIERS, Effort, Tier
from shiftgear.config.catalogue import Catalogue, Model
from shiftgear.flows.contracts import digest_of
from shiftgear.flows.errors import refused
from shiftgear.flows.roster import WRITING, Agent, FrontMatter, tools_in
from shiftgear.flows.spec import Role, RoleSettings, Spec, Thinking
from shiftgear.routing.decision import Demands

_TIERS: dict[str, tuple[Tier | None, Effort | None]] = {
    "fast": ("fast", "low"),
    "capable": ("smart", "medium"),
    "deep": ("smart", "xhigh"),
    "smart": ("smart", None),
    "auto": (None, None),
}


class Cast(Struct, frozen=True):
    role: Role  # with the flow's defaults filled in
    agent: Agent
    demands: Demands
    models: tuple[Model, ...]  # any that may answer
    tools: frozenset[str]
    folder: Path

    @property
    def name(self) -> str:
        return self.agent.about.name

    @property
    def writes(self) -> bool:
        return bool(self.tools & WRITING)

    def fields(self) -> dict[str, Any]:
        """What a person is shown, and an approval is bound to."""
        return {
            "agent": self.name,
            "tier": self.demands.tier or (None if self.demands.model else "auto"),
            "models": list(dict.fromkeys(model.title for model in self.models)),
            "effort": self.demands.effort,
            "tools": sorted(self.tools),
            "cwd": str(self.folder),
            "prompt_digest": digest_of(self.agent.prompt),
            "role": msgspec.to_builtins(self.role),
        }


def cast(
    role: Role, spec: Spec, roster: Mapping[str, Agent], catalogue: Catalogue, folder: Path
) -> Cast:
    if not (agent := roster.get((role.agent or "").lower())):
        problem = f"There is no agent {role.agent!r}" if role.agent else "A role names no agent"
        fix = f"{suggestion(role.agent or '', roster)} See `shiftgear flow agents`"
        raise refused(problem, fix, "UNKNOWN_AGENT")
    demands = _demands((role, spec, agent.about), catalogue)
    unset = [name for name in RoleSettings.__struct_fields__ if getattr(role, name) is None]
    whole = replace(role, **{name: getattr(spec, name) for name in unset})
    place = folder / expanded(spec.cwd or "")
    place = (place / expanded(role.cwd or "")).resolve()
    tools = tools_in(agent.about.tools if whole.tools is None else whole.tools or "none")
    return Cast(whole, agent, demands, _reachable(demands, catalogue), tools, place)


def unpriced(cast: Cast, catalogue: Catalogue) -> list[str]:
    """Among all that the role can spend on: its models, their advisors, and the judges."""
    names = [] if cast.demands.forced else catalogue.config.judge.chain
    models = [*cast.models, *(catalogue.model(name) for name in names if "/" in name)]
    for advised in filter(None, {model.advised_as for model in cast.models}):
        advisors = catalogue.config.advisors[advised].advisors
        models += [model for name in advisors for model in catalogue.models(name, (advised,))]
    return [model.name for model in models if catalogue.price(model, time.time()) is None]


def _demands(layers: tuple[RoleSettings | FrontMatter, ...], catalogue: Catalogue) -> Demands:
    """The first layer with a model or a tier decides. An effort beats the tier's at each layer."""
    target: Demands | None = None
    effort: Effort | None = None
    for layer in layers:
        model, _, suffix = (layer.model or "").rpartition(":")
        if suffix not in get_args(Thinking):
            model, suffix = layer.model or "", ""
        named_tier = model.lower() if model.lower() in _TIERS else None if model else layer.tier
        tier, usual = _TIERS.get(named_tier or "", (None, None))
        capped = usual and min(usual, catalogue.config.routing.effort_cap, key=EFFORTS.index)
        thinking = layer.thinking or suffix
        asked = _effort(thinking) if thinking else None
        effort = effort or asked or (None if target else capped)
        if target is None and (named_tier or model):
            target = Demands(tier=tier, model=None if named_tier else catalogue.model(model))
            if named_tier in ("auto", "smart"):  # the judge sets the effort
                break
    return replace(target or Demands(), effort=effort)


def _effort(thinking: str) -> Effort:
    return EFFORTS[EFFORTS.index(thinking) if thinking in EFFORTS else 0]  # `off` is `none`


def _reachable(demands: Demands, catalogue: Catalogue) -> tuple[Model, ...]:
    if demands.model:
        return tuple(catalogue.models(demands.model.title))
    both = not demands.tier or catalogue.config.routing.cross_tier
    tiers = [tier for tier in TIERS if both or tier == demands.tier]
    chains = (catalogue.chain(tier, level) for tier in tiers for level in (None, *LEVELS))
    return tuple(dict.fromkeys(model for chain in chains for model in chain))
