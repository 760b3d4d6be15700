"""What each kind of remote judge provides."""

from typing import Protocol

from shiftgear.dispatch.call import Answer, Call
from shiftgear.judges.verdict import Verdict


class NoVerdictError(Exception):
    """A judge replied, but with nothing to route by. The message says what it did."""


class RemoteJudge(Protocol):
    call: Call

    def verdict(self, answer: Answer) -> Verdict: ...
