"""What choosing a profile changes."""

from typing import Any

from shiftgear.base.errors import ConfigError, suggestion
from shiftgear.base.terms import LEVELS, tier_of
from shiftgear.config.catalogue import find_name
from shiftgear.config.schema import Config


def profile_named(wanted: str, config: Config) -> str:
    if name := find_name(wanted, config.profiles):
        return name
    raise ConfigError(
        f"Unknown profile {wanted!r}. {suggestion(wanted, config.profiles)} "
        "Make one with `shiftgear profile add`."
    )


def profile_settings(document: dict[str, Any], name: str) -> dict[str, Any]:
    """The profile's own tiers and routing, as a layer over `document`."""
    profile = document["profiles"][name]
    settings = {key: profile[key] for key in ("tiers", "routing") if key in profile}
    # A level's chain would otherwise outrank the tier that the profile chose.
    for level in LEVELS:
        has_chain = "models" in document.get("levels", {}).get(level, {})
        if has_chain and tier_of(level) in profile.get("tiers", {}):
            settings.setdefault("levels", {})[level] = {"models": []}
    return settings


def allowed_names(config: Config, provider: str) -> set[str] | None:
    """The provider's credentials inside the profile's fence, case-folded. None without a fence."""
    fence = config.profiles[config.profile].credentials if config.profile else None
    if fence is None:
        return None
    return {name.casefold() for name in fence.get(find_name(provider, fence) or "", ())}
