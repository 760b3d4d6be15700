"""pi-keyrouter's pools."""

import os
from contextlib import suppress
from typing import Any

import msgspec

from shiftgear.base.paths import expanded
from shiftgear.setup.importing.plan import Entry, Foreign, provider_name

_STRATEGIES = {"stalest-first": "least-recently-used"}


def read_keyrouter(file: Foreign) -> None:
    file.carry(("cooldowns", "short"), "cooldownMs", divisor=1000)
    for index in file.members("providers"):
        at = ("providers", index)
        provider = provider_name(file.take(*at, "name"))
        if active := file.take(*at, "active"):
            file.plan.active[provider] = str(active)
        if strategy := file.take(*at, "strategy"):
            ours = _STRATEGIES.get(str(strategy), strategy)
            file.plan.settings["providers", provider, "strategy"] = ours
        file.carry(("providers", provider, "oauth", "identity_path"), *at, "identityPath")
        for key in file.members(*at, "keys"):
            name = file.take(*at, "keys", key, "name") or f"key-{key}"
            file.add_key(provider, str(name), *at, "keys", key, "value")
        for account in file.members(*at, "accounts"):
            _read_account(file, provider, (*at, "accounts", account))


def _read_account(file: Foreign, provider: str, at: tuple[str | int, ...]) -> None:
    name = str(file.take(*at, "name") or f"account-{at[-1]}")
    if login := _credential(file.take(*at, "credential")):
        file.plan.entries.append(Entry(provider, name, login=login))
    else:
        file.leave_out(f"the login of {provider}/{name} cannot be read", *at)


def _credential(value: Any) -> dict[str, Any] | None:
    """Inline, in an @file, or in a $VARIABLE."""
    if isinstance(value, str):
        with suppress(OSError, ValueError, RuntimeError):
            if value.startswith("@"):
                text = expanded(value[1:]).read_text(encoding="utf-8-sig")
            else:
                text = os.environ.get(value.strip("${}"), "")
            value = msgspec.json.decode(text)
    return value if isinstance(value, dict) else None
