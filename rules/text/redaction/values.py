"""Masks the value that directly follows a sensitive key: in pairs, tuples, options, XML and sentences."""

import re

from rules.text.patterns import lazy_compile
from rules.text.redaction.keys import Sensitivity, sensitivity
from rules.text.redaction.randomness import is_opaque
from rules.text.redaction.rule import MASK

QUOTE = r"""\\{0,7}["'`]"""
_GAP = r"(?:[ \t]|%20){0,16}"
_SIGN = r"""=>|:=|->|=(?![=~])|:(?![:/])|,<<(?=")|;s:\d{1,5}:"""
"""The last two are those of an Erlang tuple and of serialized PHP."""

_KEY = lazy_compile(r"[A-Za-z_][\w.-]*+", re.ASCII)
_LINK = lazy_compile(
    rf"(?P<pair>(?:{QUOTE})?[\])]?(?:{_GAP}(?:{_SIGN})(?:\+(?={QUOTE}))?|\t){_GAP}(?:[|>]-?\n +)?)"
    rf"|(?P<tuple>{QUOTE},\s{{0,16}}(?=[bu]?{QUOTE}(?!--|[\w.-]{{1,99}}{QUOTE} ?(?::|=>))))"
    r"|(?P<element>(?:\"?| [^<>]{0,300})>\s{0,40}(?:<!\[CDATA\[)?(?=[^<>]{1,4000}(?:\]\]>)?</))"
    r"|(?P<space>(?: (?:is|was|provided|used))?:? )"
)
"""What stands between a key and its value."""

_QUOTED = lazy_compile(rf"[bu]?(?P<quote>{QUOTE})(?P<value>(?:(?!(?P=quote))(?:\\.|[^\n]))*+)")
_SCHEME = lazy_compile(r"(?i:bearer|basic|token|apikey|negotiate|ntlm|splunk|bot|ssws) (?=\S{6})")
_NEXT_KEY = r"(?:[A-Z][a-z]{1,15} [A-Z]|[A-Za-z_])[\w.\[\]-]{0,30}(?:=(?![=\s]|$)|:)"
_END_OF_BARE = rf"""[&;,](?:{_NEXT_KEY}|\\?["'])|\\?["'][,:}}\]]|\\n|</"""
_BARE = lazy_compile(rf"(?:[+(]?\d[\d()-]*+(?: (?=\d{{2}}))?)*+(?:(?!{_END_OF_BARE})\S)*+")
"""Up to a space or the next pair, since a password may hold any punctuation. A number may hold spaces."""
_OPENER = lazy_compile(r"(?:[A-Za-z][\w.]{0,40})?[(\[{](\n?)")
_BRACKET = lazy_compile(r"""[(\[{]|[)\]}]|\n|"[^"\n]{0,200}"|'[^'\n]{0,200}'""")
_ELEMENT_TEXT = lazy_compile(r"(?:(?!\]\]>)[^<])*+")
_SHORT_VALUE = lazy_compile(rf"\[?(?:[bu]?{QUOTE})?([\w.~+/%!@#$^*-]{{1,200}})")

_PLAIN_WORD = lazy_compile(r"""<?([A-Za-z_]{1,20})>?[.,;:)\]}"']{0,3}(?!\S)( [a-z]+(?![\w=:]))?""")
_NEVER_SECRET = frozenset(
    "a access an bad can cannot connection context could denied dial disabled empty enabled error "  # noqa: SIM905
    "expired failed false forbidden incorrect invalid is malformed missing must nil no none not null ok "
    "open permission required revoked server set the this timeout too true unable unauthorized undefined "
    "unexpected unknown unset yes invalid_client invalid_grant invalid_token".split()
)
_NOT_A_WORD = lazy_compile(r"(?=\S{4})[A-Za-z]{0,40}[\d@#$!^*]")
_LITERAL = lazy_compile(r"(?i:true|false|null|none|nil)(?=[,;&}\])])")
_PORT_OR_TAG = lazy_compile(r"(?:\d{1,5}|v?\d{1,4}(?:\.\d{1,4}){1,3}|v\d{1,4}|latest)(?![\w!@#$%^*])")
_SOURCE_CODE = lazy_compile(r"(?:await |new )?[a-z_][\w.]{0,80}[(\[]|self\.")

TextSpan = tuple[int, int]


def mask_values_of_keys(text: str) -> str:
    """Return `text` with the value of each sensitive key masked."""
    pieces, done, previous = [], 0, ""
    for key in _KEY.finditer(text):
        name = key[0][-100:]
        level = sensitivity(name, previous)
        previous = name
        if level and key.start() >= done and (span := _secret_after(key, level)):
            pieces += [text[done : span[0]], MASK]
            done = span[1]
    return "".join(pieces) + text[done:]


def _value_at(text: str, start: int) -> TextSpan | None:
    """Return the span of the value at `start`: inside its quotes, with its brackets, or up to its end."""
    if quoted := _QUOTED.match(text, start):
        return quoted.span("value") if quoted["value"] else None
    scheme = _SCHEME.match(text, start)
    closed = _end_of_brackets(text, scheme.end() if scheme else start)
    tail = bare[0] if (bare := _BARE.match(text, closed)) else ""
    end = closed + len(tail.rstrip("\"'\\,;)]}>"))
    return (start, end) if end > start else None


def _secret_after(key: re.Match[str], level: Sensitivity) -> TextSpan | None:
    text, before = key.string, key.string[max(0, key.start() - 2) : key.start()]
    if not (link := _LINK.match(text, key.end())):
        return None
    start = link.end()
    if link["element"]:
        is_secret = level is not Sensitivity.IF_OPAQUE and not before.endswith("/")
        return inner.span() if is_secret and (inner := _ELEMENT_TEXT.match(text, start)) else None
    if link["tuple"] and not before.endswith(("'", '"', "-")):
        return None
    if link["space"] and not before.endswith(("--", " -")):
        return _secret_in_sentence(key, level, start)
    in_query = before.endswith(("?", "&")) and key[0] in ("key", "code", "ticket")
    if level is Sensitivity.IF_OPAQUE and not in_query:
        return _value_at(text, start) if _opaque_at(text, start) else None
    return None if _is_harmless(link, level, before) else _value_at(text, start)


def _secret_in_sentence(key: re.Match[str], level: Sensitivity, start: int) -> TextSpan | None:
    """Finds `invalid token f00dfeed42`, but not `secret "db-login" not found` or `token expired`."""
    text, word = key.string, key[0].lower()
    if level is Sensitivity.IF_OPAQUE or word.endswith(".") or word in ("auth", "session", "pass"):
        return None
    is_quoted = text.startswith(("'", '"'), start) and text[start + 1 : start + 2].strip(" ,:)")
    after_colon = text.startswith(": ", start - 2) and not _is_word(text, start, level)
    if is_quoted and word in ("secret", "secrets", "cookie"):
        return None  # Its name follows, not its value.
    is_password = level is Sensitivity.ALWAYS and _NOT_A_WORD.match(text, start)
    is_secret = (is_quoted and word != "token") or after_colon or is_password or _opaque_at(text, start)
    return _value_at(text, start) if is_secret else None


def _is_harmless(link: re.Match[str], level: Sensitivity, before: str) -> bool:
    """Whether what follows a sensitive key is another option, a port, an image tag, source code or prose."""
    text, start, sign = link.string, link.end(), link["pair"]
    if link["space"]:
        return text.startswith("-", start) or _is_word(text, start, Sensitivity.ALWAYS)
    if sign == ":" and (
        before.endswith("/") or (level is Sensitivity.SECRET and _PORT_OR_TAG.match(text, start))
    ):
        return True
    if sign == "= " or (sign == " = " and _SOURCE_CODE.match(text, start)) or _LITERAL.match(text, start):
        return True
    return _is_word(text, start, level if sign == ": " else Sensitivity.ALWAYS)


def _is_word(text: str, start: int, level: Sensitivity) -> bool:
    """Tells `cannot get token: connection refused` from `token: s3cret`."""
    if not (match := _PLAIN_WORD.match(text, start)):
        return False
    word, next_word = match.groups()
    begins_sentence = bool(next_word) and word[1:].islower() and len(word) < 12 and not is_opaque(word)
    is_scheme = _SCHEME.match(text, start)
    return word.lower() in _NEVER_SECRET or (
        level is Sensitivity.SECRET and begins_sentence and not is_scheme
    )


def _opaque_at(text: str, start: int) -> bool:
    value = _SHORT_VALUE.match(text, start)
    return bool(value and is_opaque(value[1]) and not text.startswith("=", value.end()))


def _end_of_brackets(text: str, start: int) -> int:
    """Return the end of a list, object or wrapper such as `Some("x")` at `start`, else `start`."""
    if not (opener := _OPENER.match(text, start)):
        return start
    depth, spans_lines = 1, bool(opener[1])
    for mark in _BRACKET.finditer(text, opener.end()):
        if mark[0] == "\n" and not spans_lines:
            return mark.start()
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth == 0:
            return mark.end()
    return len(text)
