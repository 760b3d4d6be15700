"""Running a child in a process group of its own, which ends with it."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from shiftgear.base.threads import in_background

_GRACE_S = 5
_DRAIN_S = 2  # a process that left the group may still hold the pipe
_LONGEST_LINE = 64 * 2**20


class Finished(NamedTuple):
    status: int
    output: str  # the end of stdout and stderr, or with `on_line`, of stderr alone


async def run_process(
    command: Sequence[str],
    folder: Path,
    *,
    environment: Mapping[str, str] | None = None,
    stdin: str = "",
    keep: int = 16 * 1024,
    on_line: Callable[[bytes], None] | None = None,
) -> Finished:
    """Cancel it to stop it. `on_line` is called from another thread."""
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        child = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if on_line else subprocess.STDOUT,
            start_new_session=True,
        )
    tail = bytearray()
    readers = [in_background(lambda: _keep_tail(child.stderr or child.stdout, tail, keep))]
    if on_line:
        readers.append(in_background(lambda: _each_line(child.stdout, on_line)))
    try:
        await in_background(child.wait)
    finally:
        await _end_group(child)
    await asyncio.wait(readers, timeout=_DRAIN_S)
    return Finished(child.returncode, tail.decode(errors="replace"))


async def _end_group(child: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        return child.kill()
    give_up = time.monotonic() + _GRACE_S
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGTERM)
        try:
            while child.poll() is None and time.monotonic() < give_up:
                await asyncio.sleep(0.02)
        finally:
            os.killpg(child.pid, signal.SIGKILL)


def _keep_tail(stream: IO[bytes] | None, tail: bytearray, keep: int) -> None:
    assert stream
    with stream:
        while piece := os.read(stream.fileno(), 1 << 16):
            tail += piece
            del tail[:-keep]


def _each_line(stream: IO[bytes] | None, on_line: Callable[[bytes], None]) -> None:
    assert stream
    with stream:
        while line := stream.readline(_LONGEST_LINE):
            on_line(line)
