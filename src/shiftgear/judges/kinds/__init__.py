"""One module for each kind of remote judge. To add a kind, add a module that defines `Judge`."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Protocol

from shiftgear.config.catalogue import Model
from shiftgear.dispatch.call import Answer, Call
from shiftgear.judges.verdict import Verdict


class NoVerdictError(Exception):
    """A judge replied, but with nothing to route by. The message says what it did."""


class RemoteJudge(Protocol):
    call: Call

    def __init__(self, shown: str) -> None: ...

    @staticmethod
    def suitability(model: Model) -> int:
        """0 if it cannot use this model. The kind that says most is chosen."""

    def verdict(self, answer: Answer) -> Verdict: ...


def kind_for(model: Model) -> type[RemoteJudge]:
    return max(_kinds(), key=lambda kind: kind.suitability(model))


@cache
def _kinds() -> list[type[RemoteJudge]]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [import_module(f"{__name__}.{name}").Judge for name in names]
