"""Reading config.toml, with the project's file on top if that is trusted."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from shiftgear.base.errors import ConfigError
from shiftgear.base.paths import config_folder
from shiftgear.base.text import decode_text
from shiftgear.config.catalogue import Catalogue
from shiftgear.config.conform import conform, tidied
from shiftgear.config.project import find_project, ignored_line, layered, trusted_content
from shiftgear.config.schema import Config


def config_path(chosen: Path | None = None) -> Path:
    return chosen or config_folder() / "config.toml"


def load_config(chosen: Path | None = None, notify: Callable[[str], None] | None = None) -> Config:
    """Read the `chosen` file, which must exist, or the usual one, which need not."""
    document = read_document(chosen)
    config = build_config(document, config_path(chosen))
    if (project := find_project()) is None:
        return config
    if (content := trusted_content(project)) is not None:
        return with_project(document, content, project)
    if notify:
        notify(ignored_line(project))
    return config


def read_document(chosen: Path | None = None) -> dict[str, Any]:
    path = config_path(chosen)
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        if chosen:
            raise ConfigError(
                f"There is no config file at {path}. Check --config and SHIFTGEAR_CONFIG."
            ) from None
        return {}
    except OSError as error:
        raise ConfigError(f"Cannot read the config at {path}: {error.strerror}.") from None
    return parse_toml(decode_text(content, str(path)), path)


def with_project(document: dict[str, Any], content: bytes, project: Path) -> Config:
    """The config in `document`, under a project file that holds `content`."""
    overlay = parse_toml(decode_text(content, str(project)), project)
    try:
        merged = layered(tidied(document, Config), overlay)
    except ConfigError as error:
        raise ConfigError(f"{project}: {error}") from None
    return build_config(merged, project)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        last_line = text.rstrip().count("\n") + 1
        problem = str(error).replace("at end of document", f"at the end of line {last_line}")
        raise ConfigError(f"{path} is not valid TOML: {problem}. Correct that line.") from None
    except RecursionError:
        raise ConfigError(f"{path} nests too deeply to be a config. Check the file.") from None


def build_config(document: dict[str, Any], path: Path) -> Config:
    """Check a parsed file: its keys, its values, and the providers and models that it names."""
    try:
        config = conform(document, Config)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    if mistake := next(Catalogue(config).mistakes(), None):
        raise ConfigError(f"{path}: {mistake}")
    return config


def mistakes_in(document: dict[str, Any]) -> list[str]:
    """Everything that `build_config` would refuse, where that stops at the first."""
    found: list[str] = []
    try:
        found += Catalogue(conform(tidied(document, Config, "", found), Config)).mistakes()
    except ConfigError as error:
        found.append(str(error))
    return found
