"""`dependencies.csv`: the call graph as the user declares it."""

from adapters.source import Query
from adapters.tables.source import TableFile, listed, name_key
from adapters.tables.table import Columns, Table
from rules.domain.results import Available
from rules.traces.call_graph import Call


class DependenciesFile(TableFile[tuple[Call, ...]]):
    stem = "dependencies"
    columns = Columns(("caller", "callee"))

    @classmethod
    def from_table(cls, table: Table, query: Query) -> Available[tuple[Call, ...]]:
        calls, faults = set(), []
        for row in table.rows:
            names = [row.cells.get(column, "") for column in cls.columns.required]
            if row.fault or not all(names):
                faults.append(f"{table.place(row)}: {row.fault or 'caller or callee is empty'}")
            else:
                calls.add(
                    Call(*(query.service if name_key(n) == name_key(query.service) else n for n in names))
                )
        return Available(tuple(sorted(calls)), listed(faults), query=table.name)
