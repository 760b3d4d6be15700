"""The model's weights, and the file that holds them.

A file is five lines of UTF-8 (signature, checksum of all that follows, calibration, phrases,
their concepts), then little-endian numbers: a count, that many sorted 32-bit feature keys, and
for each key a 16-bit weight per head.
"""

import os
import struct
import sys
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple
from zlib import crc32

from .features import Group
from .words import Lexicon

FORMAT_VERSION = 1
"""Raise this when the layout or the features change: old weights would be misread."""
BUNDLED_PATH = os.path.join(os.path.dirname(__file__), "model.bin")

_SIGNATURE = b"shiftgear-judge "
_STEPS_PER_UNIT = 1024
_MAX_STEPS = 32767
_REMEMBERED_FEATURES = 40_000


class ModelError(ValueError):
    """The bytes are not a model that this version can read."""


class Scores(NamedTuple):
    """One log-odds for each question that the model answers about a message."""

    smart: float
    standard: float
    """Standard rather than simple, given that it is fast."""
    escalated: float
    """Escalated rather than complex, given that it is smart."""
    orchestrate: float
    follows: float
    """Leans on the previous turn rather than standing alone."""
    failed: float
    """Reports a failure rather than approving, given that it follows."""


_HEADS = len(Scores._fields)
_ROW = struct.Struct(f"<{_HEADS}h")


class Calibration(NamedTuple):
    """Maps the smart score and the length to log-odds that hold on unseen writing."""

    slope: float = 1.0
    length: float = 0.0
    offset: float = 0.0


def feature_key(name: str) -> int:
    return crc32(name.encode(errors="replace"))


class _Rows(dict[str, bytes]):
    """Packed weights by feature name, found on first use; empty for an unknown feature."""

    def __init__(self, keys: Sequence[int], weights: memoryview) -> None:
        self.sorted_keys = keys
        self.weights = weights

    def __missing__(self, name: str) -> bytes:
        if len(self) >= _REMEMBERED_FEATURES:
            self.clear()
        key, keys = feature_key(name), self.sorted_keys
        at = bisect_left(keys, key)
        known = at < len(keys) and keys[at] == key
        row = bytes(self.weights[at * _ROW.size : (at + 1) * _ROW.size]) if known else b""
        self[name] = row
        return row


class Model:
    """A table of weights with its lexicon and calibration. Safe to share between threads."""

    def __init__(self, data: bytes) -> None:
        lines, table = _split_file(data)
        self._data = data
        self.version = lines[0]
        try:
            self.calibration = Calibration(*map(float, lines[1].split()))
            self.lexicon: Lexicon = dict(
                zip(lines[2].split("\t"), lines[3].split("\t"), strict=True)
            )
            (count,) = struct.unpack_from("<I", table)
        except (TypeError, ValueError, struct.error) as error:
            raise ModelError("the judge model is damaged") from error
        if len(table) != 4 + count * (4 + _ROW.size):
            raise ModelError("the judge model is damaged")
        keys_end = 4 + 4 * count
        self._rows = _Rows(_little_endian("I", table[4:keys_end]), table[keys_end:])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        with open(path, "rb") as file:
            return cls(file.read())

    @classmethod
    def build(
        cls, weights: Mapping[int, Iterable[float]], lexicon: Lexicon, calibration: Calibration
    ) -> "Model":
        """Make a model from weights by `feature_key`, each in the order of `Scores`."""
        keys = sorted(weights)
        lines = (
            " ".join(f"{number:.4f}" for number in calibration),
            "\t".join(lexicon),
            "\t".join(lexicon.values()),
        )
        body = b"".join(
            (
                *(f"{line}\n".encode() for line in lines),
                struct.pack(f"<{len(keys) + 1}I", len(keys), *keys),
                *(_ROW.pack(*map(_quantise, weights[key])) for key in keys),
            )
        )
        return cls(b"%s%d\n%08x\n%s" % (_SIGNATURE, FORMAT_VERSION, crc32(body), body))

    def to_bytes(self) -> bytes:
        return self._data

    def weights(self) -> dict[int, Scores]:
        """The whole table, as `build` takes it."""
        rows = _ROW.iter_unpack(self._rows.weights)
        return {
            key: Scores(*(steps / _STEPS_PER_UNIT for steps in row))
            for key, row in zip(self._rows.sorted_keys, rows, strict=True)
        }

    def knows(self, name: str) -> bool:
        return bool(self._rows[name])

    def score(self, groups: Iterable[Group]) -> Scores:
        totals = [0.0] * _HEADS
        find = self._rows.__getitem__
        for _, value, names in groups:
            steps = _little_endian("h", b"".join(map(find, names)))
            for head in range(_HEADS):
                totals[head] += value * sum(steps[head::_HEADS])
        return Scores(*[total / _STEPS_PER_UNIT for total in totals])


@cache
def bundled_model() -> Model:
    return Model.load(BUNDLED_PATH)


def _split_file(data: bytes) -> tuple[list[str], memoryview]:
    """Check the signature and checksum; return the lines after the signature, and the table."""
    if not data.startswith(_SIGNATURE):
        raise ModelError("this is not a judge model")
    if not data.startswith(b"%s%d\n" % (_SIGNATURE, FORMAT_VERSION)):
        raise ModelError("the judge model was made by another version of shiftgear")
    starts = [data.index(b"\n") + 1]
    for _ in range(4):
        starts.append(data.find(b"\n", starts[-1]) + 1)
    view = memoryview(data)
    if 0 in starts or data[starts[0] : starts[1]] != b"%08x\n" % crc32(view[starts[1] :]):
        raise ModelError("the judge model is damaged")
    return data[starts[0] : starts[-1]].decode(errors="replace").split("\n"), view[starts[-1] :]


def _little_endian(typecode: str, data: bytes | memoryview) -> Sequence[int]:
    numbers = array(typecode)
    numbers.frombytes(data)
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


def _quantise(weight: float) -> int:
    return max(-_MAX_STEPS, min(_MAX_STEPS, round(weight * _STEPS_PER_UNIT)))
