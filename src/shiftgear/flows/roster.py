"""Agents: Markdown with front matter. A trusted project's shadow the user's, and those ours."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml
from msgspec import Struct

from shiftgear.base.errors import UsageError
from shiftgear.base.paths import config_folder
from shiftgear.base.text import decode_text
from shiftgear.config.conform import conform
from shiftgear.config.fields import Table
from shiftgear.config.project import ignored_line, project_agents, trusted_content
from shiftgear.flows.spec import Id, RoleTier, Text, Thinking

READING = frozenset({"read", "grep", "find", "ls"})
WRITING = frozenset({"bash", "edit", "write"})
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)


class FrontMatter(Table, frozen=True):
    name: Id
    description: Text
    tools: str | None = None
    model: str | None = None
    tier: RoleTier | None = None
    thinking: Thinking | None = None


class Agent(Struct, frozen=True):
    about: FrontMatter
    prompt: str
    scope: str


def tools_in(written: str | None) -> frozenset[str]:
    """Unnamed, they are a coding agent's usual ones."""
    names = frozenset((written or "default").lower().replace(",", " ").split()) - {"none"}
    if unknown := names - READING - WRITING - {"default"}:
        known = ", ".join(sorted(READING | WRITING))
        raise UsageError(f"There is no tool {min(unknown)!r}. Choose from {known}, or none.")
    return READING | WRITING if "default" in names else names


def read_roster(folder: Path, scope: str, notify: Callable[[str], None]) -> dict[str, Agent]:
    """By lower-case name."""
    roster: dict[str, Agent] = {}
    for origin, path, content in _files(folder, scope, notify):
        try:
            agent = _parsed(decode_text(content or path.read_bytes(), "It"), origin)
        except (UsageError, OSError) as error:
            notify(f"Skipped the agent in {path}. {getattr(error, 'strerror', error)}")
            continue
        if shadowed := roster.get(agent.about.name.lower()):
            notify(f"{path} shadows the {shadowed.scope} agent {shadowed.about.name}.")
        roster[agent.about.name.lower()] = agent
    return roster


def _files(
    folder: Path, scope: str, notify: Callable[[str], None]
) -> Iterator[tuple[str, Path, bytes]]:
    places = {"bundled": Path(__file__).with_name("agents"), "user": config_folder() / "agents"}
    for origin, place in places.items():
        if (origin, scope) != ("user", "project"):
            yield from ((origin, path, b"") for path in sorted(place.glob("*.[mM][dD]")))
    for path in project_agents(folder) if scope != "user" else ():
        if content := trusted_content(path):
            yield "project", path, content
        elif path.parent != places["user"]:
            notify(ignored_line(path))


def _parsed(text: str, origin: str) -> Agent:
    if not (match := _FRONT_MATTER.match(text.replace("\r\n", "\n"))):
        raise UsageError("It must begin with front matter, between two lines of ---.")
    try:
        fields = yaml.load(match[1], yaml.BaseLoader)  # all text, so that `off` is no boolean
    except (yaml.YAMLError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UsageError("Its front matter is not YAML. Quote any value that holds a colon.")
    for key, value in fields.items():
        if key.lower() == "tools" and isinstance(value, list | str):
            fields[key] = (value if isinstance(value, str) else ",".join(map(str, value))) or "none"
    about = conform(fields, FrontMatter)
    tools_in(about.tools)
    return Agent(about, match[2].strip(), origin)
