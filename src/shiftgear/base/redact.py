"""Removing secrets from text before it is logged or sent to a remote judge.

Every pattern starts at a boundary and never rescans what it passed, so time is linear.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache

MASK = "<redacted>"

_NAME_ENDING = (
    r"(?:pass(?:word|wd|phrase|code)|(?<![a-z])pass|(?-i:(?<=[a-z])Pass)"
    r"|pwd|secrets?|token|credentials?|app[ _-]?id"
    r"|(?:api|access|private|secret|signing|encryption|license|master|account|auth|app)[ _-]?keys?"
    r"|[_-]key|[_-]auth|signature|密码|密碼|口令|密钥|密鑰|秘钥|令牌|授权码)"
)
# A quote left open runs to the end of its line, and a triple one to the end of the text.
_VALUE = (
    r"""(?:"{3}(?s:.*?)(?:"{3}|\Z)|\\"(?:[^\\\n]|\\[^"\n])*+(?:\\")?"""
    r"""|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|`[^`\n]*+`?"""
    r"""|[“‘「][^”’」\n]*+[”’」]?|[^\s，。；]++)"""
)
_CODE = (
    r"(?i)\$[{(a-z_]|\{|f?[\"']{2}(?![\"'])|[a-z_][\w.]{0,80}+[(\[]"
    r"|(?:none|null|nil|true|false|str|string|int|bool|bytes|await|new|token|key|password|secret"
    r"|[a-z]{0,40}+[._][a-z_.]{0,80}+)(?:[,;:)\]]|\Z)"
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_HEX = r"[0-9A-Fa-f]{1,4}"

_PEM_GAP = r"""(?:\\++[rn]|[\s"',+>#*-](?!----))*+"""  # also in a string, a diff or a comment
# A whole block, else the lines of a cut one. A header that is only mentioned hides nothing.
_PEM = (
    r"-----BEGIN [A-Z0-9 ]{1,40}-----(?:"
    r"(?=[\s\\\w])(?s:(?!-----BEGIN ).)*?-----END [A-Z0-9 ]{1,40}-----"
    rf"|(?:{_PEM_GAP}(?:(?:Proc-Type|DEK-Info|Version): [\w,. -]++|[A-Za-z0-9+/=]{{16,}}+"
    r"|(?<=\n)[A-Za-z0-9+/=]++(?=\r?\n|\Z)))++)"
)
_PEM_LINE = r"(?m)^[ \t+>-]{0,8}+(?![0-9a-f]{64}\r?$)[A-Za-z0-9+/]{64,76}={0,2}(?=\r?$)"
_URL_LOGIN = (
    r"(?<=://)(?:[^\s/:@]*+:(?!\d++[/?#])(?:(?!://)\S){1,256}|(?!git@)[^\s/:@]++)(?=@[\w\[])"
)
_URL_KEY = r"(?i)([?&](?:key|sig)=)[^\s&#\"']++"
_CURL_LOGIN = r"""((?<!\S)(?:-u|--user)[ =]["']?)[^\s:"']++:(?!\d++\s)[^\s"']++"""
_HEADER = (
    r"""(?i)((?:authorization|cookie)["']?[ \t]*+[:=][ \t]*+["']?+"""
    r"""(?:(?:bearer|basic|token) )?+)(?:="(?![\s,}])[^"\r\n]*+"|[^\r\n"'])++"""
)
_BEARER = r"(?i)(bearer[ \t]++)(?![a-z]{1,15}(?![\w.~+/=-]))[A-Za-z0-9._~+/=-]{8,}+"
_VENDOR_KEY = (
    r"(?<![A-Za-z0-9_-])(?:(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|gsk_"
    r"|xox[a-z]-|xai-|pypi-Ag|whsec_|AIza|ya29\.)[A-Za-z0-9_-]{16,}+"
    r"|(?:hf|npm)_[A-Za-z0-9]{24,}+|A[KS]IA[0-9A-Z]{16,}+"
    r"|eyJ[A-Za-z0-9_-]{8,}+(?:\.[A-Za-z0-9_-]*+){2,4})"
)
_NAMED_VALUE = (
    rf"""(?i)((?:{_NAME_ENDING}(?:[_-][a-z0-9]{{1,20}}+){{0,3}}+\\?["'`]?\]?\*{{0,2}}+[ \t]*+"""
    r"(?::[ \t]*+str(?:ing)?[ \t]*+=|:=|=>|[:：=](?![=:])(?:\*\*(?= )|\s++(?=\"))?)"
    r"|--[a-z-]{0,20}(?:password|passphrase|token|secret|api-key)(?=[ \t]++[^\s-])"
    r"""|(?:password|passphrase|secret|token|key)(?: is| was)(?= ["'`“]| [^\s\d]{0,40}\d)"""
    r"|(?:password|passphrase|secret|token|key)(?: is| was):"
    rf"""|\(["']\w{{0,40}}?{_NAME_ENDING}["'],(?= ?["'])"""
    rf"|(?-i:ENV) \w{{0,40}}?{_NAME_ENDING}(?= )"
    r"""|password(?= ["'])|identified by(?= ["'])"""
    r"|(?:密码|密碼|口令|密钥|授权码)[是为為](?=\s?[!-~“「]))"
    rf"[ \t]*+)(?!{MASK}(?!\S)){_VALUE}"
)
_NAMED_ELEMENT = rf"(?i)(<[\w:-]{{0,40}}?{_NAME_ENDING}>)[^<]++(?=</)"

# (lower-case words of which one must occur, pattern, replacement). The words spare most prompts
# the cost of compiling most patterns.
_Rule = tuple[str, str, str | Callable[[re.Match[str]], str]]
_AFTER_NAME = rf"\1{MASK}"
_SHAPES: tuple[_Rule, ...] = (
    ("-----begin", _PEM, MASK),
    ("://", _URL_LOGIN, MASK),
    (
        "sk- k_ gh github_ glpat xox hf_ xai- npm_ pypi- whsec akia asia aiza ya29 eyj",
        _VENDOR_KEY,
        MASK,
    ),
)
_SECRETS: tuple[_Rule, ...] = (
    *_SHAPES,
    ("", _PEM_LINE, MASK),
    ("authorization cookie", _HEADER, _AFTER_NAME),
    ("bearer", _BEARER, _AFTER_NAME),
    ("key= sig=", _URL_KEY, _AFTER_NAME),
    (
        "pass pwd secret token credential key auth app signature identified 密 令 秘 授权",
        _NAMED_VALUE,
        _AFTER_NAME,
    ),
    ("</", _NAMED_ELEMENT, _AFTER_NAME),
    ("-u", _CURL_LOGIN, _AFTER_NAME),
)
_ADDRESSES: tuple[_Rule, ...] = (
    (".", rf"(?a)(?<![\w.])(?:{_OCTET}\.){{3}}{_OCTET}(?::\d{{1,5}})?(?!\w|\.\d)", "<ip>"),
    (
        ":",
        rf"(?a)(?<![\w:])(?:(?:{_HEX}:){{7}}{_HEX}"
        rf"|(?=[0-9A-Fa-f]{{4}}:)(?:{_HEX}:){{1,6}}(?::{_HEX}){{1,6}})(?![\w:])",
        "<ip>",
    ),
)
_FRAGMENT = 8  # this many characters of a secret in a row count as the secret
_MARGIN = 64 * 1024  # longer than any secret, so an excerpt's edges never cut one unseen


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def _apply(rules: tuple[_Rule, ...], text: str) -> str:
    lowered = text.lower()
    for words, pattern, replacement in rules:
        if not words or any(word in lowered for word in words.split()):
            text = _compiled(pattern).sub(replacement, text)
    return text


def redact_known_shapes(text: str, known: Iterable[str] = ()) -> str:
    """Mask only what cannot be anything but a secret, which leaves ordinary sentences whole."""
    return _apply(_SHAPES, _without(known, text))


def redact_secrets(text: str, known: Iterable[str] = ()) -> str:
    """Mask whatever looks like a secret, and each of the `known` secrets whatever its looks."""
    return _apply(_SECRETS, _without(known, text))


def redact_sparing_code(text: str, known: Iterable[str] = ()) -> str:
    """Like `redact_secrets`, but `token = read_token()` stays, for text that may yet be run."""

    def mask_if_literal(match: re.Match[str]) -> str:
        return match[0] if re.match(_CODE, match[0][len(match[1]) :]) else match[1] + MASK

    rules = tuple(
        (words, pattern, mask_if_literal if pattern in (_NAMED_VALUE, _HEADER) else replacement)
        for words, pattern, replacement in _SECRETS
    )
    return _apply(rules, _without(known, text))


def _without(known: Iterable[str], text: str) -> str:
    for secret in known:
        if len(secret) >= _FRAGMENT:
            text = text.replace(secret, MASK)
    return text


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Mask secrets and IP addresses."""
    return _apply(_ADDRESSES, redact_secrets(text, known))


def redacted_excerpt(text: str, limit: int, known: Iterable[str] = ()) -> str:
    """The start and the end of `text`, redacted before it is cut to about `limit` characters."""
    window = limit + _MARGIN
    if len(text) > 2 * window:
        head = text[:window].rpartition(" ")[0] or text[:limit]
        tail = text[-window:].partition(" ")[2]
        text = f"{head}\n{tail}"
    text = redact(text, known)
    if len(text) <= limit:
        return text
    return f"{text[: limit - limit // 4]}\n[…]\n{text[-(limit // 4) :]}"


def scrub_echo(message: str, secret: str | None) -> str:
    """Mask a secret that a provider repeats, be it whole, shortened, starred or URL-encoded."""
    if not secret:
        return redact_secrets(message)
    pieces = {secret[at : at + _FRAGMENT] for at in range(len(secret) - _FRAGMENT + 1)}

    def mask_if_echo(match: re.Match[str]) -> str:
        word = match[0]
        echoes = (
            "***" in word
            or secret[:4] + "..." in word
            or any(word[at : at + _FRAGMENT] in pieces for at in range(len(word)))
        )
        return MASK if echoes else word

    whole = re.escape(secret) if pieces else rf"(?<!\w){re.escape(secret)}(?!\w)"
    message = re.sub(r"""[^\s"'`,;:()<>]+""", mask_if_echo, re.sub(whole, MASK, message))
    return redact_secrets(message)
