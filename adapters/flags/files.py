"""Reads `flags.csv`, which lists changes and not current values."""

from adapters.source import Query
from adapters.tables.rows import RowReader
from adapters.tables.source import TableFile
from adapters.tables.table import Table, TableRow, TableSchema
from rules.domain.changes import FlagChange, FlagChanges
from rules.domain.results import Available


class FlagsFile(TableFile[FlagChanges]):
    stem = "flags"
    columns = TableSchema(("time", "flag"), ("service", "old", "new"))

    @classmethod
    def from_table(cls, table: Table, query: Query) -> Available[FlagChanges]:
        reader = RowReader(table, query, [query.service])
        return reader.result(tuple(sorted(reader.records(_change), key=lambda one: (one.time, one.flag))))


def _change(row: TableRow, service: str, time: float) -> FlagChange:
    if not (flag := row.cells["flag"]):
        raise ValueError("flag is empty")
    old, new = row.cells.get("old", ""), row.cells.get("new", "")
    return FlagChange(time, flag, service, old, new)
