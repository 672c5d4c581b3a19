"""Tells generated strings from names and words."""

import re
from functools import lru_cache

from rules.text.patterns import lazy_compile

_PART = lazy_compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_UNPRONOUNCEABLE = lazy_compile(r"[b-df-hj-np-tv-xz]{7}|[a-z]{26}")


def looks_random(text: str) -> bool:
    """Whether `text` changes between digits and cases more often than names do, or cannot be pronounced."""
    parts = _PART.findall(text)
    changes_often = len(parts) >= 3 and sum(map(len, parts)) < 3 * len(parts)
    return changes_often or any(_UNPRONOUNCEABLE.search(part.lower()) for part in parts)


@lru_cache(maxsize=1024)
def is_opaque(value: str) -> bool:
    """Whether a value is more like a token or a one-time code than a name, a version or a status."""
    if len(value) < 6 or re.fullmatch(r"v?\d{1,4}(?:\.\d{1,4}){1,3}\S*|[A-Z]+(?:[_-][A-Z\d]+)+", value):
        return False
    return value.isdigit() or looks_random(value) or bool(re.search(r"\d[A-Za-z]|[A-Za-z]\d\d", value))
