"""Applies every redaction rule to a text."""

import re
from collections.abc import Iterable

from rules.text.patterns import lazy_compile
from rules.text.redaction import keyed, shapes
from rules.text.redaction.rule import MASK
from rules.text.redaction.values import mask_values_of_keys

_RULES = (*shapes.RULES, *keyed.RULES)
_HINTS = [(hint, number) for number, rule in enumerate(_RULES) for hint in rule.hints.split("|")]
_ANY_HINT = lazy_compile("|".join(re.escape(hint) for hint, _ in _HINTS))

_ENTITIES = {"&quot;": '"', "&#34;": '"', "&#39;": "'", "&#x27;": "'", "&lt;": "<", "&gt;": ">"}
# Spaces stay encoded, since one would end a value early.
_ENCODED_PUNCTUATION = lazy_compile(
    r"(?:%(?:25){0,3}|\\{1,4}x|\\{1,4}u00)(2[267CFcf]|3[AC-Fac-f]|[57][BDbd])|" + "|".join(_ENTITIES)
)


class Redactor:
    """Replaces secrets, and whatever the user's own patterns match. Applying it twice changes nothing."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]

    def __call__(self, text: str) -> str:
        for pattern in self._patterns:
            text = MASK.join(pattern.sub(_mask_unless_empty, part) for part in text.split(MASK))
        text = _redact(text)
        if "%" not in text and "\\" not in text and "&" not in text:
            return text
        # Encoded text is returned decoded only if that revealed a secret.
        decoded = _ENCODED_PUNCTUATION.sub(_decode, text)
        return text if decoded == text or (redacted := _redact(decoded)) == decoded else redacted


def _redact(text: str) -> str:
    lowered = text.lower()
    if _ANY_HINT.search(lowered):
        for number in dict.fromkeys(number for hint, number in _HINTS if hint in lowered):
            text = _RULES[number].apply(text)
    return shapes.mask_unhinted(mask_values_of_keys(text))


def _decode(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else _ENTITIES[match[0]]


def _mask_unless_empty(match: re.Match[str]) -> str:
    return MASK if match[0] else ""
