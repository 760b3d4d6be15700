"""The [flows] table."""

from typing import Annotated, Literal

from msgspec import Meta

from shiftgear.config.fields import Count, Table


class FlowSettings(Table, frozen=True):
    runner: Literal["pi", "claude", "codex"] | None = None  # for roles that write or need a shell
    orchestrate: bool = False  # whether `ask` delegates when the judge says so
    max_rounds: Annotated[int, Meta(ge=1, le=16)] = 6  # worker runs in one orchestrated turn
    escalation_threshold: Count = 2  # failures of one brief before smart takes it over
