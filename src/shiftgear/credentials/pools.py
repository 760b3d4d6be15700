"""Which of a provider's credentials to try, and in what order."""

import os
from collections.abc import Callable
from functools import cached_property

from shiftgear.config.catalogue import Catalogue, Provider
from shiftgear.credentials.credential import Credential, pool_of
from shiftgear.state.database import State
from shiftgear.state.pools import active_entry, set_active_entry


class Pools:
    def __init__(self, catalogue: Catalogue, state: State) -> None:
        self._catalogue = catalogue
        self._state = state

    def entries(self, provider: Provider) -> list[Credential]:
        """All of them, in the config's order."""
        return pool_of(provider, bool(os.environ.get(provider.settings.env or "", "").strip()))

    def in_order(self, provider: Provider) -> list[Credential]:
        """Those that a call may use: the active entry, then the rest, wrapping round."""
        entries = self.entries(provider)
        if len(entries) == 1:
            return entries
        names = [entry.name for entry in entries]
        active = active_entry(self._state, provider.name)
        first = names.index(active) if active in names else 0
        return entries[first:] + entries[:first]

    async def for_call(
        self, provider: Provider, is_open: Callable[[Credential], bool]
    ) -> list[Credential]:
        """`in_order`, for a call that is about to use the first entry that is open."""
        return self.in_order(provider)

    def why_empty(self, provider: Provider) -> str:
        """The cause and the fix, where `in_order` gives nothing."""
        return f"{provider.name} has no credential that may be used."

    def note_success(self, provider: Provider, first: Credential, worked: Credential) -> None:
        """Move to the entry that worked, unless someone has chosen another since the call began."""
        if worked != first and self.in_order(provider)[0] == first:
            set_active_entry(self._state, provider.name, worked.name, previous=first.name)

    @cached_property
    def variable_secrets(self) -> list[str]:
        """Secrets at hand in the environment, to redact whatever they look like."""
        catalogue = self._catalogue
        providers = [catalogue.provider(name) for name in catalogue.provider_names()]
        variables = {provider.settings.env for provider in providers}
        variables |= {key.env for provider in providers for key in provider.settings.keys}
        return [value for name in variables if (value := os.environ.get(name or "", "").strip())]
