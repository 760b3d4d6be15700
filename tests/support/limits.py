"""Rate limits for the scripted provider, kept for each key."""

import math
import threading
import time
from collections import defaultdict, deque

from support.replies import Say, error


class RateLimit:
    """Use as `provider.answer`. `shape` is "sliding", "fixed" or "bucket", each over one second."""

    def __init__(self, per_second, shape="sliding"):
        self.answered = []  # prompts
        self.refused = 0
        self._limit = per_second
        self._wait = getattr(self, f"_{shape}")
        self._admitted = defaultdict(lambda: deque(maxlen=per_second))
        self._full_at = defaultdict(float)
        self._lock = threading.Lock()

    def __call__(self, request):
        with self._lock:
            now = time.monotonic()
            if (wait := self._wait(request.key, now)) > 0:
                self.refused += 1
                return error(429, "Rate limit reached", retry_after=math.ceil(wait))
            self._admitted[request.key].append(now)
            self._full_at[request.key] = max(self._full_at[request.key], now) + 1 / self._limit
            prompt = request.body["messages"][-1]["content"]
            self.answered.append(prompt)
            return Say(f"re: {prompt}")

    def _oldest(self, key):
        admitted = self._admitted[key]
        return admitted[0] if len(admitted) == self._limit else -1

    def _sliding(self, key, now):
        return self._oldest(key) + 1 - now

    def _fixed(self, key, now):
        return math.floor(self._oldest(key)) + 1 - now

    def _bucket(self, key, now):
        return self._full_at[key] + 1 / self._limit - 1 - now
