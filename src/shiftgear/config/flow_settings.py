"""The [flows] table."""

from shiftgear.config.fields import Table


class FlowSettings(Table, frozen=True):
    orchestrate: bool = False  # whether `ask` delegates when the judge says so
