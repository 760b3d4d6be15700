"""Keeping comments beside what they describe, where tomlkit would part or drop them."""

import re
import tomllib
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

import tomlkit

_COMMENT = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|[^#"'])*(#.*)""")


def with_comments_in_place(before: str, after: str) -> str:
    """Keep each line of comment, and add nothing between one and the [header] below it."""
    old, new = before.rstrip("\n").split("\n"), after.rstrip("\n").split("\n")
    surviving = set(new)
    lines: list[str] = []
    for action, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        fresh = new[new_start:new_end]
        if action == "insert" and start < len(old) and _is_header(old[start]):
            _insert_above_heading(lines, fresh)
        else:
            gone = (line for line in old[start:end] if line not in surviving)
            lines += [*filter(_is_comment, gone), *fresh]
    return "\n".join(lines).lstrip("" if before else "\n") + "\n"


def _insert_above_heading(lines: list[str], fresh: list[str]) -> None:
    at = len(lines)
    while at and _is_comment(lines[at - 1]):
        at -= 1
    at = at or len(lines)  # the comment at the top of the file stays there
    while at and not lines[at - 1].strip():
        at -= 1
    block = "\n".join(fresh).strip("\n").split("\n")
    gap_above = [""] if at and _is_header(block[0]) else []
    gap_below = [] if at < len(lines) and not lines[at].strip() else [""]
    lines[at:at] = [*gap_above, *block, *gap_below]


def rewritten_list(written: str, items: Sequence[Any]) -> Any:
    """`items`, one a line, each with the comments that it has in the list as `written`."""
    described: list[tuple[Any, list[str], str]] = []
    above: list[str] = []
    for line in written.strip()[1:-1].split("\n"):
        comment = [found[1]] if (found := _COMMENT.match(line)) else []
        if values := _values_on(line):
            described.append((values[-1], above, "".join(f"  {each}" for each in comment)))
            above = []
        else:
            above += comment
    lines: list[str] = []
    for item in items:
        entry = next((each for each in described if each[0] == item), None)
        if entry:
            described.remove(entry)
        _, heading, beside = entry or (item, [], "")
        lines += [*heading, f"{item.as_string()},{beside}"]
    lines += [*(comment for _, heading, _ in described for comment in heading), *above]
    indent = found[1] if (found := re.search(r"\n([ \t]+)\S", written)) else "  "
    return tomlkit.array("[\n" + "".join(f"{indent}{line}\n" for line in lines) + "]")


def _values_on(line: str) -> list[Any]:
    try:
        return list(tomllib.loads(f"values = [{line}\n]")["values"])
    except tomllib.TOMLDecodeError:  # a part of an entry that spans lines
        return []


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _is_header(line: str) -> bool:
    return line.lstrip().startswith("[")
