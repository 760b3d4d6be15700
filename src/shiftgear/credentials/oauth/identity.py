"""Whose token it is. Claims are read unverified: they only keep accounts from being mixed up."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

BY_PATH = "identity_path"
_IDS = ("sub", "accountId", "account_id", "userID", "projectId")
_NAMES = ("email", "preferred_username", "upn")
_SECRETS = ("access", "access_token", "refresh", "refresh_token", "id_token")
_ALIASES = {"access": "access_token", "access_token": "access"}


def claims_in(value: Any) -> dict[str, Any]:
    """What a JWT, JSON text or base64 JSON holds. Nothing for an opaque token."""
    if isinstance(value, str):
        payload = value.split(".")[1] if value.count(".") == 2 else value
        with suppress(ValueError, RecursionError):
            is_json = value.lstrip().startswith("{")
            value = msgspec.json.decode(
                value if is_json else base64.urlsafe_b64decode(payload + "==")
            )
    return value if isinstance(value, dict) else {}


def identity_of(document: Mapping[str, Any], path: str | None) -> dict[str, str]:
    """`path` is FIELD, or FIELD:DOTTED.PATH into what that field encodes."""
    # The access token's claims win, since a refresh may bring no id token to compare with.
    access = document.get("access_token") or document.get("access")
    claims = {**document, **claims_in(document.get("id_token")), **claims_in(access)}
    found = {name: claims.get(name) for name in (*_IDS, *_NAMES)}
    if path:
        field, _, inner = path.partition(":")
        value = document.get(field, document.get(_ALIASES.get(field, field)))
        if inner or field not in _SECRETS:  # an identity is shown, so a token is never one
            found[BY_PATH] = _at(claims_in(value), inner) if inner else value
    return {name: str(v) for name, v in found.items() if isinstance(v, str | int) and v != ""}


def same_identity(one: Mapping[str, str], other: Mapping[str, str]) -> bool | None:
    """None where they have no claim in common. Ids outrank names, which can change or repeat."""
    for claims in ((BY_PATH,), _IDS, _NAMES):
        if common := [name for name in claims if name in one and name in other]:
            fold = str.casefold if claims is _NAMES else str
            return all(fold(one[name]) == fold(other[name]) for name in common)
    return None


def shown(identity: Mapping[str, str]) -> str | None:
    return next((identity[name] for name in (BY_PATH, *_NAMES, *_IDS) if name in identity), None)


def _at(claims: Any, path: str) -> Any:
    """A claim's own name may hold dots, as a URL does."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    name = next((name for name in claims if path.startswith(f"{name}.")), None)
    return None if name is None else _at(claims[name], path[len(name) + 1 :])
