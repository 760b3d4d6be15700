"""Printing. Results go to stdout and all else to stderr, and text never acts on a terminal."""

import contextlib
import io
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from shiftgear.cli.options import shared

if TYPE_CHECKING:
    from rich.console import Console

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_VISIBLE: dict[int, str] = {
    code: ascii(chr(code))[1:-1] for code in _CONTROLS if chr(code) not in "\n\t"
}
_VISIBLE[ord("\r")] = ""
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in (*_CONTROLS[0x20:], 0x2028, 0x2029)}
_STYLES = {"dim": "2", "yellow": "33", "red": "31"}


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def abandon_stdout() -> None:
    """After a failed write, keep the interpreter from trying it again as it exits."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def inert(text: str) -> str:
    """Spell out control characters, so that a model or a name cannot drive the terminal."""
    return text.translate(_VISIBLE)


def one_line(text: str) -> str:
    return inert(" ".join(text.split()))


def is_watched() -> bool:
    """Whether a person is there for spinners, progress and asides."""
    return sys.stderr.isatty() and not shared.quiet


def note(message: str) -> None:
    """Something that a script's log should have too."""
    if not shared.quiet:
        _say(f"shiftgear: {message}", "yellow")


def aside(message: str) -> None:
    """Something for a person at a terminal, or for --verbose."""
    if is_watched() or shared.verbose:
        _say(message, "dim")


def error(message: str) -> None:
    from shiftgear.base.redact import redact_known_shapes

    _say(f"shiftgear: {redact_known_shapes(message)}".replace("\n", "\n  "), "red")


def _say(message: str, style: str) -> None:
    text = inert(message)
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        text = f"\033[{_STYLES[style]}m{text}\033[0m"
    with contextlib.suppress(BrokenPipeError):  # the result may still have a reader
        print(text, file=sys.stderr, flush=True)


def json_line(value: Any) -> str:
    import msgspec

    line = msgspec.json.encode(value).decode()
    return line if line.isprintable() else line.translate(_JSON_ESCAPES)


def print_json(value: Any) -> None:
    print(json_line(value))


def console(stream: TextIO) -> "Console":
    """A rich console that takes text literally."""
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Aligned on a terminal, where the last column gives way. Elsewhere, tab-separated rows."""
    lines = ([one_line(cell) for cell in row] for row in rows)
    if not sys.stdout.isatty():
        for cells in lines:
            print("\t".join(cells))
        return
    from rich.cells import cell_len
    from rich.text import Text

    screen, table = console(sys.stdout), [list(headings), *lines]
    widths = [max(cell_len(cell) for cell in column) for column in zip(*table, strict=True)]
    room = max(screen.width - sum(widths[:-1]) - 2 * len(widths[:-1]), 12)
    for index, (*fixed, last) in enumerate(table):
        padded = (
            cell + " " * (width - cell_len(cell) + 2)
            for cell, width in zip(fixed, widths, strict=False)
        )
        ending = Text(last)
        ending.truncate(room, overflow="ellipsis")
        screen.print("".join(padded) + ending.plain, style="" if index else "bold")
