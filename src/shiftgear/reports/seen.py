"""Remembering millions of ids in 24 bytes each, a quarter of what a dict would need."""

import struct
from collections import defaultdict

from shiftgear.base.usage import Usage

_RECORD = struct.Struct("<q4I")  # an id's 64-bit hash, and four counts
_BUCKETS = 2**16


class Seen:
    def __init__(self) -> None:
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)

    def note(self, name: str, usage: Usage) -> Usage | None:
        """The usage that `name` had, or None if it is new. The one with more output is kept."""
        key = hash(name)
        bucket = self._buckets[key % _BUCKETS]
        record = _RECORD.pack(key, usage.input, usage.cache_read, usage.cache_write, usage.output)
        start = bucket.find(record[:8])
        if start < 0:
            bucket += record
            return None
        before = Usage(*_RECORD.unpack_from(bucket, start)[1:])
        if usage.output > before.output:
            bucket[start : start + _RECORD.size] = record
        return before
