"""Finding a rate limit from refusals alone. Pure: time is an argument.

A refusal costs a rest, so the search makes few. The first gives an estimate, from which the pace
climbs quickly. The next shows which pace held, and that is kept for long before it climbs again.
"""

from bisect import bisect_left
from collections import deque

_CLIMB = 0.04  # of the estimate, in each step of time
_STEPS_TO_DOUBLE = 6
_STEPS_TO_DOUBLE_PROVEN = 70
_MARGIN = 0.98
_REMEMBERED_SENDS = 20_000


class RateSearch:
    def __init__(self, now: float, rate: float | None = None, proven: bool = False) -> None:
        self.rate = rate  # requests a second; None until the first refusal
        self.proven = proven
        self.next_at = now
        self._since = now  # when the last rest ended
        self._step = 1.0  # seconds; as long as the first rest, which hints at the limit's window
        self._refused_at: float | None = None
        self._sends: deque[float] = deque(maxlen=_REMEMBERED_SENDS)

    def book(self, at: float) -> None:
        if self.rate:
            self.next_at = at + 1 / self._pace(self.rate, at)

    def note_sent(self, at: float) -> None:
        self._sends.append(at)

    def note_refused(self, sent_at: float, now: float, rest: float) -> None:
        if self._refused_at is not None and sent_at <= self._refused_at:
            return  # it was on its way when the last one was refused
        if accepted := bisect_left(self._sends, sent_at):
            if self.rate is None:
                self._step = max(rest, 1)
                self.rate = accepted / max(sent_at - self._sends[0] + rest, 1)
            else:
                self._revise(self.rate, accepted, sent_at)
        self._refused_at = now
        self._since = self.next_at = now + rest
        self._sends.clear()

    def _revise(self, rate: float, accepted: int, sent_at: float) -> None:
        # What got through between two refusals cannot have been over the limit.
        achieved = accepted / max(sent_at - (self._refused_at or self._since - self._step), 1e-3)
        held_at = sent_at - self._step
        if held_at > self._since:
            # A pace proves nothing if there were too few requests to keep it up.
            lately = accepted - bisect_left(self._sends, held_at) + 1
            held = min(self._pace(rate, held_at), lately / self._step)
            self.rate = max(achieved, held) * _MARGIN
        else:
            self.rate = max(achieved * _MARGIN, rate / 2) if achieved < rate else rate * 0.95
        self.proven = held_at > self._since

    def _pace(self, rate: float, at: float) -> float:
        steps = max(at - self._since, 0) / self._step
        if self.proven:
            return rate * (1 + (steps / _STEPS_TO_DOUBLE_PROVEN) ** 3)
        return rate * (1 + _CLIMB * steps + (steps / _STEPS_TO_DOUBLE) ** 3)
