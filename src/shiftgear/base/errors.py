"""Errors that a user can act on. Each message names the cause and the fix.

ShiftgearError        exit 1
├── UsageError        exit 2: bad arguments or input
│   └── ConfigError
├── StateError        the state file cannot be used
└── CoolingError      exit 75: waiting will help
"""

from collections.abc import Iterable


class ShiftgearError(Exception):
    exit_code = 1

    @property
    def cause(self) -> str:
        """Its first sentence, without the fix or a full stop, to go inside another."""
        return str(self).partition("\n")[0].partition(". ")[0].rstrip(".")


class UsageError(ShiftgearError):
    exit_code = 2


class ConfigError(UsageError):
    pass


class StateError(ShiftgearError):
    pass


class CoolingError(ShiftgearError):
    exit_code = 75

    def __init__(self, message: str, opens_at: float) -> None:
        super().__init__(message)
        self.opens_at = opens_at


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them all."""
    from difflib import get_close_matches

    names = list(known)
    if nearest := get_close_matches(wrong.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."
