"""Where the config and the state live."""

import os
from pathlib import Path


def config_folder() -> Path:
    if home := os.environ.get("SHIFTGEAR_HOME"):
        return Path(home).expanduser()
    from platformdirs import user_config_path

    return user_config_path("shiftgear", appauthor=False)


def state_folder() -> Path:
    if home := os.environ.get("SHIFTGEAR_HOME"):
        return Path(home).expanduser()
    from platformdirs import user_state_path

    return user_state_path("shiftgear", appauthor=False)
