"""Fitting a TOML document to a schema: letter case is forgiven, and mistakes are explained.

No message repeats a string from the file, which might be a secret put in the wrong place.
"""

import re
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec

from shiftgear.base.errors import ConfigError, suggestion

T = TypeVar("T")

_KINDS = {str: "text in quotes", bool: "true or false", int: "a whole number", float: "a number"}
_SECRET_KEYS = {"key", "api_key", "apikey", "secret", "token", "value", "password"}


def conform(document: Any, schema: type[T]) -> T:
    """Convert `document`, or raise a ConfigError that names the key at fault."""
    try:
        return msgspec.convert(document, schema)
    except msgspec.ValidationError:
        return msgspec.convert(_tidied(document, schema, ""), schema)


def dotted(path: str, key: str) -> str:
    quoted = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else f'"{key}"'
    return f"{path}.{quoted}" if path else quoted


def _tidied(value: Any, annotation: Any, path: str) -> Any:
    try:
        msgspec.convert(value, annotation)
    except msgspec.ValidationError:
        pass
    else:
        return value
    bare, meta = _unwrap(annotation)
    origin, arguments = get_origin(bare), get_args(bare)
    if _is_table(bare) and isinstance(value, dict):
        value = _tidied_table(value, bare, path)
    elif origin is dict and isinstance(value, dict):
        value = {key: _tidied(item, arguments[1], dotted(path, key)) for key, item in value.items()}
    elif origin is tuple and isinstance(value, list):
        value = [_tidied(item, arguments[0], f"{path}[{at}]") for at, item in enumerate(value)]
    elif origin is Literal and isinstance(value, str):
        value = value.strip().lower()
        if value not in arguments:
            raise ConfigError(f"{path} has an unknown value. {suggestion(value, arguments)}")
    try:
        msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        if _is_table(bare) and isinstance(value, dict):
            problem = str(error).replace("Object missing required field", "it needs the key")
            raise ConfigError(f"{path or 'The file'}: {problem}.") from None
        raise ConfigError(f"{path} must be {_described(bare, meta)}.") from None
    return value


def _tidied_table(table: dict[str, Any], schema: Any, path: str) -> dict[str, Any]:
    fields = {field.encode_name: field.type for field in msgspec.structs.fields(schema)}
    tidied: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower()
        if key not in fields:
            raise ConfigError(f"Unknown key {dotted(path, written)}. {_advice(key, fields)}")
        if key in tidied:
            raise ConfigError(f"{dotted(path, key)} is given twice, in different letter case.")
        tidied[key] = _tidied(value, fields[key], dotted(path, key))
    return tidied


def _advice(key: str, fields: dict[str, Any]) -> str:
    if key in _SECRET_KEYS and "env" in fields:
        return 'The config holds no secret: put it in a variable, and name that with env = "NAME".'
    return suggestion(key, fields)


def _unwrap(annotation: Any) -> tuple[Any, msgspec.Meta | None]:
    """Take `| None` and `Annotated` off a type."""
    if type(None) in get_args(annotation):
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[0], get_args(annotation)[1]
    return annotation, None


def _is_table(bare: Any) -> bool:
    return isinstance(bare, type) and issubclass(bare, msgspec.Struct)


def _described(bare: Any, meta: msgspec.Meta | None) -> str:
    if meta and meta.description:
        return meta.description
    if get_origin(bare) is Literal:
        return f"one of: {', '.join(map(str, get_args(bare)))}"
    if get_origin(bare) is tuple:
        return "a list in [brackets]" + (" that is not empty" if meta and meta.min_length else "")
    limits = {"above": meta.gt, "at least": meta.ge, "at most": meta.le} if meta else {}
    bounds = [f"{words} {limit:,.0f}" for words, limit in limits.items() if limit is not None]
    return ", ".join([_KINDS.get(bare, "a table"), *bounds])
