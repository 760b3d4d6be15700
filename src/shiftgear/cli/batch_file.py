"""Reading a batch: JSON Lines of prompts, or plain lines."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

import msgspec
from msgspec import Struct

from shiftgear.base.errors import UsageError
from shiftgear.base.text import byte_lines, decode_text
from shiftgear.judges.verdict import Question

_OPENS_AN_OBJECT = re.compile(
    r"""\[?\s*\{\s*(?:["'}]|(?:id|prompt|history)\s*:|$)""", re.IGNORECASE
)


class Row(Struct, frozen=True):
    line: int
    id: str | int | float  # its position, from 1, unless the row has its own
    question: Question
    end: int  # bytes read so far


@contextmanager
def open_batch(name: str) -> Iterator[IO[bytes]]:
    if name == "-":
        yield sys.stdin.buffer
        return
    try:
        file = open(name, "rb")  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"Cannot read the batch {name}: {error.strerror}.") from None
    with file:
        yield file


def size_of(file: IO[bytes]) -> int | None:
    with suppress(OSError):
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode):
            return status.st_size
    return None


def read_rows(file: IO[bytes], name: str) -> Iterator[Row]:
    """Rows one at a time. If the first is JSON, all must be, so a broken one is never a prompt."""
    name = "stdin" if name == "-" else name
    all_json: bool | None = None
    end = position = 0
    for number, raw in enumerate(byte_lines(file), start=1):
        end += len(raw)
        where = f"{name}, line {number},"
        text = decode_text(raw, where).strip()
        if not text:
            continue
        position += 1
        is_json = bool(_OPENS_AN_OBJECT.match(text))
        all_json = is_json if all_json is None else all_json
        if is_json or all_json:
            row_id, question = _from_json(text, where)
            yield Row(number, position if row_id is None else row_id, question, end)
        else:
            yield Row(number, position, Question(text), end)


def _from_json(text: str, where: str) -> tuple[Any, Question]:
    example = 'Write one object a line, like {"id": 1, "prompt": "…"}.'
    try:
        written = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{where} is not valid JSON ({error}). {example}") from None
    if not isinstance(written, dict):
        raise UsageError(f"{where} is not a JSON object. {example}")
    fields = {key.strip().lower(): value for key, value in written.items()}
    if len(fields) < len(written):
        raise UsageError(f"{where} has a key twice, in different letter case. Remove one.")
    prompt, history = fields.get("prompt"), fields.get("history") or []
    if not isinstance(prompt, str) or not prompt.strip():
        raise UsageError(f'{where} has no text under "prompt". {example}')
    if not isinstance(history, list) or not all(isinstance(each, str) for each in history):
        raise UsageError(f'{where} has a "history" that is not a list of strings. Make it one.')
    if isinstance(fields.get("id"), dict | list | bool):
        raise UsageError(f'{where} has an "id" that is not a string or a number. Make it one.')
    return fields.get("id"), Question(prompt, tuple(history))
