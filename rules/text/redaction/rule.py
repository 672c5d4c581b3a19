"""A redaction rule: a pattern, and a check of what it matched."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

MASK = "[redacted]"


@dataclass(frozen=True)
class RedactionRule:
    hints: str
    """Lower-case strings, separated by `|`, one of which is in every match. Other text skips the pattern."""
    pattern: str
    """Its group `secret` is masked."""
    confirm: Callable[[re.Match[str]], bool] = bool

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.ASCII)

    def apply(self, text: str) -> str:
        return self._compiled.sub(self._mask, text)

    def _mask(self, match: re.Match[str]) -> str:
        if not self.confirm(match):
            return match[0]
        start, end = match.span("secret")
        return match.string[match.start() : start] + MASK + match.string[end : match.end()]
