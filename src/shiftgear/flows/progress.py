"""What a flow is doing now, for whoever is watching."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct, field

from shiftgear.flows.budget import Spend
from shiftgear.flows.journal import Request


class Activity(Struct):
    name: str
    state: Literal["waiting", "running", "done", "kept", "failed"] = "waiting"
    doing: str = ""
    model: str | None = None
    spend: Spend = Spend()


class Audience(Struct):
    steps: dict[str, Activity] = field(default_factory=dict)
    approve: Callable[[Request], Awaitable[bool]] | None = None  # None where nobody can be asked
