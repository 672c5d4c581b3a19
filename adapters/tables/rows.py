"""A table's rows as one query sees them: their services, their times, and those that cannot be used."""

import unicodedata
from collections.abc import Callable, Collection, Iterator

from adapters.source import Query, T
from adapters.tables.table import Table, TableRow
from rules.domain.results import Available

ANY_SERVICE = "*"


class RowReader:
    """Names every row that is left out. One that bears on the verdict makes the source partial."""

    def __init__(self, table: Table, query: Query, relevant: Collection[str], unnamed: str = "") -> None:
        """`unnamed` is the service of every row if the table has no column for it, and of a row with `*`."""
        self.table = table
        self.query = query
        self.notes: list[str] = [*table.notes]
        self._relevant = {"", *map(name_key, relevant)}
        self._gaps: dict[int, str] = {}
        self._others: dict[int, str] = {}

        spellings = {name_key(name): name for name in (*relevant, query.service)}
        cells = table.columns.get("service") or [ANY_SERVICE] * len(table)
        names = {cell: spellings.get(name_key(cell), cell) for cell in set(cells)} | {ANY_SERVICE: unnamed}
        self.services = list(map(names.__getitem__, cells))
        self.service_names = set(self.services) - {""}
        self.times = self._read_times()
        """Each row's Unix time, or None if the row was left out."""

    def _read_times(self) -> list[float | None]:
        # Without a time, a row's cells may have slipped, so even the service that it names is in doubt.
        times, self._gaps = self.table.times.of_rows(self.query.zone)
        for number, fault in self.table.faults.items():
            times[number], self._gaps[number] = None, fault
        return times

    def reject(self, number: int, fault: str, since: float = 0.0) -> None:
        """Leave a row out. Before `since` it does not bear on the verdict."""
        time, self.times[number] = self.times[number], None
        if time is not None and time <= self.query.window.end:
            relevant = self.query.service == ANY_SERVICE or name_key(self.services[number]) in self._relevant
            (self._gaps if relevant and time >= since else self._others)[number] = fault

    def records(self, make: Callable[[TableRow, str, float], T]) -> Iterator[T]:
        """What `make` makes of each row, its service and its time. It raises `ValueError` if it cannot."""
        for number, time in enumerate(self.times):
            if time is not None and time <= self.query.window.end:
                try:
                    yield make(self.table.row(number), self.services[number], time)
                except ValueError as error:
                    self.reject(number, str(error))

    def result(self, value: T) -> Available[T]:
        others = listed(self.table, self._others)
        notes = [*self.notes, *([f"left out, of other services or times: {others}"] if others else [])]
        gap = listed(self.table, self._gaps)
        return Available(value, gap, query=self.table.name, note="; ".join(dict.fromkeys(notes)))


def name_key(service: str) -> str:
    """A name without the differences that cannot make it another service's, such as letter case."""
    return unicodedata.normalize("NFKC", service).casefold().rstrip(".")


def listed(table: Table, faults: dict[int, str]) -> str:
    """The first few faults, each with its place, and the number of the rest."""
    first = "; ".join(f"{table.place(number)}: {faults[number]}" for number in sorted(faults)[:3])
    return first + (f"; and {len(faults) - 3:,} more rows" if len(faults) > 3 else "")
