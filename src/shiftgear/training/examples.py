"""Reading labelled prompts from JSON Lines or CSV, which may be gzipped."""

import csv
import gzip
import itertools
import math
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

import msgspec
from msgspec import Struct

from shiftgear.base.errors import UsageError
from shiftgear.base.terms import LEVELS, TIERS, tier_of
from shiftgear.base.text import MAX_INPUT_BYTES, byte_lines, decode_text
from shiftgear.judges.verdict import Question

MOST_ROWS = 200_000
_SMART = {tier: tier == "smart" for tier in TIERS} | {
    each: tier_of(each) == "smart" for each in LEVELS
}
_TRUTH = {"true": "1", "false": "0"}
_SHAPE = "Each row needs prompt, and tier, level, or both weak and strong."


class Example(Struct, frozen=True):
    question: Question
    smart: bool
    gain: float | None = None  # the strong model's score less the weak one's


def read_examples(name: str) -> list[Example]:
    examples: list[Example] = []
    try:
        with _opened(name) as file:
            for number, row in _rows(_lines(file, name), name):
                if len(examples) == MOST_ROWS:
                    raise UsageError(f"{name} has over {MOST_ROWS:,} rows. Use a sample of it.")
                try:
                    examples.append(_example({str(k).strip().lower(): v for k, v in row.items()}))
                except ValueError as error:
                    raise UsageError(f"Line {number} of {name}: {error}. {_SHAPE}") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole gzip file"
        raise UsageError(f"Cannot read {name}: {cause}.") from None
    if not examples:
        raise UsageError(f"{name} has no rows. {_SHAPE}")
    return examples


def _opened(name: str) -> AbstractContextManager[Any]:
    if name == "-":
        return nullcontext(sys.stdin.buffer)
    return gzip.open(name) if name.lower().endswith(".gz") else open(name, "rb")


def _lines(file: IO[bytes], name: str) -> Iterator[str]:
    for number, line in enumerate(byte_lines(file), start=1):
        yield decode_text(line, f"Line {number} of {name}")


def _rows(lines: Iterator[str], name: str) -> Iterator[tuple[int, Mapping[str, Any]]]:
    for number, first in enumerate(lines, start=1):
        if first.strip(" ,;\t\r\n"):
            read = _json_rows if first.lstrip().startswith(("{", "[")) else _csv_rows
            yield from read(first, lines, number, name)
            return


def _json_rows(
    first: str, rest: Iterator[str], start: int, name: str
) -> Iterator[tuple[int, Mapping[str, Any]]]:
    for number, line in enumerate(itertools.chain([first], rest), start):
        try:
            if line.strip():
                yield number, msgspec.json.decode(line, type=dict[str, Any])
        except (ValueError, RecursionError):
            raise UsageError(
                f"Line {number} of {name} is not one JSON object. Correct it."
            ) from None


def _csv_rows(
    first: str, rest: Iterator[str], start: int, name: str
) -> Iterator[tuple[int, Mapping[str, Any]]]:
    csv.field_size_limit(MAX_INPUT_BYTES)
    delimiter = max(",;\t", key=first.count)
    lines = itertools.chain([first], rest)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        names = [cell.strip().lower() for cell in next(reader)]
        if names.count("prompt") != 1:
            raise UsageError(
                f"Line {start} of {name} must name the columns, and prompt once. {_SHAPE}"
            )
        for cells in reader:
            number = start + reader.line_num - 1
            if any(cell.strip() for cell in cells[len(names) :]):
                raise UsageError(
                    f"Line {number} of {name} has more cells than columns. Quote them."
                )
            if any(cell.strip() for cell in cells):
                yield number, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise UsageError(f"Line {start + reader.line_num - 1} of {name}: {error}.") from None


def _example(row: dict[str, Any]) -> Example:
    given = {key: value for key, value in row.items() if str(value).strip() and value is not None}
    if not isinstance(given.get("prompt"), str):
        raise ValueError("it has no prompt")
    question = Question(given["prompt"].replace("\r\n", "\n"), _history(given.get("history", [])))
    gain = None
    if "weak" in given or "strong" in given:
        gain = _score(given, "strong") - _score(given, "weak")
    labels = {_is_smart(key, given[key]) for key in ("tier", "level") if key in given}
    if len(labels) > 1:
        raise ValueError("its tier and its level disagree")
    if not labels and gain is None:
        raise ValueError("it has no label")
    return Example(question, labels.pop() if labels else (gain or 0) > 0, gain)


def _history(value: Any) -> tuple[str, ...]:
    try:
        listed = msgspec.json.decode(value) if isinstance(value, str) else value
        return msgspec.convert(listed, tuple[str, ...])
    except (ValueError, RecursionError):
        raise ValueError("its history is not a JSON list of texts") from None


def _is_smart(key: str, value: Any) -> bool:
    if (word := str(value).strip().lower()) not in _SMART:
        raise ValueError(f"its {key} is not one of {', '.join(TIERS if key == 'tier' else LEVELS)}")
    return _SMART[word]


def _score(given: dict[str, Any], key: str) -> float:
    written = str(given.get(key)).strip().lower()
    try:
        score = float(_TRUTH.get(written, written).replace(",", "."))
    except ValueError:
        score = math.nan
    if not abs(score) < 1e12:
        raise ValueError(f"its {key} is not a number")
    return score
