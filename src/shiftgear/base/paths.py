"""Where the config and the state live."""

import os
from pathlib import Path


def expanded(path: str | Path) -> Path:
    """Like a shell, and unlike `Path.expanduser`, it leaves an unknown ~user as it is."""
    return Path(os.path.expanduser(path))


def config_folder() -> Path:
    if home := os.environ.get("SHIFTGEAR_HOME"):
        return expanded(home)
    from platformdirs import user_config_path

    return user_config_path("shiftgear", appauthor=False)


def state_folder() -> Path:
    if home := os.environ.get("SHIFTGEAR_HOME"):
        return expanded(home)
    from platformdirs import user_state_path

    return user_state_path("shiftgear", appauthor=False)
