"""A table's column of times."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import groupby, pairwise

from rules.text.timestamps import day_comes_first, in_zone, parse_timestamp

ROWS_THAT_SHOW_ORDER = 6


class Times:
    """A column's times. Each distinct text is parsed once, however many rows have it."""

    def __init__(self, cells: Sequence[str]) -> None:
        texts = set(cells)
        day_first = day_comes_first(texts)
        self._cells = cells
        self.parsed: dict[str, datetime] = {}
        self._faults: dict[str, str] = {}
        for text in texts:
            try:
                self.parsed[text] = parse_timestamp(text, day_first)
            except ValueError as error:
                self._faults[text] = str(error)
        self.lack_offset = any(time.tzinfo is None for time in self.parsed.values())

    def of_rows(self, zone: tzinfo) -> tuple[list[float | None], dict[int, str]]:
        """Each row's Unix time, and the reason for each row that has none."""
        seconds, faults = {}, dict(self._faults)
        for text, time in self.parsed.items():
            try:
                seconds[text] = in_zone(time, zone)
            except ValueError as error:
                faults[text] = str(error)
        times = list(map(seconds.get, self._cells))
        if not faults:
            return times, {}
        self._place_repeated_hour(times, faults.keys() - self._faults.keys(), zone)
        return times, {row: faults[self._cells[row]] for row, time in enumerate(times) if time is None}

    def _place_repeated_hour(self, times: list[float | None], unclear: set[str], zone: tzinfo) -> None:
        """Where rows are in time order, the one step back among them is where the clocks went back."""
        for is_unclear, run in groupby(range(len(times)), lambda row: self._cells[row] in unclear):
            rows = list(run) if is_unclear else []
            if not ROWS_THAT_SHOW_ORDER <= len(rows) < len(times):
                continue
            local = {row: self.parsed[self._cells[row]] for row in rows}
            for ordered in (rows, rows[::-1]):
                back = [n for n, (a, b) in enumerate(pairwise(ordered), 1) if local[a] > local[b]]
                if len(back) == 1:
                    for number, row in enumerate(ordered):
                        times[row] = local[row].replace(tzinfo=zone, fold=int(number >= back[0])).timestamp()
                    break
