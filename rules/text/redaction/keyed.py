"""Rules for secrets whose key stands apart from them: name and value objects, SQL, commands and paths."""

import re

from rules.text.patterns import lazy_compile
from rules.text.redaction.keys import is_sensitive
from rules.text.redaction.randomness import is_opaque
from rules.text.redaction.rule import RedactionRule
from rules.text.redaction.values import QUOTE

_NEARBY = 200
_NAME = lazy_compile(r"[A-Za-z][\w-]*")
_BOUNDARY = lazy_compile(r"[{}]|[Vv]alue\W{0,2}[=:>]")
"""Where one name and value object ends and the next begins."""
_LAST_BOUNDARY = lazy_compile(rf"(?s).*(?:{_BOUNDARY.pattern})")
_VALUE_FIELD = r"(?i:(?<![a-z])(?:parameter|string|rejected|attempted)?value|(?<![a-z])input)"
_OPEN_QUOTE = rf"(?P<quote>{QUOTE})"
_INSIDE_QUOTES = r"(?:(?!(?P=quote))(?:\\.|[^\n]))++"
_QUOTED_OR_BARE = rf"(?:[bu]?{_OPEN_QUOTE})?(?P<secret>(?(quote){_INSIDE_QUOTES}|[^\s\"'-]\S*+))"
_BARE_FIELD = r"\[[^\n]{0,200}?\](?!\w)|(?:(?!</|,\w{1,40}[=:]|[,}\])]{1,9}(?:\s|$))[^\s{]){1,300}"
_ROW = r"""(?:'[^'\n]{0,500}'|\([^()\n]{0,500}\)|[^()\n])*+"""
_NEXT_ARGUMENT = rf"(?:{QUOTE}, ?| )"
_ONE_TIME_WORDS = "passw|reset|token|secret|verif|confirm|activat|invit|magic|unsubscribe|otp"
_RESET_STEP = lazy_compile(
    r"(?i)^(?:confirm|request|done|complete|new|edit|form|send|sent|resend|email|verify|validate|check|init"
    r"|start|finish|success|submit|update|change|status|token|code|otp|v\d)"
)


def _names_a_secret(text: str) -> bool:
    return any(map(is_sensitive, _NAME.findall(text)))


def _belongs_to_a_secret(match: re.Match[str]) -> bool:
    """Whether the object around a `value` field names a secret, before that field or after it."""
    text, start, end = match.string, match.start(), match.end()
    boundary = _LAST_BOUNDARY.match(text, max(0, start - _NEARBY), start)
    before = text[boundary.end() if boundary else max(0, start - _NEARBY) : start]
    if _names_a_secret(before):
        return True
    has_name = "name" in before.lower() or "key" in before.lower()
    return not has_name and _names_a_secret(_BOUNDARY.split(text[end : end + _NEARBY], maxsplit=1)[0])


def _has_sensitive_key(match: re.Match[str]) -> bool:
    return _names_a_secret(match["key"])


def _is_token_in_path(match: re.Match[str]) -> bool:
    """Keeps routes and source files. In a password reset link, anything but a known route is the token."""
    path = match["secret"]
    if re.search(r"\.[a-z]{1,5}$", path):
        return False
    if re.search(r"(?i)password.?reset|reset.?password", match["key"]) and not _RESET_STEP.search(path):
        return True
    return any(is_opaque(part) or re.search(r"\d{4}|^[a-z]{16}", part) for part in path.split("/"))


def _password_option(programs: str, option: str) -> RedactionRule:
    """Return the rule for a password after a short option, in a command line or a list of arguments."""
    return RedactionRule(
        programs,
        rf"""\b(?:{programs})(?:(?![;|&] )[^\n]){{0,300}}?[ "']{option}(?:{QUOTE})?"""
        r"""(?P<secret>(?:(?!\\?["'](?:[,\]\s]|$))\S)++)""",
    )


RULES = (
    # `{"name": "DB_PASSWORD", "value": …}` in any syntax, and validators that quote the rejected input.
    RedactionRule(
        "value|input",
        rf"{_VALUE_FIELD}(?:(?:{QUOTE})? ?(?:=>|[=:]) ?|>| (?=\[))(?:[bu]?{_OPEN_QUOTE})?"
        rf"(?P<secret>(?(quote){_INSIDE_QUOTES}|(?:{_BARE_FIELD})))",
        _belongs_to_a_secret,
    ),
    RedactionRule("cookie", r"(?i:cookies?)(?:: ?|=)(?P<secret>\[?[\w.-]{1,99}=.*+)"),
    RedactionRule("authorization", r"(?i:authorization)(?:: ?|=)(?P<secret>(?i:digest|aws4|oauth).++)"),
    RedactionRule(
        '; name="',
        r'; name="(?P<key>[^"\n]{1,99})"(?:\s|\\[rn]){1,8}(?P<secret>[^\s\\]++)',
        _has_sensitive_key,
    ),
    # Bound parameters and whole rows have no names, so any of them may be a secret.
    RedactionRule("[parameters: ", r"\[parameters: (?P<secret>[^\n]+?)(?=\](?:$|\n|\\n| \(Background)|$|\n)"),
    RedactionRule("parameters: ", r"==> Parameters: (?P<secret>.++)"),
    RedactionRule("binding parameter", r"binding parameter [^\n]{1,40}- \[(?P<secret>[^\n]{1,500})\]"),
    RedactionRule("failing row", rf"Failing row contains \((?P<secret>{_ROW})"),
    RedactionRule(
        "values",
        rf"\((?P<key>[^()]{{1,2000}})\) ?(?i:values) ?\((?![%?$:@])(?P<secret>{_ROW})",
        _has_sensitive_key,
    ),
    RedactionRule(
        "duplicate entry",
        r"Duplicate entry '(?P<secret>.{1,300}?)' for key '(?P<key>[^']{1,99})'",
        _has_sensitive_key,
    ),
    RedactionRule("identified by", rf"(?i:identified by) {_QUOTED_OR_BARE}"),
    _password_option("mysql|mariadb", r"""-p(?![\s"'],?\s)"""),
    _password_option("login|sshpass|mongo", f"-p{_NEXT_ARGUMENT}"),
    _password_option("sqlcmd", f"-P{_NEXT_ARGUMENT}"),
    _password_option("redis-cli", f"-a{_NEXT_ARGUMENT}"),
    _password_option("ldap", f"-w{_NEXT_ARGUMENT}"),
    _password_option("curl", r"""(?:-u|--user)\W{1,6}[^\s:]{1,99}:"""),
    RedactionRule(
        _ONE_TIME_WORDS,
        rf"/(?P<key>password/reset|[A-Za-z_-]{{0,30}}?(?i:{_ONE_TIME_WORDS})[A-Za-z_-]{{0,30}})"
        r"(?:/|\?[a-z]=)(?P<secret>[\w.~+=%!@#$^*/-]++)",
        _is_token_in_path,
    ),
)
