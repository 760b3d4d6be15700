"""Getting a prompt from the arguments and stdin, without hanging or swallowing a loop's input."""

import os
import stat
import sys
import time
from collections.abc import Sequence

from shiftgear.base.errors import UsageError
from shiftgear.base.text import MAX_INPUT_BYTES, counted, decode_text
from shiftgear.cli import terminal

_SAY_AFTER_S = 2
_GIVE_UP_S = 30
_PROMPT_HINT = (
    "Give the prompt as an argument (with -n, for ask) to leave stdin alone, "
    "or add - to wait without limit."
)


def read_prompt(
    words: Sequence[str] | None, *, append_stdin: bool, never_stdin: bool = False
) -> str:
    """The words, then stdin: if `-` is among them, if there are none, or if it is appended."""
    words = words or []
    typed = argument_text(" ".join(word for word in words if word != "-"), "The prompt")
    piped = ""
    if "-" in words:
        piped = read_stdin(give_up=False)
    elif (
        not never_stdin
        and _stdin_is_input()
        and (not words or (append_stdin and not _partly_read()))
    ):
        piped = read_stdin(give_up=True)
    if typed.strip() and piped.strip():
        size = f"{counted(len(piped.splitlines()), 'line')}, {counted(len(piped), 'character')}"
        terminal.aside(f"added {size} from stdin")
    prompt = "\n\n".join(part for part in (typed, piped) if part.strip())
    if not prompt:
        raise UsageError("The prompt is empty. Give it as an argument, or pipe it in.")
    return prompt


def argument_text(argument: str, name: str) -> str:
    return decode_text(os.fsencode(argument), name)


def label(argument: str | None, flag: str) -> str | None:
    """A name that the user chooses, such as a session's. An empty one is an unset variable."""
    if argument is not None and not argument.strip():
        raise UsageError(f"{flag} is empty. Give it a name, or leave it out.")
    return argument and argument_text(argument, flag)


def _stdin_is_input() -> bool:
    return not sys.stdin.isatty()


def _partly_read() -> bool:
    """True of the file in `while read …; done < list`, whose other lines are not ours."""
    try:
        descriptor = sys.stdin.fileno()
        return (
            stat.S_ISREG(os.fstat(descriptor).st_mode) and os.lseek(descriptor, 0, os.SEEK_CUR) > 0
        )
    except OSError:
        return False


def read_stdin(*, give_up: bool, hint: str = _PROMPT_HINT) -> str:
    """Reads in a thread, since not every platform can poll a pipe."""
    import threading

    # Unbuffered: a thread left waiting in a buffered stream would abort the interpreter's exit.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    data, errors = bytearray(), list[OSError]()

    def read_all() -> None:
        try:
            while len(data) <= MAX_INPUT_BYTES and (chunk := stream.read(1 << 16)) != b"":
                if chunk is None:  # non-blocking, and nothing there yet
                    time.sleep(0.01)
                else:
                    data.extend(chunk)
        except OSError as error:
            errors.append(error)

    reader = threading.Thread(target=read_all, daemon=True)
    reader.start()
    reader.join(_SAY_AFTER_S)
    if give_up and reader.is_alive():
        terminal.note("Waiting for input on stdin.")
        reader.join(_GIVE_UP_S - _SAY_AFTER_S)
        # Once anything has come, the pipe is meant for us, however slow its writer.
        if reader.is_alive() and not data:
            raise UsageError(f"Nothing arrived on stdin for {_GIVE_UP_S} seconds. {hint}")
    reader.join()
    if errors and (data or not give_up):  # nohup leaves a stdin that cannot be read at all
        raise UsageError(f"Cannot read stdin: {errors[0].strerror}.")
    return decode_text(bytes(data), "The input on stdin")
