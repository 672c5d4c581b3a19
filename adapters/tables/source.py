"""A table in the evidence folder, and the rows of it that could not be used."""

import unicodedata
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic

from adapters.source import Query, SourceError, T
from adapters.tables.table import Columns, Row, Table, parse_table
from adapters.transport.folder import FolderSource
from rules.domain.results import Available
from rules.text.timestamps import day_comes_first, in_zone, parse_timestamp

MAX_BYTES = 256 * 2**20
SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")


class Times:
    """A table's `time` column. Each spelling is parsed once."""

    def __init__(self, table: Table) -> None:
        texts = {row.cells.get("time", "") for row in table.rows}
        day_first = day_comes_first(texts)
        self.parsed: dict[str, datetime] = {}
        self._faults: dict[str, str] = {}
        for text in texts:
            try:
                self.parsed[text] = parse_timestamp(text, day_first)
            except ValueError as error:
                self._faults[text] = str(error)

    def of(self, row: Row, zone: tzinfo) -> float:
        text = row.cells.get("time", "")
        if text in self._faults:
            raise ValueError(self._faults[text])
        return in_zone(self.parsed[text], zone)


class Sheet:
    """Reads a table's rows for one query. A row that cannot be used is always named."""

    def __init__(self, table: Table, query: Query, matters: Collection[str]) -> None:
        self.table = table
        self._query = query
        self._times = Times(table)
        self._matters = {"", *map(name_key, matters)}
        self._spellings = {name_key(name): name for name in (*matters, query.service)}
        self._gaps: list[str] = []
        self._asides: list[str] = []

    def service(self, row: Row) -> str:
        name = row.cells.get("service", "")
        return self._spellings.get(name_key(name), name)

    def records(self, make: Callable[[Row, float], T], since: float = 0.0) -> Iterator[T]:
        """What `make` makes of each row from `since` to the end time. It raises `ValueError` if it cannot."""
        for row in self.table.rows:
            try:
                if row.fault:
                    raise ValueError(row.fault)
                time = self._times.of(row, self._query.zone)
                if since <= time <= self._query.window.end:
                    yield make(row, time)
            except ValueError as error:
                # If its cells may have slipped, even the service that it names is in doubt.
                sound = not row.fault and row.cells.get("time", "") in self._times.parsed
                elsewhere = sound and name_key(self.service(row)) not in self._matters
                (self._asides if elsewhere else self._gaps).append(f"{self.table.place(row)}: {error}")

    def seen(self, value: T, note: str = "") -> Available[T]:
        notes = [note, f"left out, of other services: {listed(self._asides)}" if self._asides else ""]
        return Available(
            value, listed(self._gaps), query=self.table.name, note="; ".join(filter(None, notes))
        )


def name_key(service: str) -> str:
    """A row that is taken for another service's is left out, so a slip in typing must not make it one."""
    return unicodedata.normalize("NFKC", service).casefold().rstrip(".")


def listed(faults: list[str]) -> str:
    return "; ".join(faults[:3]) + (f"; and {len(faults) - 3:,} more rows" if len(faults) > 3 else "")


class TableFile(FolderSource[T], Generic[T]):
    stem: ClassVar[str]
    columns: ClassVar[Columns]

    @classmethod
    @abstractmethod
    def from_table(cls, table: Table, query: Query) -> Available[T]: ...

    def files(self) -> list[Path]:
        names = [self.stem + suffix for suffix in (*SUFFIXES, ".xlsx", ".xls", ".ods")]
        paths = sorted(self.folder.iterdir())
        # `flag.csv` or `flags (1).csv` was meant to be read, and must not pass for no file at all.
        root = self.stem.removesuffix("ies").removesuffix("s")
        near = [p for p in paths if p.name.casefold().startswith(root) and p.suffix.casefold() in SUFFIXES]
        return [path for path in paths if path.name.casefold() in names] or near[:1]

    def read_files(self, query: Query) -> Available[T]:
        return self.from_table(self.table, query)

    def times(self) -> list[datetime]:
        """Those that can be read. What cannot is for `read` to report."""
        try:
            return list(Times(self.table).parsed.values())
        except (SourceError, OSError):
            return []

    def newest(self, zone: tzinfo) -> float | None:
        return max(
            (time.replace(tzinfo=time.tzinfo or zone).timestamp() for time in self.times()), default=None
        )

    @cached_property
    def table(self) -> Table:
        files = self.files()
        path, *others = [path for path in files if path.suffix.casefold() in SUFFIXES] or files
        if path.suffix.casefold() not in SUFFIXES:
            raise SourceError(f"{path.name} is a spreadsheet; save it as CSV")
        if path.stem.casefold() != self.stem:
            raise SourceError(f"{path.name} is not read; if it is meant, rename it {self.stem}{path.suffix}")
        if others:
            raise SourceError(f"there are both {path.name} and {others[0].name}; keep one")
        if path.stat().st_size > MAX_BYTES:
            raise SourceError(f"{path.name} is over {MAX_BYTES >> 20} MiB; export a shorter window")
        try:
            return parse_table(path.read_text(encoding="utf-8-sig"), path.name, self.columns)
        except UnicodeDecodeError as error:
            raise SourceError(f"{path.name} is not UTF-8 text; save it as CSV UTF-8") from error
