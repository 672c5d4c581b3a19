"""Taking secrets out of outside text."""

import re
from collections.abc import Iterable

MASK = "[redacted]"

_SECRETS = [
    r"(?<=://)[^/\s@]{1,256}(?=@)",
    r"(?<=[Bb]earer )[\w.~+/=-]{8,}",
]


class Redactor:
    """Replaces secrets, and whatever the user's own patterns match. Applying it twice changes nothing."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns = [re.compile(pattern) for pattern in (*_SECRETS, *patterns)]

    def __call__(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(MASK, text)
        return text
