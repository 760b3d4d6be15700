"""Accepting text from users, and putting figures into words."""

import time
from collections.abc import Iterator
from typing import IO

from shiftgear.base.errors import UsageError

MAX_INPUT_BYTES = 32 * 1024 * 1024


def decode_text(data: bytes, source: str) -> str:
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(f"{source} is over the limit of 32 MB. Send a part of it.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        problem = f"byte {error.start + 1} is invalid"
    else:
        if "\0" not in text:
            return text
        problem = "it holds a NUL byte"
    raise UsageError(f"{source} is not UTF-8 text ({problem}). Convert it to UTF-8 first.")


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f}".removesuffix(".0") + "s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    largest = next(index for index, (count, _) in enumerate(parts) if count)
    return " ".join(f"{count}{unit}" for count, unit in parts[largest : largest + 2] if count)


def local_time(moment: float, now: float) -> str:
    """A time of day, with its date unless that is today."""
    then = time.localtime(moment)
    today = then[:3] == time.localtime(now)[:3]
    return time.strftime("%H:%M:%S" if today else "%Y-%m-%d %H:%M", then)


def iso_time(moment: float) -> str:
    whole, thousandths = divmod(round(moment * 1000), 1000)
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{thousandths:03d}Z", time.gmtime(whole))


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    size = abs(amount)
    places = 2 if size >= 1 or size == 0 else 4 if size >= 0.001 else 6
    return f"{'-' if amount < 0 else ''}${size:,.{places}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def byte_lines(file: IO[bytes]) -> Iterator[bytes]:
    """Ended by LF, CRLF or CR. One that is over the limit is for `decode_text` to refuse."""
    for line in iter(lambda: file.readline(MAX_INPUT_BYTES + 1), b""):
        yield from [line] if len(line) > MAX_INPUT_BYTES else line.splitlines(keepends=True)


def without_thinking(reply: str) -> str:
    text = reply.strip()
    return text.partition("</think>")[2].strip() if text.startswith("<think>") else text


def unfenced(reply: str) -> str:
    """A model's reply without the thinking before it and the one code fence around it."""
    text = without_thinking(reply)
    if len(text) >= 6 and text.startswith("```") and text.endswith("```"):
        text = text[7 if text[3:7].lower() == "json" else 3 : -3].strip()
    return text


def shortened(text: str, limit: int) -> str:
    """Without its middle, if it takes more than `limit` bytes."""
    data, gap = text.encode(errors="replace"), "\n[… cut …]\n"
    if len(data) <= limit:
        return text
    half = max(limit - len(gap.encode()), 2) // 2
    return data[:half].decode(errors="ignore") + gap + data[-half:].decode(errors="ignore")
