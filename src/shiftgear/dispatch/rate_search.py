"""Finding a rate limit from refusals alone. Pure: time is an argument.

The limit is taken to be so many requests in a window as long as the first rest. What got through
in the window before a refusal is the estimate. A refusal costs a rest, so more is tried for only
until one has shown the estimate to be right, and after that seldom.
"""

from bisect import bisect_left
from collections import deque

_CLIMB = 0.1  # of the estimate, in each window
_WINDOWS_TO_DOUBLE = 5
_WINDOWS_TO_HOLD = 60  # once it is proven
_SLACK_S = 0.02  # requests do not arrive as evenly as they leave
_DROP = 0.8
_REMEMBERED_SENDS = 20_000


class RateSearch:
    def __init__(self, now: float, rate: float | None = None, proven: bool = False) -> None:
        self.rate = rate  # requests a second; None until the first refusal
        self.proven = proven
        self.next_at = now
        self._since = now  # when the last rest ended
        self._window = 1.0
        self._refused_at: float | None = None
        self._sends: deque[float] = deque(maxlen=_REMEMBERED_SENDS)
        self._unsent = 0  # bookings

    def book(self, at: float) -> None:
        if not self.rate:
            return
        self._unsent += 1
        pace = self._pace(self.rate, at)
        self.next_at = at + 1 / pace
        # One that left late also holds back the one a window after it.
        allowance = round(pace * self._window)
        if 0 < (back := allowance - self._unsent) <= len(self._sends):
            self.next_at = max(self.next_at, self._sends[-back] + allowance / pace + _SLACK_S)

    def note_sent(self, at: float) -> None:
        self._sends.append(at)
        self._unsent = max(self._unsent - 1, 0)

    def note_refused(self, sent_at: float, now: float, rest: float) -> None:
        if self._refused_at is not None and sent_at <= self._refused_at:
            return  # it was on its way when the last one was refused
        if accepted := bisect_left(self._sends, sent_at):
            if self.rate is None:
                # A stated wait is rounded up to the second, and windows are whole seconds.
                spanned = max(int(sent_at - self._sends[0] + rest + _SLACK_S), 1)
                self._window, self.rate = max(min(round(rest), spanned), 1), accepted / spanned
            else:
                self._revise(self.rate, accepted, sent_at)
        self._refused_at = now
        self._since = self.next_at = now + rest
        self._sends.clear()
        self._unsent = 0

    def _revise(self, rate: float, accepted: int, sent_at: float) -> None:
        window, pace = self._window, self._pace(rate, sent_at)
        lately = accepted - bisect_left(self._sends, sent_at - window - _SLACK_S)
        was_climbing = pace > rate and sent_at > self._since + window / 2
        if was_climbing:
            self.rate = min(lately / window, max(self._pace(rate, sent_at - window), rate))
        elif sent_at > self._since + 3 * window or self._was_brief(window):
            self.rate = rate * 0.98
        else:
            # What got through between two refusals cannot have been over the limit.
            achieved = accepted / max(sent_at - (self._refused_at or 0), window)
            self.rate = min(max(achieved, lately / window, rate * _DROP), rate * 0.95)
        self.proven = was_climbing or self.proven

    def _was_brief(self, window: float) -> bool:
        """After a rest much shorter than the window, little of the allowance has come back."""
        return self._since - (self._refused_at or 0) < window / 2

    def _pace(self, rate: float, at: float) -> float:
        windows = max((at - self._since) / self._window - _WINDOWS_TO_HOLD * self.proven, 0)
        return rate * (1 + _CLIMB * windows + (windows / _WINDOWS_TO_DOUBLE) ** 3)
