"""Tell what the user asks from what the user pasted."""

import re
from typing import NamedTuple

from .prose import COLONS, Separated, separate
from .words import Lexicon, concepts_in, tokenize

_LONGEST_LEAD = 120
_LONGEST_CLOSING = 300
_LONGEST_AFTERTHOUGHT = 40
_LONGEST_COURTESY = 24
_MANY_LINES = 20
_MANY_PARAGRAPHS = 6
_POINTERS = frozenset(("this", "these", "following", "below", "attached", "这", "這", "下"))
_COURTESIES = frozenset(("greeting", "thanks"))
# What follows "translate this:" is material, however demanding it sounds.
_TEXT_OPERATIONS = frozenset(("translate", "summarise", "spelling"))
_OPEN_ENDED_WORK = frozenset(("design", "plan", "tradeoff", "diagnose", "review", "proof", "why"))
_BUILDING = frozenset(("implement", "fix", "maths"))

_LEAD_END = re.compile(r": |:$|\uff1a|\n")
_QUOTATION = re.compile(
    r'"[^"\n]{9,600}"|“[^“”]{4,600}”|「[^「」]{4,600}」|`[^`\n]{9,600}`'
    r"|(?<!\w)'[^'\n]{9,200}'(?!\w)"
)


class Layout(NamedTuple):
    request: str
    """The prose that opens or closes the prompt."""
    background: str
    """Other prose, which may be details or a pasted document."""
    pasted: str
    """Code, logs, diffs, tables, quotations and text to be worked on."""


def split_prompt(prompt: str, lexicon: Lexicon) -> Layout:
    parts = separate(prompt)
    paragraphs, pasted = parts.paragraphs, parts.machine_lines
    if not paragraphs:
        return Layout("", "", "\n".join(pasted))
    lead_end = _LEAD_END.search(text := "\n".join(paragraphs), 0, _LONGEST_LEAD)
    if lead_end and parts.opens_with_prose and _works_on_text(text[: lead_end.start()], lexicon):
        return Layout(text[: lead_end.end()], "", "\n".join((text[lead_end.end() :], *pasted)))
    paragraphs = _without_courtesies(paragraphs, lexicon)
    first_line, _, rest = paragraphs[0].partition("\n")
    if rest and _points_at_material(first_line):
        paragraphs[:1] = first_line, rest
    asks = _request_positions(paragraphs, parts)
    request = "\n".join(paragraphs[position] for position in asks)
    background = "\n".join(each for at, each in enumerate(paragraphs) if at not in asks)
    if len(pasted) >= _MANY_LINES or _precedes_document(request, paragraphs, lexicon):
        # Prose amid this much material belongs to it: docstrings, a README, an article.
        pasted, background = [*pasted, background], ""
    unquoted = _QUOTATION.sub(' " ', request)
    if unquoted != request and unquoted.strip(' "'):
        return Layout(unquoted, background, "\n".join((*_QUOTATION.findall(request), *pasted)))
    return Layout(request, background, "\n".join(pasted))


def _works_on_text(lead: str, lexicon: Lexicon) -> bool:
    concepts = concepts_in(lead, lexicon)
    return not _TEXT_OPERATIONS.isdisjoint(concepts[:2]) and _OPEN_ENDED_WORK.isdisjoint(concepts)


def _precedes_document(request: str, paragraphs: list[str], lexicon: Lexicon) -> bool:
    if len(paragraphs) < _MANY_PARAGRAPHS or len(request) > _LONGEST_LEAD:
        return False
    # After "implement the following" comes the task itself.
    return _BUILDING.isdisjoint(concepts_in(request, lexicon))


def _without_courtesies(paragraphs: list[str], lexicon: Lexicon) -> list[str]:
    first, last = 0, len(paragraphs) - 1
    while first < last and _says_nothing(paragraphs[first], lexicon):
        first += 1
    while first < last and _says_nothing(paragraphs[last], lexicon):
        last -= 1
    return paragraphs[first : last + 1]


def _request_positions(paragraphs: list[str], parts: Separated) -> list[int]:
    first, last = 0, len(paragraphs) - 1
    if first == last:
        return [first]
    if parts.opens_with_prose != parts.closes_with_prose:
        return [first if parts.opens_with_prose else last]
    opening, closing = paragraphs[first], paragraphs[last]
    if closing.endswith(("?", "\uff1f")):
        return [first, last]
    if len(paragraphs) >= _MANY_PARAGRAPHS and len(opening) <= _LONGEST_AFTERTHOUGHT:
        # A few words and then a whole document, whose last line is seldom the user's.
        return [first, last] if len(closing) <= _LONGEST_AFTERTHOUGHT else [first]
    if parts.machine_lines:
        return [first, last]
    is_material = (
        (last == 1 and opening.endswith(COLONS))
        or len(closing) > max(_LONGEST_CLOSING, len(opening))
        or (len(closing) > _LONGEST_AFTERTHOUGHT and _points_at_material(opening))
    )
    return [first] if is_material else [first, last]


def _points_at_material(text: str) -> bool:
    """True of "who sent this?", and not of "this is odd"."""
    if len(text) > _LONGEST_LEAD or text[:5].lower() == "this ":
        return False
    return not _POINTERS.isdisjoint(tokenize(text.replace("一下", "")))


def _says_nothing(paragraph: str, lexicon: Lexicon) -> bool:
    """Whether this is a greeting, a sign-off or a heading."""
    if len(paragraph) > _LONGEST_COURTESY:
        return False
    concepts = concepts_in(paragraph, lexicon)
    is_label = paragraph.endswith((",", *COLONS)) and not concepts
    return paragraph.startswith("#") or is_label or (bool(concepts) and {*concepts} <= _COURTESIES)
