"""Taking secrets out of outside text.

Each pattern begins at a fixed word or at the start of a word, and takes what it scans or scans a bounded
stretch, so that no text makes it slow.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

MASK = "[redacted]"

# Words that follow `password:` in a sentence about one.
_PROSE = frozenset(
    "a access an bad can cannot connection context could dial empty error expired failed false incorrect "  # noqa: SIM905
    "invalid is missing must nil no none not null open permission required set the timeout true unable "
    "undefined unset yes invalid_client invalid_grant invalid_token".split()
)
_NEXT_WORD = re.compile(r" [a-z]+(?![\w=])")
_CARD_BRAND = re.compile(r"(?:4|5[1-5]|2[2-7]|35|6)\d{14,18}|3[47]\d{13}|3[068]\d{12}")


def _is_value(match: re.Match[str]) -> bool:
    """Tells `token: s3cret` from `cannot get token: connection refused`."""
    word = match["secret"].rstrip(".:)]}")
    if word.lower() in _PROSE:
        return False
    in_sentence = match["sign"] == ": " and word.isalpha() and word.islower() and len(word) < 12
    is_password = match[0].lower().startswith(("pass", "pwd"))
    is_port = match["sign"] == ":" and word.isdigit() and len(word) <= 5
    return is_password or not (is_port or (in_sentence and _NEXT_WORD.match(match.string, match.end())))


def _is_no_word(match: re.Match[str]) -> bool:
    word = match["secret"].rstrip(".")
    return not (word.isalpha() and word[1:].islower() and len(word) < 16)


def _is_random(match: re.Match[str]) -> bool:
    """Base64 changes case all the time; a long path or class name does not."""
    text = match["secret"]
    return len(re.findall("[A-Z][^A-Z]", text)) > len(text) / 7 and not text.replace("/", "").isalpha()


def _is_card(match: re.Match[str]) -> bool:
    number = re.sub("[ -]", "", match["secret"])
    digits = [int(digit) for digit in reversed(number)]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return luhn % 10 == 0 and bool(_CARD_BRAND.fullmatch(number))


@dataclass(frozen=True)
class _Rule:
    hints: str
    """Lower-case text, parted by `|`, of which one is in every match. It saves compiling and searching."""
    pattern: str
    """Its group `secret` is masked, and ends the match."""
    confirm: Callable[[re.Match[str]], bool] = bool

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.ASCII)

    def apply(self, text: str) -> str:
        return self._compiled.sub(self._mask, text)

    def _mask(self, match: re.Match[str]) -> str:
        if match["secret"] == MASK or not self.confirm(match):
            return match[0]
        return match.string[match.start() : match.start("secret")] + MASK


_KEY_HINTS = "pass|pwd|secret|token|key|credential|sig|sess|auth"
_KEY = (
    r"(?i:pass(?:word|wd|phrase|code)|(?<![a-z])pass|pwd|secret(?:[_-]?key(?:_base)?)?|token|credentials?"
    r"|(?:api|access|private|account|app|application|auth|client|encryption|license|master|signing"
    r"|subscription)[_ -]?key|(?<=[?&])(?:key|sig)|signature|sess(?:ion)?[_-]?id|(?<![a-z])session(?==)"
    r"|(?<![a-z])auth(?=[=\"\\])|authorization)"
)
_SIGN = r"""(?:\\{0,3}["'])?\]?(?P<sign> {0,3}(?>=>|=(?![=~])|:|%3[Dd])[ \t]{0,8})"""
_SCHEME = r"(?i:bearer|basic|token|apikey|negotiate|ntlm|splunk) "
_QUOTED = r"""(?P<quote>\\{0,3}["'])(?P<secret>(?:(?!(?P=quote))(?:\\.|[^\n]))++)"""
_NO_DIGEST = r"(?!sha\d{3}:)"

_RULES = (
    _Rule(
        "private key",
        r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{1,40}-----|\Z))",
    ),
    # A password may hold `@` or `/`, but `host:5000/app@...` is a port and a path.
    _Rule(
        "@",
        r"""://(?P<secret>[^\s/"]{1,512}(?=@)|[^\s/:@"]{0,128}:(?!\d{1,5}[/?])[^\s@"]{1,256}(?=@))"""
        rf"(?=@{_NO_DIGEST})",
    ),
    _Rule(
        "@", rf"(?<![\w.:/-])\w++:(?P<secret>[^\s@/]{{1,128}})(?=@{_NO_DIGEST}(?:tcp\(|[\w.-]{{1,99}}:\d))"
    ),
    _Rule("jdbc:oracle", r"jdbc:oracle:\w{1,9}:\w{1,64}/(?P<secret>[^\s@]{1,128})(?=@)"),
    _Rule("cookie", rf"(?i:cookies?){_SIGN}\[?{_QUOTED}"),
    _Rule("cookie", rf"(?i:cookies?){_SIGN}(?P<secret>\[?[\w.-]{{1,99}}=.*+)"),
    _Rule("authorization", rf"(?i:authorization){_SIGN}(?P<secret>(?i:digest|aws4|oauth).++)"),
    _Rule(
        "bearer|basic ",
        r"(?:(?i:bearer)(?: {1,4}|%20)|Basic (?=\w{0,99}[A-Z]))(?P<secret>[\w.~+/=-]{8,})",
        _is_no_word,
    ),
    _Rule(_KEY_HINTS, rf"{_KEY}{_SIGN}(?:\[|b)?{_QUOTED}"),
    _Rule(
        _KEY_HINTS,
        rf"""{_KEY}{_SIGN}(?<!= )(?!(?:\[|b)?\\{{0,3}}["'])(?P<secret>(?:\[?{_SCHEME})?[^\s"&,;]++)""",
        _is_value,
    ),
    _Rule(_KEY_HINTS, rf"""{_KEY}(?P<sign> = )(?P<secret>[^\s"',;]++)""", _is_value),
    _Rule("password|identified by", rf"(?i:password|identified by) {_QUOTED}"),
    _Rule(
        "password |token |key |secret ",
        r"(?i:password|token|api key|secret) (?:is |was )?"
        r"(?P<secret>(?=[^\s=]{0,40}\d)(?=[\d_-]{0,40}[A-Za-z])[\w!#$%*+@^~-]{7,}+)",
    ),
    _Rule(
        "--",
        r"--(?:[a-z]{1,20}-)?(?:password|token|secret|api-key) (?P<secret>[^\s-]\S*+)",
        lambda match: match["secret"].lower() not in _PROSE,
    ),
    _Rule("curl ", r" (?:-u|--user) [^\s:]{1,99}:(?P<secret>\S++)"),
    _Rule("</", r"<\w{0,20}(?i:password|secret|token|apikey)>(?P<secret>[^<]++)"),
    _Rule("eyj", r"(?<![A-Za-z0-9_-])(?P<secret>eyJ[\w-]{8,}+(?:\.[\w-]*+){0,4})"),
    _Rule(
        "akia|asia|aiza|ya29.|sg.|hvs.|sk-|xox|glpat-|_live_|_test_|whsec_|ghp_|gho_|ghu_|ghs_|ghr_|_pat_"
        "|glsa_|glc_|npm_|pypi-|hf_",
        r"(?<![\w-])(?P<secret>A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}|(?:ya29|SG|hvs)\.[\w.-]{20,}"
        r"|(?:sk-ant-|sk-proj-|xox[a-z]-|glpat-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glsa_|glc_)"
        r"[\w-]{10,}|(?:sk-|pypi-|npm_|hf_)(?=[a-z_-]{0,30}[A-Z\d])[\w-]{20,})",
    ),
    _Rule(
        "hooks.slack.com|/api/webhooks/",
        r"(?:slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]++)",
    ),
    # Not `pkg@1.2.3.RELEASE`, `git@host.org` or `worker@one.service`.
    _Rule(
        "@|%40",
        r"(?<![\w.+%-])(?<!\]@)(?!git@)(?P<secret>[\w.+%-]{1,64}(?:@|%40)(?!v?\d+\.[\dx])"
        r"(?:[A-Za-z0-9-]{1,63}\.){1,8}(?!service\b)[A-Za-z]{2,24}\b)",
    ),
)
# These have no fixed word to look for.
_KEY_MATERIAL = _Rule("", r"(?<![A-Za-z0-9+/])(?P<secret>[A-Za-z0-9+/]{60,}+={0,2})", _is_random)
_CARD = _Rule(
    "",
    r"(?<![\w.-])(?P<secret>\d{14,19}|\d{4}([ -])(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5}))(?![\w-]|\.\d)",
    _is_card,
)
_RULE_NUMBERS = {
    hint: [number for number, other in enumerate(_RULES) if hint in other.hints.split("|")]
    for rule in _RULES
    for hint in rule.hints.split("|")
}
_ANY_HINT = re.compile("|".join(map(re.escape, _RULE_NUMBERS)))
_CARD_HINT = re.compile(r"\d{4}[\d -]{10}")


class Redactor:
    """Replaces secrets, and whatever the user's own patterns match. Applying it twice changes nothing."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def __call__(self, text: str) -> str:
        for pattern in self._patterns:
            text = MASK.join(pattern.sub(_mask_unless_empty, part) for part in text.split(MASK))
        lowered = text.lower()
        hints = [hint for hint in _RULE_NUMBERS if hint in lowered] if _ANY_HINT.search(lowered) else []
        for number in sorted({number for hint in hints for number in _RULE_NUMBERS[hint]}):
            text = _RULES[number].apply(text)
        if len(text) >= 60:
            text = _KEY_MATERIAL.apply(text)
        return _CARD.apply(text) if _CARD_HINT.search(text) else text


def _mask_unless_empty(match: re.Match[str]) -> str:
    return MASK if match[0] else ""
