"""`deployments.csv`: one row for each rollout, or for each stage of one."""

from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

from adapters.source import Query, suggest
from adapters.tables.source import Sheet, TableFile
from adapters.tables.table import Columns, Row, Table, key_of
from rules.domain.changes import Deployment, Migration, Rollouts, RolloutStatus
from rules.domain.results import Available
from rules.text.times import moment

T = TypeVar("T")

STATUSES: dict[str, RolloutStatus] = {
    "succeeded": "succeeded",
    "in_progress": "in_progress",
    "failed": "failed",
    "rolled_back": "rolled_back",
    "success": "succeeded",
    "": "succeeded",
}
MIGRATIONS: dict[str, Migration] = {
    "none": "none",
    "compatible": "compatible",
    "breaking": "breaking",
    "running": "running",
    "unknown": "unknown",
    "": "unknown",
}


class DeploymentsFile(TableFile[Rollouts]):
    stem = "deployments"
    columns = Columns(("time", "service", "version"), ("id", "status", "migration"))

    @classmethod
    def from_table(cls, table: Table, query: Query) -> Available[Rollouts]:
        sheet = Sheet(table, query, [query.service])
        rows = sorted(set(sheet.records(lambda row, time: _deployment(sheet, row, time))), key=_in_order)
        deployments = [
            _whole(list(stages)) for _, stages in groupby(rows, attrgetter("service", "id", "version"))
        ]
        wanted = (
            one for one in deployments if one.service == query.service or one.time >= query.window.since
        )
        names = {sheet.service(row) for row in table.rows}
        note = f"no rows for {query.service}; {suggest(query.service, names)}" if names else ""
        return sheet.seen(Rollouts(tuple(wanted)), "" if query.service in names else note)


def _deployment(sheet: Sheet, row: Row, time: float) -> Deployment:
    service, version = sheet.service(row), row.cells.get("version", "")
    if not (service and version):
        raise ValueError(f"{'version' if service else 'service'} is empty")
    name = row.cells.get("id") or f"{version}-{moment(time):%m%d-%H%M%S}"
    status, migration = _word(row, "status", STATUSES), _word(row, "migration", MIGRATIONS)
    return Deployment(name, service, version, time, status=status, migration=migration)


def _word(row: Row, column: str, words: dict[str, T]) -> T:
    text = row.cells.get(column, "")
    if key_of(text) not in words:
        raise ValueError(f"{column} is {text!r}, which is none of {', '.join(list(words)[:4])}")
    return words[key_of(text)]


def _in_order(row: Deployment) -> tuple[str, float, str, str, int, int]:
    """Whatever the order of the file. Of two rows at one time, the later stage and graver word come last."""
    stage = ("in_progress", "succeeded", "failed", "rolled_back").index(row.status)
    return row.service, row.time, row.id, row.version, stage, list(MIGRATIONS).index(row.migration)


def _whole(stages: list[Deployment]) -> Deployment:
    """Rows in a run with one id are one rollout: it began with the first, and stands as the last says."""
    first, last = stages[0], stages[-1]
    done = next(
        (one.time for one in stages if one.status == "succeeded" and first.status == "in_progress"), None
    )
    migration = next(
        (one.migration for one in reversed(stages) if one.migration != "unknown"), last.migration
    )
    return replace(first, finished=done, status=last.status, migration=migration)
