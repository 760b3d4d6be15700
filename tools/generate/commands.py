"""The command line as plain data, read from Typer's own tree."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

import typer
from typer._click import Context

from shiftgear.cli.app import app


class Parameter(NamedTuple):
    flags: list[str]  # none for an argument
    metavar: str
    about: str


class Command(NamedTuple):
    path: str
    paragraphs: list[str]
    examples: list[str]
    arguments: list[Parameter]
    options: list[Parameter]
    children: list["Command"]

    @property
    def name(self) -> str:
        return self.path.rpartition(" ")[2]

    @property
    def summary(self) -> str:
        return self.paragraphs[0].partition(". ")[0].rstrip(".")

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def read_commands(found: Any = None, path: str = "") -> Command:
    found = found or typer.main.get_command(app)
    context = Context(found)
    prose, _, examples = inspect.cleandoc(found.help).partition("\b")
    names = found.list_commands(context) if hasattr(found, "list_commands") else []
    parameters = [_parameter(each) for each in found.params]
    return Command(
        path,
        [" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n")],
        [line.strip() for line in examples.strip().splitlines()[1:]],
        [each for each in parameters if not each.flags],
        [each for each in parameters if each.flags]
        + [Parameter(["--help", "-h"], "", "Show help.")],
        [read_commands(found.get_command(context, n), f"{path} {n}".strip()) for n in names],
    )


def _parameter(found: Any) -> Parameter:
    if found.param_type_name == "argument":
        return Parameter([], found.metavar, found.help or "")
    about = found.help
    if not found.is_flag and found.default is not None:
        about += f" The default is {found.default}."
    flags = sorted([*found.opts, *found.secondary_opts], key=len, reverse=True)
    return Parameter(flags, "" if found.is_flag else found.metavar, about)
