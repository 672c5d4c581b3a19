"""`flags.csv`: changes, not current values."""

from adapters.source import Query
from adapters.tables.source import Sheet, TableFile
from adapters.tables.table import Columns, Row, Table
from rules.domain.changes import FlagChange, FlagChanges
from rules.domain.results import Available


class FlagsFile(TableFile[FlagChanges]):
    stem = "flags"
    columns = Columns(("time", "flag"), ("service", "old", "new"))

    @classmethod
    def from_table(cls, table: Table, query: Query) -> Available[FlagChanges]:
        sheet = Sheet(table, query, [query.service])

        def change(row: Row, time: float) -> FlagChange:
            if not row.cells.get("flag"):
                raise ValueError("flag is empty")
            service = "" if sheet.service(row) == "*" else sheet.service(row)
            return FlagChange(
                time, row.cells["flag"], service, row.cells.get("old", ""), row.cells.get("new", "")
            )

        return sheet.seen(tuple(sorted(sheet.records(change), key=lambda one: (one.time, one.flag))))
