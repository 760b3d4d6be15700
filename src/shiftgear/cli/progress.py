"""Spinners and progress bars, which exist only for a person at a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shiftgear.cli import terminal


class Spinner:
    def __init__(self) -> None:
        self._status = None
        if terminal.is_watched():
            from rich.status import Status

            self._status = Status("", console=terminal.console(sys.stderr), spinner_style="dim")

    def show(self, text: str) -> None:
        if self._status:
            from rich.text import Text

            self._status.update(Text(terminal.one_line(text), style="dim"))
            self._status.start()

    def stop(self) -> None:
        if self._status:
            self._status.stop()


@contextmanager
def progress_bar(total: float | None) -> Iterator[Callable[[float, str], None]]:
    """Yields a function to call with how much is done, and a few words about it."""
    if not terminal.is_watched():
        yield lambda done, words: None
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    with Progress(
        BarColumn(),
        TextColumn("{task.description}", markup=False),
        TimeRemainingColumn(),
        console=terminal.console(sys.stderr),
        redirect_stdout=sys.stdout.isatty(),
        transient=True,
    ) as progress:
        task = progress.add_task("", total=total)
        yield lambda done, words: progress.update(task, completed=done, description=words)
