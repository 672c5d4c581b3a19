"""Rules for secrets that their own form gives away, such as URL passwords, JWTs and card numbers."""

import re

from rules.text.patterns import lazy_compile
from rules.text.redaction.randomness import looks_random
from rules.text.redaction.rule import RedactionRule

_CARD_BRAND = lazy_compile(r"(?:4|5[1-5]|2[2-7]|35|6)\d{14,18}|3[47]\d{13}|3[068]\d{12}")
_NO_DIGEST = r"(?!sha\d{3}:)"


def _is_not_a_word(match: re.Match[str]) -> bool:
    word = match["secret"].rstrip(".")
    return not (word.isalpha() and word[1:].islower() and len(word) < 16)


def _is_random_token(match: re.Match[str]) -> bool:
    """Keeps ids: hexadecimal ones, ULIDs, those after a key that ends in `id`, and names such as a pod's."""
    token, before = match["secret"], match.string[max(0, match.start("secret") - 8) : match.start("secret")]
    if re.fullmatch(r"[0-9a-fA-F_-]+|[0-7][0-9A-Z]{25}", token) or re.search(r"(?i)id\W{1,4}$", before):
        return False
    mixed_case = len(re.findall("[A-Z][^A-Z]", token)) > len(token) / 7
    return (mixed_case or token.isalnum()) and looks_random(token)


def _is_card(match: re.Match[str]) -> bool:
    number = re.sub("[ -]", "", match["secret"])
    digits = [int(digit) for digit in reversed(number)]
    luhn = sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return luhn % 10 == 0 and bool(_CARD_BRAND.fullmatch(number))


def _is_iban(match: re.Match[str]) -> bool:
    iban = match["secret"].replace(" ", "")
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1


RULES = (
    RedactionRule(
        "private key",
        r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{1,40}-----|\Z))",
    ),
    # A password may hold `@` or `/`, but `host:5000/app@...` is a port and a path.
    RedactionRule(
        "@",
        r"""://(?P<secret>[^\s/"]{1,512}(?=@)|[^\s/:@"]{0,128}:(?!\d{1,5}[/?])[^\s@"]{1,256}(?=@))"""
        rf"(?=@{_NO_DIGEST})",
    ),
    RedactionRule(
        "@", rf"(?<![\w.:/-])\w++:(?P<secret>[^\s@/]{{1,128}})(?=@{_NO_DIGEST}(?:tcp\(|[\w.-]{{1,99}}:\d))"
    ),
    RedactionRule("jdbc:oracle", r"jdbc:oracle:\w{1,9}:\w{1,64}/(?P<secret>[^\s@]{1,128})(?=@)"),
    RedactionRule(
        "bearer|basic ",
        r"(?:(?i:bearer)(?: {1,4}|%20)|Basic (?=\w{0,99}[A-Z]))(?P<secret>[\w.~+/=-]{8,})",
        _is_not_a_word,
    ),
    RedactionRule("$2|$argon2", r"(?P<secret>\$(?:2[abxy]|argon2i?d?)\$[\w./+=,$]{20,})"),
    RedactionRule("eyj", r"(?<![A-Za-z0-9_-])(?P<secret>eyJ[\w-]{8,}+(?:\.[\w-]*+){0,4})"),
    RedactionRule(
        "akia|asia|aiza|ya29.|sg.|hvs.|sk-|xox|glpat-|_live_|_test_|whsec_|ghp_|gho_|ghu_|ghs_|ghr_|_pat_"
        "|glsa_|glc_|npm_|pypi-|hf_",
        r"(?<![\w-])(?P<secret>A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,}|(?:ya29|SG|hvs)\.[\w.-]{20,}"
        r"|(?:sk-ant-|sk-proj-|xox[a-z]-|glpat-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glsa_|glc_)"
        r"[\w-]{10,}|(?:sk-|pypi-|npm_|hf_)(?=[a-z_-]{0,30}[A-Z\d])[\w-]{20,})",
    ),
    RedactionRule(
        "hooks.slack.com|/api/webhooks/",
        r"(?:slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]++)",
    ),
    # Not `pkg@1.2.3.RELEASE`, `git@host.org` or `worker@one.service`.
    RedactionRule(
        "@|%40",
        r"(?<![\w.+%-])(?<!\]@)(?!git@)(?P<secret>[\w.+%-]{1,64}(?:@|%40)(?!v?\d+\.[\dx])"
        r"(?:[A-Za-z0-9-]{1,63}\.){1,8}(?!service\b)[A-Za-z]{2,24}\b)",
    ),
)

_LONG_RUN = lazy_compile(r"[\w+/-]{16}", re.ASCII)
_TOKENS = (
    RedactionRule("", r"(?<![A-Za-z0-9+/])(?P<secret>[A-Za-z0-9+/]{60,}+={0,2})", _is_random_token),
    RedactionRule("", r"(?<![\w-])(?P<secret>[\w-]{32,}+)", _is_random_token),
    # In a path or a query, a shorter one is a token too, unless it is a file's name.
    RedactionRule(
        "",
        r"(?:/|[?&][\w.-]{1,40}=|/bot\d{6,12}:)(?P<secret>[\w-]{16,}+)(?!\.[a-z]{1,5}\b)",
        _is_random_token,
    ),
)
_MANY_DIGITS = lazy_compile(r"\d{3}[\d -]{8}")
_NUMBERS = (
    RedactionRule("", r"\b(?P<secret>[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?)\b", _is_iban),
    RedactionRule(
        "",
        r"(?<![\w.-])(?P<secret>\d{14,19}|\d{4}([ -])(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5}))(?![\w-]|\.\d)",
        _is_card,
    ),
    # A US social security number, and a phone number with its country code.
    RedactionRule("", r"(?<![\w.+-])(?P<secret>\d{3}-\d\d-\d{4}|\+[1-9]\d{9,14})(?![\w-]|\.\d)"),
)


def mask_unhinted(text: str) -> str:
    """Mask long random tokens and personal numbers, which hold no fixed word that could serve as a hint."""
    for hint, rules in ((_LONG_RUN, _TOKENS), (_MANY_DIGITS, _NUMBERS)):
        if hint.search(text):
            for rule in rules:
                text = rule.apply(text)
    return text
