"""Asking the person at the terminal. Questions go to stderr, and are never put to a script."""

import sys
from collections.abc import Sequence

import typer

from shiftgear.cli import terminal


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def ask_line(question: str, default: str = "") -> str:
    suffix = f" [{default}]" if default else ""
    print(terminal.inert(f"{question}{suffix}: "), end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise typer.Abort
    return line.strip() or default


def confirm(question: str, *, default: bool = False) -> bool:
    answer = ask_line(f"{question} {'[Y/n]' if default else '[y/N]'}")
    return answer.lower() in ("y", "yes") if answer else default


def require_consent(question: str, yes: bool) -> None:
    """A script has said what it means, so only a person is asked."""
    if not yes and can_ask() and not confirm(question):
        terminal.say("Nothing was changed.")
        raise typer.Exit(1)


def pick(question: str, lines: Sequence[str], default: str) -> str:
    """What was typed, under a numbered list."""
    for number, line in enumerate(lines, start=1):
        print(f"{number:>3}  {terminal.inert(line)}", file=sys.stderr)
    return ask_line(question, default)


def read_secret(about: str) -> str:
    """From a hidden prompt, or from stdin."""
    if sys.stdin is not None and sys.stdin.isatty():
        from getpass import getpass

        try:
            return getpass(terminal.inert(f"Paste {about} (hidden): "))
        except EOFError:
            raise typer.Abort from None
    from shiftgear.cli.prompt_input import read_stdin

    return read_stdin(give_up=True, hint=f"Pipe {about} in.")
