"""`shiftgear replay`."""


def replay() -> None:
    """Show what each gear would have cost."""
