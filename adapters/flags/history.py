"""The base of the flag backends: picks the changes that concern a service."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from glob import escape

from adapters.service_names import with_service
from adapters.source import Query
from adapters.transport.http.source import HttpSource
from rules.domain.changes import FlagChange, FlagChanges

SEGMENT = "segment:"
"""Starts the name of a change to an audience, which may reach any flag."""
PAGING_SHARE = 0.5
"""Paging stops when no more than this share of the timeout is left."""


class FlagHistory(HttpSource[FlagChanges]):
    environment: str = "production"
    flags: tuple[str, ...] = ()
    """Patterns for this service's flags, such as `{service}-*`. With none, any flag may be its own."""

    def concerns(self, flag: str, service: str) -> bool:
        patterns = [with_service(pattern, escape(service)) for pattern in self.flags]
        return not patterns or _is_general(flag) or any(fnmatchcase(flag, pattern) for pattern in patterns)

    def select(self, changes: Iterable[FlagChange], query: Query) -> tuple[FlagChanges, str]:
        """The changes that count, oldest first, and a note on which those are."""
        inside = [change for change in changes if query.window.since <= change.time <= query.window.end]
        kept = [
            replace(change, service=query.service) if self.flags and not _is_general(change.flag) else change
            for change in inside
            if self.concerns(change.flag, query.service)
        ]
        note = f"environment {self.environment}"
        if others := len(inside) - len(kept):
            note += f"; changes left out because `flags` does not match them: {others}"
        return tuple(sorted(kept, key=lambda change: change.time)), note


def mark_edited(old: str, new: str) -> tuple[str, str]:
    """The two summaries, with the new one marked as edited if they are the same."""
    return old, f"{new} (edited)" if old == new else new


def _is_general(flag: str) -> bool:
    return flag.startswith((SEGMENT, "("))
