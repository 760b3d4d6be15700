"""Changing config.toml: locked, checked and atomic, keeping its comments and order."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import tomlkit
from filelock import FileLock, Timeout

from shiftgear.base.errors import ConfigError
from shiftgear.base.files import write_atomically
from shiftgear.base.text import decode_text
from shiftgear.config.load import build_config, parse_toml

T = TypeVar("T")

_PATIENCE_S = 30


def edit_config(path: Path, change: Callable[[Any], T]) -> T:
    """Apply `change` to the file's tomlkit document. If either is invalid, nothing is written."""
    target = path.resolve()
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(target.with_name(f".{target.name}.lock"), _PATIENCE_S, mode=0o600):
            before = decode_text(target.read_bytes(), str(path)) if target.exists() else ""
            parse_toml(before, path)
            document = tomlkit.parse(before)
            outcome = change(document)
            after = tomlkit.dumps(document)
            if after != before:
                build_config(parse_toml(after, path), path)
                write_atomically(target, after.encode())
            return outcome
    except Timeout:
        raise ConfigError(f"Another process is editing {path}. Let it finish.") from None


def table_at(document: Any, *keys: str) -> Any:
    """The table under `keys`, in whatever letter case it was written. Made if it is missing."""
    table = document
    for depth, key in enumerate(keys, start=1):
        written = next((name for name in table if name.casefold() == key.casefold()), key)
        if written not in table:
            inline = isinstance(table, tomlkit.items.InlineTable)
            table[written] = tomlkit.inline_table() if inline else tomlkit.table(depth < len(keys))
        table = table[written]
    return table
