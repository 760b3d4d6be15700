"""Reading config.toml."""

from pathlib import Path
from typing import Any

from shiftgear.base.errors import ConfigError
from shiftgear.base.paths import config_folder
from shiftgear.base.text import decode_text
from shiftgear.config.catalogue import Catalogue
from shiftgear.config.schema import Config


def config_path(chosen: Path | None = None) -> Path:
    return chosen or config_folder() / "config.toml"


def load_config(chosen: Path | None = None) -> Config:
    """Read the `chosen` file, which must exist, or the usual one, which need not."""
    path = config_path(chosen)
    try:
        data = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        if chosen:
            raise ConfigError(
                f"There is no config file at {path}. Check --config and SHIFTGEAR_CONFIG."
            ) from None
        return Config()
    except OSError as error:
        raise ConfigError(f"Cannot read the config at {path}: {error.strerror}.") from None
    return build_config(parse_toml(decode_text(data, str(path)), path), path)


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. Correct that line.") from None


def build_config(document: dict[str, Any], path: Path) -> Config:
    """Check a parsed file: its keys, its values, and the providers and models that it names."""
    from shiftgear.config.conform import conform

    try:
        config = conform(document, Config)
        Catalogue(config).check_names()
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    return config
