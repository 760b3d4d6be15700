"""Printing named figures, one a line."""

from collections.abc import Mapping

from shiftgear.cli import terminal


def print_facts(facts: Mapping[str, str]) -> None:
    width = max(map(len, facts), default=0)
    for name, text in facts.items():
        print(f"{name:<{width}}  {terminal.one_line(text)}")
