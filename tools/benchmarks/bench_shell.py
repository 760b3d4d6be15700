"""What a shell waits for, as a multiple of bare Python."""

import os

from harness import SHIFTGEAR, report_against_python, run_once, throwaway_home

CONFIG = """
[providers.local]
chat = "http://127.0.0.1:1/v1"
keys = [{ name = "alpha", env = "KEY" }, { name = "backup", env = "KEY" }]
[profiles.work]
"""


def main() -> None:
    with throwaway_home(CONFIG):
        os.environ["KEY"] = "not-a-real-key"
        run_once((SHIFTGEAR, "-q", "keys", "use", "local", "backup"))
        report_against_python(
            {
                "Tab, a key's name": (SHIFTGEAR, "__complete", "bash", "s keys use local b", "b"),
                "Tab, an option": (SHIFTGEAR, "__complete", "bash", "s ask --t", "--t"),
                "profile current": (SHIFTGEAR, "profile", "current"),
                "token, env key": (SHIFTGEAR, "token", "local"),
            }
        )
