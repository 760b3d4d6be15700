"""Tell what the user asks from what the user pasted."""

import re
from typing import NamedTuple

# A request sits at one end of a long prompt, so only the ends are read.
_HEAD_CHARS = 3000
_TAIL_CHARS = 1500
_FENCE = "```"
_SHORT_PARAGRAPH = 240

_MACHINE_LINE = re.compile(
    r"\s*(?:[>$|{}<\[@+]|//|/\*|#include|#!|--|-[^ ]|-  |\d+[-:/]\d+[-:/]\d|diff --git|index \w+\.\."
    r"|at \S+ ?\(|File \"|Traceback|(?:def|class|func|fn|import|from|const|let|var|return) \S+"
    r"(?:$| import| from| =|.*[:{;]$)|[\w.]*(?:Error|Exception):|(?:error|warning|panic|fatal)[:\[]"
    r"|(?:ERROR|WARN|INFO|DEBUG|FAIL|PASS|SELECT|FROM|WHERE)|npm ERR)"
)
_LIST_ITEM = re.compile(r"\s*(?:[-*]|\d+[.)]) \w")
_QUOTATION = re.compile(r'"[^"\n]{12,600}"|“[^“”]{6,600}”|「[^「」]{4,600}」|`[^`\n]{24,600}`')
_CODE_MARKS = b"{}[]()<>=;|\\_/:*&$#\"\t0123456789"


class Layout(NamedTuple):
    request: str
    """The prose that opens or closes the prompt."""
    background: str
    """Other prose: details, or a pasted document."""
    pasted: str
    """Code, logs, diffs, tables and quotations."""


def split_prompt(prompt: str) -> Layout:
    text = _both_ends(prompt).strip()
    paragraphs, pasted = _separate_prose(text) if "\n" in text else ([text], [])
    if not paragraphs:
        return Layout("", "", "\n".join(pasted))
    asks = _request_positions(paragraphs)
    request = "\n".join(paragraphs[position] for position in asks)
    background = "\n".join(each for at, each in enumerate(paragraphs) if at not in asks)
    unquoted = _QUOTATION.sub(' " ', request)
    if unquoted != request and unquoted.strip(' "'):
        pasted += _QUOTATION.findall(request)
        request = unquoted
    return Layout(request, background, "\n".join(pasted))


def _both_ends(prompt: str) -> str:
    if len(prompt) <= _HEAD_CHARS + _TAIL_CHARS:
        return prompt
    head, tail = prompt[:_HEAD_CHARS], prompt[-_TAIL_CHARS:]
    # The cut leaves half a line on each side, which could pass for prose.
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2].strip() or tail
    crosses_fence = prompt.count(_FENCE, len(head), len(prompt) - len(tail)) % 2
    return f"{head}\n{_FENCE if crosses_fence else ''}\n{tail}"


def _separate_prose(text: str) -> tuple[list[str], list[str]]:
    """Return the paragraphs of prose, and the lines that are not prose."""
    paragraphs: list[list[str]] = [[]]
    pasted: list[str] = []
    fenced = in_diff = False
    for number, line in enumerate(text.splitlines()):
        if not fenced and not line.strip():
            paragraphs.append([])
            continue
        in_diff = line.startswith("@@") or (in_diff and line.startswith((" ", "+", "-")))
        if line.count(_FENCE) % 2:
            before, _, after = line.partition(_FENCE)
            paragraphs[-1].append("" if fenced else before)
            paragraphs.append([after if fenced else ""])
            fenced = not fenced
        elif fenced or in_diff or _is_machine_text(line, opens_prompt=number == 0):
            pasted.append(line)
            paragraphs.append([])
        else:
            paragraphs[-1].append(line)
            if line.rstrip().endswith((":", "\uff1a")):
                paragraphs.append([])
    joined = ("\n".join(lines).strip() for lines in paragraphs if lines)
    return [paragraph for paragraph in joined if paragraph], pasted


def _is_machine_text(line: str, *, opens_prompt: bool) -> bool:
    if _MACHINE_LINE.match(line):
        return True
    if line.startswith(("  ", "\t")) and not _LIST_ITEM.match(line):
        return True
    line = line.strip()
    if line.endswith(("?", "\uff1f", "。")):
        return False
    if line.endswith((";", "{", "}")) or "   " in line:
        return True
    encoded = line.encode(errors="replace")
    marks = len(encoded) - len(encoded.translate(None, _CODE_MARKS))
    return marks > 1 and marks > len(encoded) * (0.2 if opens_prompt else 0.12)


def _request_positions(paragraphs: list[str]) -> list[int]:
    last = len(paragraphs) - 1
    if last == 0:
        return [0]
    opening, closing = paragraphs[0], paragraphs[last]
    introduces_document = last == 1 and opening.endswith((":", "\uff1a"))
    asks = closing.endswith(("?", "\uff1f"))
    if len(closing) > max(_SHORT_PARAGRAPH, len(opening)) or (introduces_document and not asks):
        return [0]
    return [0, last]
