"""Printing named figures, one a line."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping

from shiftgear.cli import terminal


def print_facts(facts: Mapping[str, str] | Iterable[tuple[str, str]]) -> None:
    """On a terminal, a long one wraps under itself."""
    pairs = list(facts.items() if isinstance(facts, Mapping) else facts)
    width = max((len(name) for name, _ in pairs), default=0)
    room = max(shutil.get_terminal_size().columns - width - 2, 30)
    for name, text in pairs:
        lines = [terminal.one_line(text)]
        if sys.stdout.isatty():
            lines = textwrap.wrap(lines[0], room, break_on_hyphens=False, break_long_words=False)
        print(f"{terminal.inert(name):<{width}}  " + f"\n{'':<{width}}  ".join(lines))
