"""Grouping one log by itself, with no window and no baseline."""

from collections.abc import Callable, Iterable
from datetime import tzinfo

from rules.domain.logs import Logs
from rules.logs.group.collector import LogCollector


def group_log(
    lines: Iterable[str], place: str, redact: Callable[[str], str], zone: tzinfo
) -> tuple[Logs, dict[str, tuple[int, ...]], str]:
    """The groups, the first line of each of their events by group id, and the limits that were hit."""
    collector = LogCollector(None, redact, zone)
    collector.add_lines(place, lines, place)
    return collector.logs(), collector.line_numbers(), collector.gap
