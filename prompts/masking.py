"""Reduces a log event to what a model needs: the words of its message and its exception's type.

Redaction removes what looks secret. Masking is stricter, and removes every value whatever its key is
called. A value stays only if it is a term that the categorizing rules know, such as `ECONNREFUSED`.
"""

import re

from rules.logs.classify.phrases import phrases_in, without_frames
from rules.logs.classify.signatures import SIGNATURES
from rules.text.redaction import MASK
from rules.text.redaction.randomness import looks_random

_MASK = "<*>"
_HOLE = "\0"
"""Stands for the mask until the end, since the mask's own characters would be read as syntax."""
_MAX_CHARACTERS = 4000
_MAX_DEPTH = 4

_TERMS = frozenset().union(*(phrases for one in SIGNATURES for phrases in (*one.needs, one.unless)))
_SAFE_VALUE = re.compile(
    r"[\w.:$]*[a-z](?:Error|Exception)|[A-Z]{2,}(?:_[A-Z]{2,})+|EOF|null|nil|None|true|false"
    r"|(?i:emerg|alert|crit|warn|warning|notice|info|debug)"
)
"""An exception's type, a variable's name, a literal or a log level."""
_DURATION = re.compile(r"\d{1,5}(?:\.\d{1,3})?m?s")
_STATUS_KEY = re.compile(r"(?i)(?:status|code|errno|error|errors|timeout)\W*$")
_WORD = re.compile(r"[^\W\d_]+(?:['\N{RIGHT SINGLE QUOTATION MARK}][a-z]{1,2})?")

_KEY = r"[A-Za-z_][\w.-]*+"
_QUOTED = (
    r"""(?<!\w)[bu]?(?P<quote>\\*+["'`])(?P<quoted>(?:(?!(?P=quote)(?!\w))(?:\\.|.))*+)(?:(?P=quote)|$)"""
)
_BARE = r"""(?![bu]?\\*+["'`]|[(\[{]|\w+[({])(?:(?![,;&]\w+[=:]|[,;:)\]}]*+(?:\s|$)).)++"""
_SIGN = rf"""=>?| => ?| = |(?<=["']):(?! )|(?<![\w-])(?:--{_KEY} (?!-)|-[A-Za-z] ?)"""
"""What stands before the value of a pair or a command's option."""
_END_OF_FIELD = rf"""[,;][\s"']|[,;)\]}}]*+$|[)\]}}]|\s+(?![a-z]+ed:|error:){_KEY}[=:]"""
_PARTS = re.compile(
    "|".join(
        [
            rf"""(?P<key>\\*+["']{_KEY}\\*+["'](?= ?(?::|=>)))""",
            _QUOTED,
            r"""(?P<url>(?:\b[a-z][a-z\d+]{1,20}://|(?<![\w<])(?=/\w))[^\s"'`]*[^\s"'`.,:;)\]}])""",
            r"(?P<tag><[A-Za-z][^<>]{0,200}>)(?P<element>[^<>]++)(?=</)",
            rf"(?P<sign>{_SIGN})(?P<right>{_BARE})",
            rf"(?P<colon>: )(?P<field>[^\s\"'`(\[{{]*?[^\s\"'`(\[{{:,;])(?={_END_OF_FIELD})",
            r"(?P<open>[(\[])(?P<items>[^()\[\]{}]*+)(?P<close>[)\]])",
            rf"(?P<label>{_KEY})(?==)",
            r"""(?P<token>(?:[^\s"'`=()\[\]{}<>,;]|(?<=\w)'(?=\w))*(?:[^\s"'`=()\[\]{}<>,;:.]))""",
        ]
    ),
    re.MULTILINE,
)


def mask_for_model(text: str) -> str:
    """Return a redacted event without its stack frames, and with `<*>` in place of each value."""
    text, half = without_frames(text), _MAX_CHARACTERS // 2
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[:half]}\n{text[-half:]}"
    masked = _mask_message(text.replace(MASK, _HOLE), 0)
    return masked.replace(_HOLE, _MASK)


def _mask_message(text: str, depth: int) -> str:
    return _PARTS.sub(lambda part: _mask_part(part, depth + 1), text)


def _mask_part(part: re.Match[str], depth: int) -> str:
    if part["key"] or part["label"]:
        return re.sub(_KEY, lambda name: _mask_token(name[0]), part[0])
    if part["quote"]:
        quote = part["quote"][-1]
        return quote + _mask_value(part["quoted"], depth) + quote
    if part["url"]:
        return _mask_url(part["url"])
    if part["open"]:
        items = part["items"].split(",")
        is_text = any(mark in part["items"] for mark in "\"'=")
        inside = (
            _mask_message(part["items"], depth)
            if is_text
            else ",".join(_mask_value(one, depth) for one in items)
        )
        return part["open"] + inside + part["close"]
    if part["token"]:
        return _mask_token(part["token"])
    lead = _mask_message(part["tag"], depth) if part["tag"] else part["sign"] or part["colon"]
    value = part["element"] or part["right"] or part["field"]
    is_status = re.fullmatch(r"\d{1,3}", value) and _STATUS_KEY.search(part.string[: part.start()][-20:])
    return lead + (value if is_status else _mask_value(value, depth))


def _mask_value(value: str, depth: int) -> str:
    """Keeps a known term, and the words of a nested message, which is text with a known term in it."""
    bare = value.strip()
    if not bare or _is_term(bare) or _DURATION.fullmatch(bare):
        return value
    if _SAFE_VALUE.fullmatch(bare) and not looks_random(bare):
        return value
    if depth <= _MAX_DEPTH and phrases_in(bare) & _TERMS:
        return _mask_message(value, depth) if re.search(r"[\s\"']|://", bare) else _only_terms(value)
    return value.replace(bare, _HOLE)


def _mask_url(url: str) -> str:
    """Keeps the scheme, the host and the known terms of the path."""
    scheme, separator, rest = url.partition("://") if not url.startswith("/") else ("", "", url)
    host, slash, path = re.split(r"[?#]", rest)[0].partition("/")
    return scheme + separator + _mask_token(host.rpartition("@")[2]) + slash + _only_terms(path)


def _mask_token(token: str) -> str:
    """Keeps words, dotted names and small numbers."""
    if (
        re.fullmatch(r"[\d.]{1,3}|HTTP/[\d.]{1,3}|[iI]/[oO]|ORA-\d{5}", token)
        or _is_term(token)
        or _DURATION.fullmatch(token)
    ):
        return token
    if re.search(r"(?<!:):(?!:)", token):
        name, _, value = token.partition(":")
        return f"{_mask_token(name)}:{_only_terms(value)}"
    parts = re.split(r"::|[._/\\$-]", token.rstrip("!?"))
    return token if all(map(_is_word, parts)) else _only_terms(token)


def _only_terms(text: str) -> str:
    """Return the known terms in a name such as `redis-7f9c:6379`, with one mask for each run of the rest."""
    masked = re.sub(r"[^./:]+", lambda name: _term_or_parts(name[0]), text)
    return re.sub(f"{_HOLE}(?:[._/:-]*{_HOLE})+", _HOLE, masked)


def _term_or_parts(name: str) -> str:
    return (
        name
        if _is_term(name)
        else re.sub(r"[^_-]+", lambda part: part[0] if _is_term(part[0]) else _HOLE, name)
    )


def _is_word(text: str) -> bool:
    return not text or _is_term(text) or bool(_WORD.fullmatch(text) and not looks_random(text))


def _is_term(text: str) -> bool:
    return len(text) > 1 and re.sub(r"[_ .-]", "", text).lower() in _TERMS
