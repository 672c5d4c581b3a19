"""Makes a message's template: ids, numbers, paths and addresses are masked, and words and codes stay."""

import re
from functools import lru_cache

from rules.logs.classify.severity import failure_count
from rules.logs.parse.stamps import MONTHS
from rules.text.patterns import lazy_compile
from rules.text.redaction import MASK

ANY = "<*>"
_MAX_CHARS = 600
"""Messages that agree this far are of one kind."""

_REASONS = "OK|Bad|Unauthorized|Forbidden|Not|Conflict|Too|Internal|Service|Gateway|Server|Client"
_CODE = lazy_compile(
    r"(?:(?i:status|code|http|returned|responded(?: with)?|response|answered|got)[\"']?[ :=(\[]{1,3}[\"']?"
    r"|HTTP/\d(?:\.\d)?\\?\"? |(?:GET|POST|PUT|PATCH|DELETE|HEAD) \S{1,200} (?:-> |- )?|^(?=\d{3} \|))"
    r"(\d{3})(?![\w%/-]|[.,:]\d| (?:ms|bytes|rows|items|results|records)\b)"
    rf"|(?<![\w.:-])(\d{{3}})(?= \(?(?:{_REASONS})\b)"
    r"|\b((?:ORA-|SQLSTATE[ =\[]|[Ee]rrno[ =]|[Ee]xit (?:code|status) )\d{1,5})\b"
    rf"|{failure_count('0')}",
    re.ASCII,
)
_MAY_HAVE_CODE = lazy_compile(r"(?<![\w.])(?:\d{3}|0)(?!\w)|ORA-|SQLSTATE|rrno|xit ")
_PIECE = lazy_compile(r"""[a-z]{2,12}://[^\s"'<>]*[^\s"'<>.,;:)\]]|[^\s=,;()\[\]{}<>"'|]+""")
_VALUE = lazy_compile(
    r"\d|@|^~?\.{0,2}/\w|\\\w|/.*/|^(?=.*[a-f])[a-f]{8,}$"
    r"|\.(?:com|net|org|edu|gov|io|local|internal|svc|lan|cloud|dev)(?:\.[a-z]{2})?$|\..+\.(?!is|to|id)[a-z]{2}$"
)
_NAME_WITH_DIGITS = lazy_compile(
    r"[A-Za-z][\w.$]*(?:Error|Exception)|[A-Za-z]{2,}\d_?[A-Za-z]{4,}|(?i:x\d{3}|oauth\d|ipv\d|utf-?\d|ec\d|s\d)"
)
_LABEL = lazy_compile(r"[A-Za-z_][A-Za-z_-]+:(?![/\\])")
_DATE = lazy_compile(
    rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:<\*> )?)?"
    rf"(?:{'|'.join(MONTHS)}) <\*>(?:,? <\*>)*(?: [A-Z]{{3,4}} <\*>)?"
)
_UNIT = lazy_compile(
    r"<\*> (?:[KMGT]i?B|[kK]B|B|bytes?|[mnuµ]?s|sec|min|(?:milli)?seconds?|minutes?|hours?)\b"
)
_RUN = lazy_compile(r"<?<\*>(?:[ ,;:|-]{0,3}(?:<?<\*>|\((?:<\*>)?\)))+|<<\*>")


def rough_template(message: str) -> str:
    """A cheap key that is equal only for messages with one template. It is unredacted: never show it."""
    message = message[:_MAX_CHARS]
    if not _MAY_HAVE_CODE.search(message):
        return _mask_words(message)
    parts, position = [], 0
    for code in _CODE.finditer(message):
        start, end = code.span(code.lastindex or 0)
        parts += [_mask_between(message[position:start]), message[start:end]]
        position = end
    return ("".join(parts) + _mask_between(message[position:])).strip()


def template_of(redacted: str) -> str:
    """The template of a message from which the secrets are gone."""
    template = rough_template(redacted.replace(MASK, "0"))
    return _RUN.sub(ANY, _UNIT.sub(ANY, _DATE.sub(ANY, template)))


def _mask_between(text: str) -> str:
    """Keeps a space at either end."""
    return _mask_words(f"|{text}|")[1:-1]


def _mask_words(text: str) -> str:
    return " ".join([word if word.isalpha() and len(word) < 8 else _mask_word(word) for word in text.split()])


@lru_cache(maxsize=8192)
def _mask_word(word: str) -> str:
    return ANY if word.isdigit() else _PIECE.sub(_mask_piece, word)


def _mask_piece(match: re.Match[str]) -> str:
    piece = match[0].rstrip(".:!?")
    if not _VALUE.search(piece) or _NAME_WITH_DIGITS.fullmatch(piece):
        return match[0]
    label = _LABEL.match(piece)
    return match[0].replace(piece, f"{label[0]}{ANY}" if label else ANY)
