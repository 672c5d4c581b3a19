"""A table's column of times."""

from collections.abc import Iterable
from datetime import datetime, tzinfo

from rules.text.timestamps import day_comes_first, in_zone, parse_timestamp


class Times:
    """Parses each spelling once, however many rows have it."""

    def __init__(self, cells: Iterable[str]) -> None:
        texts = set(cells)
        day_first = day_comes_first(texts)
        self.parsed: dict[str, datetime] = {}
        self._faults: dict[str, str] = {}
        for text in texts:
            try:
                self.parsed[text] = parse_timestamp(text, day_first)
            except ValueError as error:
                self._faults[text] = str(error)

    @property
    def lack_offset(self) -> bool:
        return any(time.tzinfo is None for time in self.parsed.values())

    def in_zone(self, zone: tzinfo) -> tuple[dict[str, float], dict[str, str]]:
        """The Unix time of each spelling that has one, and what is wrong with each of the others."""
        seconds, faults = {}, dict(self._faults)
        for text, time in self.parsed.items():
            try:
                seconds[text] = in_zone(time, zone)
            except ValueError as error:
                faults[text] = str(error)
        return seconds, faults
