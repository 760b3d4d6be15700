"""A project's .shiftgear.toml: what it may set, and whether the user has trusted it."""

import os
from pathlib import Path
from typing import Any

from shiftgear.base.errors import ConfigError
from shiftgear.base.files import write_atomically
from shiftgear.base.paths import state_folder
from shiftgear.config.conform import dotted, tidied
from shiftgear.config.schema import Config

PROJECT_FILE = ".shiftgear.toml"

# A key that is not listed is refused, so a new table is closed to projects until it is added.
_OPEN = {"version", "profile", "tiers", "levels", "judge", "timeouts", "routing", "spending"}
_PARTLY_OPEN = {"flows": {"orchestrate"}, "log": {"store_prompts"}}
# A lower price would stretch a spending cap.
_OPEN_FOR_A_MODEL = {"efforts", "usual_effort", "context", "max_output", "adaptive_thinking"}


def find_project() -> Path | None:
    """The file in the working folder, or in the nearest one above it."""
    try:
        here = Path.cwd()
        files = (folder / PROJECT_FILE for folder in (here, *here.parents))
        return next((file for file in files if file.is_file()), None)
    except OSError:  # the folder is gone, or closed to us
        return None


def project_agents(start: Path) -> list[Path]:
    """The files in the nearest .shiftgear/agents, each of which is trusted on its own."""
    folders = (each / ".shiftgear/agents" for each in (start, *start.parents))
    nearest = next(filter(os.path.isdir, folders), None)
    return sorted(nearest.glob("*.[mM][dD]")) if nearest else []


def trusted_content(project: Path) -> bytes | None:
    """What the file holds, if that is exactly what was trusted."""
    try:
        trusted = _record(project).read_bytes()
        content = project.read_bytes()
    except OSError:
        return None
    return content if _digest(content).encode() == trusted else None


def trust(project: Path, content: bytes) -> None:
    state_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    trust_folder().mkdir(mode=0o700, exist_ok=True)
    write_atomically(_record(project), _digest(content).encode())


def distrust(project: Path) -> None:
    _record(project).unlink(missing_ok=True)


def ignored_line(project: Path) -> str:
    why = "has changed since it was trusted" if _record(project).exists() else "is not trusted"
    return f"{project} is ignored, as it {why}. Read it, then run `shiftgear config trust`."


def allowed_settings(overlay: dict[str, Any]) -> dict[str, Any]:
    if closed := _closed_keys(overlay):
        raise ConfigError(
            f"A project file cannot set {closed[0]}. Move that to your own config "
            "(`shiftgear config edit`)."
        )
    settings: dict[str, Any] = tidied(overlay, Config)
    return settings


def layered(own: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    """Tables merge, and all else replaces, except that a limit can only be tightened."""
    merged = _merged(own, overlay)
    for table in ("spending", "log"):
        for key, limit in own.get(table, {}).items():
            if merged[table][key] != limit:
                merged[table][key] = min(limit, merged[table][key])
    return merged


def _closed_keys(overlay: dict[str, Any]) -> list[str]:
    closed = []
    for written, table in overlay.items():
        key = written.lower()
        if key == "models" and isinstance(table, dict):
            for name, settings in table.items():
                closed += _outside(_OPEN_FOR_A_MODEL, settings, dotted(key, name))
        elif key in _PARTLY_OPEN:
            closed += _outside(_PARTLY_OPEN[key], table, key)
        elif key in Config.__struct_fields__ and key not in _OPEN:
            closed.append(key)
    return closed


def _outside(allowed: set[str], table: Any, path: str) -> list[str]:
    keys = table if isinstance(table, dict) else ()
    return [dotted(path, key) for key in keys if key.lower() not in allowed]


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged, spelling = dict(under), {key.casefold(): key for key in under}
    for written, value in over.items():
        key = spelling.get(written.casefold(), written)
        both_tables = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = _merged(under[key], value) if both_tables else value
    return merged


def trust_folder() -> Path:
    return state_folder() / "trusted-v1"


def _record(project: Path) -> Path:
    return trust_folder() / _digest(bytes(project))


def _digest(content: bytes) -> str:
    import hashlib

    return hashlib.sha256(content).hexdigest()
