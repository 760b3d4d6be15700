"""Getting a credential's secret, as late as possible."""

import asyncio
import hashlib
import os
import time

from shiftgear.base.threads import in_background
from shiftgear.config.schema import Config
from shiftgear.credentials.command import first_line_of
from shiftgear.credentials.credential import Credential, SecretUnavailableError

_REUSE_S = 300  # a command's token may be short-lived


class Secrets:
    def __init__(self, config: Config) -> None:
        self._timeout = config.timeouts.secret
        self._fetches: dict[Credential, tuple[asyncio.Future[str], float]] = {}

    async def get(self, credential: Credential) -> str | None:
        """Callers share one fetch, which outlives any of them that gives up."""
        if credential.source == "none":
            return None
        if credential.env:
            return _from_variable(credential, credential.env)
        fetch, expiry = self._fetches.get(credential, (None, 0.0))
        if fetch is None or time.monotonic() > expiry or (fetch.done() and fetch.exception()):
            fetch = in_background(lambda: self._fetch(credential))
            fetch.add_done_callback(asyncio.Future.exception)  # nobody may be left to collect it
            self._fetches[credential] = (fetch, time.monotonic() + _REUSE_S)
        return await asyncio.shield(fetch)

    def forget(self, credential: Credential, refused: str | None) -> None:
        """Fetch another secret next time, since a provider has refused this one."""
        self._fetches.pop(credential, None)

    def _fetch(self, credential: Credential) -> str:
        if credential.command:
            printed = first_line_of(credential.command, str(credential), self._timeout)
            return _checked(printed, credential)
        raise SecretUnavailableError(
            f'The {credential} has no secret. Give it env = "NAME" or a command in the config.'
        )


def fingerprint(credential: Credential, secret: str | None) -> str | None:
    """Enough of a hash to notice that a variable or command now gives another secret."""
    if secret is None or credential.source not in ("env", "command"):
        return None
    return hashlib.sha256(f"{credential}\0{secret}".encode()).hexdigest()[:6]


def _from_variable(credential: Credential, variable: str) -> str:
    if secret := os.environ.get(variable, "").strip():
        return _checked(secret, credential)
    user = credential.provider if credential.name == variable else f"the {credential}"
    raise SecretUnavailableError(
        f"The variable {variable} is not set, and {user} needs it. Export it."
    )


def _checked(secret: str, credential: Credential) -> str:
    secret = secret.strip()
    if not (secret.isascii() and secret.isprintable()):
        raise SecretUnavailableError(
            f"The {credential} holds a line break or another character that no key has. "
            "Copy it again."
        )
    return secret
