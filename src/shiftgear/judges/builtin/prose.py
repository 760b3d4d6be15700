"""Separate a prompt's prose from its code, logs, diffs and tables."""

import re
from typing import NamedTuple

# A request sits at one end of a long prompt, so only the ends are read.
_HEAD_CHARS = 3000
_TAIL_CHARS = 1500
_FENCE = "```"
_TRIPLE_QUOTE = '"""'

# fmt: off
_MACHINE_OPENINGS = (
    ">", "$ ", "|", "{", "}", "<", "[", "+", "//", "/*", "#include", "#!", "--", "==", "@@",
    "diff --git", 'File "', "Traceback", "Caused by:", "npm ERR", "error:", "error[",
    "warning:", "panic:", "fatal:", "note:", "help:", "ERROR", "WARN", "INFO", "DEBUG", "FAIL",
    "SELECT ", "FROM ", "WHERE ", "CREATE ", "def ", "func ", "fn ", "const ", _FENCE,
)
# fmt: on
_MACHINE_LINE = re.compile(
    r"\d+[-:/]\d+[-:/]\d|-[^ ]|-  |[\w.]+(?:Error|Exception):|[a-z_]+:$"
    r"|(?:from \S+ )?import [\w.]+(?:$|,| as )|class \w+[:(]|[\w.]+ = |index \w+\.\."
)
_CODE_MARKS = b'{}[]()<>=;|\\_/:*&$"\t0123456789'
_LIST_MARKS = ("- ", "* ", "1. ", "2. ", "3. ")
_SENTENCE_ENDS = ("?", "\uff1f", "。")
COLONS = (":", "\uff1a")


class Separated(NamedTuple):
    paragraphs: list[str]
    machine_lines: list[str]
    opens_with_prose: bool
    closes_with_prose: bool


def separate(prompt: str) -> Separated:
    text = _both_ends(prompt).strip()
    if "\n" not in text:
        return Separated([text] if text else [], [], True, True)
    paragraphs: list[list[str]] = [[]]
    machine_lines: list[str] = []
    fenced = in_diff = closes_with_prose = False
    lines = text.replace(_TRIPLE_QUOTE, _FENCE).splitlines()
    for number, line in enumerate(lines):
        if number == len(lines) - 1 and _FENCE not in line and not lines[number - 1].strip():
            fenced = False  # A fence that never closes must not swallow a closing request.
        in_diff = line.startswith("@@") or (in_diff and line.startswith((" ", "+", "-")))
        if not line or line.isspace():
            paragraphs.append([])
        elif not in_diff and line.count(_FENCE) % 2:
            before, _, after = line.partition(_FENCE)
            paragraphs[-1].append("" if fenced else before)
            paragraphs.append([after if fenced else ""])
            closes_with_prose = fenced and bool(after.strip("` "))
            fenced = not fenced
        elif (
            fenced
            or in_diff
            or _is_comment(lines, number, bool(machine_lines))
            or _is_machine_text(line, opens_prompt=number == 0)
        ):
            machine_lines.append(line)
            paragraphs.append([])
            closes_with_prose = False
        else:
            paragraphs[-1].append(line)
            closes_with_prose = True
            if line.rstrip().endswith(COLONS):
                paragraphs.append([])
    joined = ("\n".join(each).strip("` \n") for each in paragraphs if each)
    prose = [paragraph for paragraph in joined if paragraph]
    return Separated(prose, machine_lines, any(paragraphs[0]), closes_with_prose)


def _both_ends(prompt: str) -> str:
    if len(prompt) <= _HEAD_CHARS + _TAIL_CHARS:
        return prompt
    head, tail = prompt[:_HEAD_CHARS], prompt[-_TAIL_CHARS:]
    # The cut leaves half a line on each side, which could pass for prose.
    head = head.rpartition("\n")[0] or head
    rest = tail.partition("\n")[2]
    tail = rest if rest.strip() else tail
    cut = len(head), len(prompt) - len(tail)
    crosses_fence = (prompt.count(_FENCE, *cut) + prompt.count(_TRIPLE_QUOTE, *cut)) % 2
    return f"{head}\n{_FENCE if crosses_fence else ''}\n{tail}"


def _is_comment(lines: list[str], number: int, after_code: bool) -> bool:
    """A lone "#" line before any code is a Markdown heading."""
    following = lines[number + 1 : number + 2]
    in_block = bool(following) and following[0].startswith("#")
    return lines[number][:2] in ("#", "# ") and (after_code or in_block)


def _is_machine_text(line: str, *, opens_prompt: bool) -> bool:
    bare = line.strip()
    if line.startswith(("  ", "\t")) and not bare.startswith(_LIST_MARKS):
        return True
    if bare.startswith(_MACHINE_OPENINGS) or _MACHINE_LINE.match(bare):
        return True
    if bare.endswith(_SENTENCE_ENDS):
        return False
    if bare.endswith((";", "{", "}", "(")) or bare.count("  ") > 1:
        return True
    encoded = bare.encode(errors="replace")
    marks = len(encoded) - len(encoded.translate(None, _CODE_MARKS))
    return marks > 1 and marks > len(encoded) * (0.2 if opens_prompt else 0.12)
