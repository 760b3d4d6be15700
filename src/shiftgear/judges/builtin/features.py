"""Turn one message into the features that the model weighs. Training uses the same code."""

from itertools import combinations, pairwise
from typing import NamedTuple

from .layout import split_prompt
from .words import Lexicon, find_concepts, is_ideograph, stem, tokenize

_REQUEST_TOKENS = 240
_BACKGROUND_TOKENS = 200
_PASTED_CHARS = 1200
_PAIRED_CONCEPTS = 10

BIAS = "s bias"


class Group(NamedTuple):
    """Features that share one value. A name is a kind letter, a space and the detail."""

    value: float
    names: list[str]


class Features(NamedTuple):
    groups: list[Group]
    tokens: list[str]
    """The request's tokens."""
    stems: list[str]
    concepts: list[tuple[str, int, int]]
    """The request's concepts, each with its span of tokens."""
    length: float
    """How much the user wrote, in rough English words, without pasted material."""


def extract(message: str, lexicon: Lexicon) -> Features:
    request, background, pasted = split_prompt(message)
    tokens = _ends(tokenize(request), _REQUEST_TOKENS)
    stems = list(map(stem, tokens))
    concepts = find_concepts(stems, lexicon)
    sequence = [concept for concept, _, _ in concepts]
    distinct = list(dict.fromkeys(sequence))
    length = _word_count(tokens)
    groups = [
        Group(1.0, [BIAS]),
        _group(1.0, _wording(stems)),
        _group(0.5, [f"p {token[:4]}" for token in stems if len(token) > 3]),
        _group(1.0, [f"c {concept}" for concept in distinct], damping=0.25),
        _group(0.5, [f"x {a} {b}" for a, b in combinations(sorted(distinct[:_PAIRED_CONCEPTS]), 2)]),
        Group(0.25, _opening(stems, sequence) + _shape(length, background, pasted)),
    ]
    if background:
        details = list(map(stem, _ends(tokenize(background), _BACKGROUND_TOKENS)))
        length += _word_count(details) / 2
        groups.append(_group(0.4, [f"w {each}" for each in details]))
        groups.append(_group(0.4, _concept_names("c", details, lexicon), damping=0.25))
    if pasted:
        material = list(map(stem, tokenize(pasted[:_PASTED_CHARS])))
        groups.append(_group(0.3, [f"m {each}" for each in material]))
        groups.append(_group(0.3, _concept_names("k", material, lexicon)))
    return Features([group for group in groups if group.names], tokens, stems, concepts, length)


def _ends(tokens: list[str], limit: int) -> list[str]:
    return tokens if len(tokens) <= limit else tokens[: limit // 2] + tokens[-limit // 2 :]


def _word_count(tokens: list[str]) -> float:
    return sum(0.6 if is_ideograph(token) else 1.0 for token in tokens if token.isalpha())


def _group(weight: float, names: list[str], damping: float = 0.5) -> Group:
    """Share a weight among features, so that a long text does not shout down a short one."""
    distinct = list(dict.fromkeys(names))
    return Group(weight / (len(distinct) + 2) ** damping, distinct)


def _wording(stems: list[str]) -> list[str]:
    return [f"w {each}" for each in stems] + [f"b {a} {b}" for a, b in pairwise(stems)]


def _concept_names(kind: str, stems: list[str], lexicon: Lexicon) -> list[str]:
    return [f"{kind} {concept}" for concept, _, _ in find_concepts(stems, lexicon)]


def _opening(stems: list[str], concepts: list[str]) -> list[str]:
    names = [f"f {' '.join(stems[:count])}" for count in (1, 2) if len(stems) >= count]
    if concepts:
        names += [f"o {concepts[0]}", f"z {concepts[-1]}"]
    return names


def _shape(length: float, background: str, pasted: str) -> list[str]:
    names = [f"l {int(length).bit_length()}"]
    if background:
        names.append("s background")
    if pasted:
        names.append("s pasted")
    return names
