"""What the benchmarks share: a throwaway home, a local provider, and timing whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))  # for its scripted provider

SHIFTGEAR = str(Path(sys.executable).with_name("shiftgear"))
BARE_PYTHON = (sys.executable, "-c", "pass")

# A child's peak memory starts at its parent's, so a small process does the launching.
_LAUNCHER = """
import os, sys, time
null = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=null)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1024)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


@contextmanager
def throwaway_home(config: str = "") -> Iterator[Path]:
    before = os.environ.copy()
    with tempfile.TemporaryDirectory() as folder:
        for name in before:
            if name.startswith("SHIFTGEAR_") or name.endswith("_API_KEY"):
                del os.environ[name]
        os.environ["SHIFTGEAR_HOME"] = folder
        if config:
            Path(folder, "config.toml").write_text(config)
        try:
            yield Path(folder)
        finally:
            os.environ.clear()
            os.environ.update(before)


def run_once(command: Sequence[str]) -> Cost:
    """Fails if the command does, so that an error is never timed as a result."""
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    printed = subprocess.check_output(launcher, stdin=subprocess.DEVNULL)
    return Cost(*map(float, printed.split()))


def interleaved(commands: Mapping[str, Sequence[str]], rounds: int = 21) -> dict[str, Cost]:
    """Medians, after a round that warms the caches. Taking turns spreads the machine's noise."""
    runs = [{name: run_once(each) for name, each in commands.items()} for _ in range(rounds + 1)]
    return {
        name: Cost(*map(statistics.median, zip(*(run[name] for run in runs[1:]), strict=True)))
        for name in commands
    }


def report_against_python(commands: Mapping[str, Sequence[str]]) -> None:
    costs = interleaved({"python -c pass": BARE_PYTHON, **commands})
    bare = costs["python -c pass"].seconds
    for name, cost in costs.items():
        times = f"{cost.seconds * 1000:7.0f} ms{cost.seconds / bare:7.1f} x"
        print(f"{name:<36}{times}{cost.peak_mib:7.0f} MiB")
