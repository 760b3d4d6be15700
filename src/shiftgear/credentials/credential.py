"""One entry of a provider's pool, without its secret."""

from typing import Literal

from msgspec import Struct

from shiftgear.base.errors import ConfigError
from shiftgear.config.catalogue import Provider
from shiftgear.config.schema import Key

Source = Literal["env", "command", "stored", "none"]


class Credential(Struct, frozen=True):
    provider: str
    name: str  # empty where the provider needs no key
    source: Source
    env: str | None = None
    command: tuple[str, ...] | None = None
    account: str | None = None

    def __str__(self) -> str:
        return f"key {self.name} of {self.provider}"


class SecretUnavailableError(ConfigError):
    """A credential's secret cannot be had. Others of its pool may still work."""


def pool_of(provider: Provider, variable_is_set: bool) -> list[Credential]:
    """The entries in the config's order. The usual variable serves only where there are none."""
    settings = provider.settings
    if settings.keys:
        return [_from_key(provider.name, key) for key in settings.keys]
    if settings.env and (variable_is_set or not settings.key_optional):
        return [Credential(provider.name, settings.env, "env", env=settings.env)]
    return [Credential(provider.name, "", "none")]


def _from_key(provider: str, key: Key) -> Credential:
    source: Source = "env" if key.env else "command" if key.command else "stored"
    return Credential(provider, key.name, source, key.env, key.command, key.account)
