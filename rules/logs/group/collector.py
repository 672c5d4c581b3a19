"""Collecting the logs of an incident into groups, in memory that does not grow with their length."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import tzinfo

from rules.domain.logs import Logs
from rules.domain.window import Window
from rules.logs.classify.severity import level_named
from rules.logs.group.table import MAX_TEMPLATES, GroupTable
from rules.logs.parse.events import MAX_LINE_CHARS, Event, EventReader
from rules.logs.parse.stamps import Clock


class LogCollector:
    """Events outside the window are left out. With no window all count, and their line numbers are kept."""

    def __init__(self, window: Window | None, redact: Callable[[str], str], zone: tzinfo) -> None:
        self._window = window
        self._redact = redact
        self._reader = EventReader(redact, Clock(zone, window.end if window else None))
        self._table = GroupTable()
        self._services: set[str] = set()
        self.outside = 0
        """How many events were left out for their time."""

    def add_lines(self, service: str, lines: Iterable[str], place: str) -> None:
        """A log as it was written. A sample's place is `place:line`."""
        self._count(service, self._reader.events(lines), lambda number: f"{place}:{number}", 1)

    def add_event(
        self,
        service: str,
        text: str,
        time: float | None,
        place: str,
        level: str | None = None,
        weight: float = 1.0,
    ) -> None:
        """One record of a backend, standing for `weight` events. A level in the text overrides `level`."""
        number, own_time, kind, text_read = self._reader.event(text)
        if level and kind.level == "unknown":
            kind = replace(kind, level=level_named(level))
        events = [(number, own_time if time is None else time, kind, text_read)] if text.strip() else []
        self._count(service, events, lambda _: place, weight)

    def logs(self) -> Logs:
        return Logs(tuple(group for group, _ in self._table.groups()), tuple(sorted(self._services)))

    def line_numbers(self) -> dict[str, tuple[int, ...]]:
        """By group id, the first line of each event. They are kept only where there is no window."""
        return {group.id: tuple(sorted(tally.lines)) for group, tally in self._table.groups()}

    @property
    def gap(self) -> str:
        """The limits that were hit, if any."""
        gaps = []
        if self._table.overflowed:
            gaps.append(
                f"too many kinds of line (the limit is {MAX_TEMPLATES:,}): the rarest are counted together"
            )
        if count := self._reader.long_lines:
            gaps.append(f"lines cut at {MAX_LINE_CHARS:,} characters: {count:,}")
        return "; ".join(gaps)

    def _count(
        self, service: str, events: Iterable[Event], place: Callable[[int], str], weight: float
    ) -> None:
        self._services.add(service)
        window = self._window or Window(since=-math.inf, start=0, end=math.inf, resolution=60)
        keep_lines, tallies = self._window is None, self._table.tallies
        previous: float | None = None
        interval: float | None = None
        in_incident = True
        for number, time, kind, text in events:
            if time != previous:
                if time is not None and not window.since <= time <= window.end:
                    self.outside += 1
                    continue
                previous, interval = time, None if time is None else window.interval_of(time)
                in_incident = time is None or time >= window.start
            key = service, kind.level, kind.template
            tally = tallies.get(key) or self._table.add(key)
            tally.counts[interval] += weight
            if time and time > tally.last:
                tally.last = time
            if keep_lines:
                tally.lines.append(number)
            if not tally.kept or (in_incident and tally.curious and tally.deserves_look(kind)):
                tally.offer(text, time, place(number), in_incident, self._redact)
