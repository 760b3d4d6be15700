"""Watching the log grow."""

import time
from collections.abc import Iterator

from shiftgear.reports.export import Entry, entry
from shiftgear.state.database import State
from shiftgear.state.log_search import Search, find_turns, last_turn_id, unfinished_turns

_POLL_S = 0.25


def follow(state: State, search: Search, backlog: int) -> Iterator[Entry]:
    """The last `backlog` matches, then each new one once, when it has an outcome."""
    seen = 0
    limit: int | None = backlog
    waiting: set[int] = set()
    while True:
        newest = max(last_turn_id(state), seen)
        unfinished = unfinished_turns(state, min(waiting, default=seen + 1), newest)
        ended = waiting - unfinished
        if newest > seen or ended:
            after = min(ended, default=seen + 1) - 1
            for turn, attempts in find_turns(state, search, limit, after=after):
                is_new = seen < (turn.id or 0) <= newest and turn.id not in unfinished
                if is_new or turn.id in ended:
                    yield entry(turn, attempts)
        seen, waiting, limit = newest, unfinished, None
        time.sleep(_POLL_S)
