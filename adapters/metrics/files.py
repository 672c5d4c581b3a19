"""Reads `metrics.csv` and `resources.csv` as labelled series."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from functools import cached_property
from itertools import chain, pairwise, starmap
from operator import le, lt
from pathlib import Path

from adapters.metrics.exports import by_series, get_metric_data, query_range
from adapters.source import Query, SourceError, suggest
from adapters.tables.intervals import COUNTS, usual_step
from adapters.tables.measurements import LABELS, Measurements, with_service_column
from adapters.tables.rates import (
    are_per_second,
    as_counts,
    fit_a_rate_window,
    look_like_rates,
    look_like_shares,
)
from adapters.tables.rows import ANY_SERVICE
from adapters.tables.source import TableFile
from adapters.tables.table import Table, TableSchema
from rules.domain.results import Available
from rules.domain.series import Metrics, Series, ServiceMetrics, Signal

REQUEST_SIGNALS: dict[str, Signal] = {
    "requests": "requests",
    "errors": "errors",
    "rejected": "rejected",
    "latency_ms": "latency",
    "latency_p99_ms": "latency_p99",
}
RESOURCE_SIGNALS: dict[str, Signal] = {name: name for name in ("restarts", "cpu", "memory", "descriptors")}
ALIASES = {
    **dict.fromkeys(("pod", "host", "replica"), "instance"),
    **dict.fromkeys(("latency_p99", "p99_ms", "p99", "p99_latency_ms", "latency_ms_p99"), "latency_p99_ms"),
    **dict.fromkeys(("route", "handler", "uri", "path", "http_route"), "endpoint"),
    "4xx": "rejected",
    "availability_zone": "zone",
    "label": "time",  # The CloudWatch console's title for its column of times.
}


class ResourcesFile(TableFile[Metrics]):
    stem = "resources"
    columns = TableSchema(("time",), ("service", "version", "instance", "zone", *RESOURCE_SIGNALS), ALIASES)

    @classmethod
    def from_table(cls, table: Table, query: Query) -> Available[Metrics]:
        if len(table) and not RESOURCE_SIGNALS.keys() & table.columns.keys():
            raise SourceError(f"{table.name} needs one of the columns {', '.join(RESOURCE_SIGNALS)}")
        return _metrics(Measurements(table, query, RESOURCE_SIGNALS))


class MetricsFile(TableFile[Metrics]):
    """The metrics of a folder: its table of requests, its table of resources, or both."""

    stem = "metrics"
    columns = TableSchema(
        ("time", "requests", "errors"),
        ("service", *LABELS, "rejected", "latency_ms", "latency_p99_ms"),
        ALIASES,
        [query_range, get_metric_data],
        [by_series],
    )

    @classmethod
    def from_table(cls, table: Table, query: Query) -> Available[Metrics]:
        rows = Measurements(table, query, REQUEST_SIGNALS)
        if query.service not in (*rows.service_names, ANY_SERVICE):
            known = suggest(query.service, rows.service_names)
            raise SourceError(f"{table.name} has no rows for {query.service}; {known}")
        _check_counts(rows)
        if not rows.periods and look_like_shares(rows.values["requests"], rows.values["errors"]):
            raise SourceError(f"the errors in {table.name} look like rates or shares; export them as counts")
        result = _metrics(rows)
        own = result.value.of(query.service)
        if own and _has_running_totals(own.series):
            raise SourceError(f"the counts in {table.name} only grow; export counts per interval, not totals")
        return result

    def files(self) -> list[Path]:
        return self._table_files() + self._resources.files()

    def read_files(self, query: Query) -> Available[Metrics]:
        if not self._table_files():
            return self._resources.read_files(query)
        requests = super().read_files(query)
        if not self._resources.files():
            return requests
        try:
            return _joined(requests, self._resources.read_files(query))
        except SourceError as error:
            return _joined(requests, Available(Metrics(()), gap=str(error)))

    async def services(self, query: Query) -> list[str]:
        return sorted(set(with_service_column(self.table, query.service).column("service")) - {""})

    def tables(self) -> list[Table]:
        return (super().tables() if self._table_files() else []) + self._resources.tables()

    def newest(self, zone: tzinfo) -> float | None:
        """The end of the last interval of requests, or a later row of resources."""
        starts = self.unix_times(zone)
        ends = [starts[-1] + usual_step([starts])] if starts else []
        return max(ends + self._resources.unix_times(zone), default=None)

    @property
    def table(self) -> Table:
        return super().table if self._table_files() else self._resources.table

    @cached_property
    def _resources(self) -> ResourcesFile:
        return ResourcesFile(folder=self.folder)


def _metrics(rows: Measurements) -> Available[Metrics]:
    services = tuple(one for one in rows.series() if one.series or one.history)
    if period := _rate_period(rows):
        services = tuple(as_counts(one, rows.step_of(one.service) / period) for one in services)
    return rows.result(Metrics(services, known_services=tuple(sorted(rows.service_names))))


def _rate_period(rows: Measurements) -> float | None:
    """If the counts are rates, the seconds that each is for."""
    name, values = rows.table.name, rows.values
    stated = {rows.periods.get(signal) for signal in COUNTS if any(values.get(signal) or [])}
    if len(stated) > 1:
        raise SourceError(f"only some counts in {name} are rates, or their units differ; export one unit")
    if (period := next(iter(stated), None)) or "requests" not in values or not rows.slices:
        return period
    requests, errors = values["requests"], values["errors"]
    if not fit_a_rate_window(requests):
        if not look_like_rates(requests, errors):
            if any(value % 1 for value in set(requests) if value):
                rows.notes.append(
                    "fractions are read as counts; if they are rates, write requests/s,errors/s"
                )
            return None
        if not are_per_second(chain(requests, errors), min(map(rows.step_of, rows.slices))):
            raise SourceError(
                f"the counts in {name} look like rates; export counts, or give the unit in the header, "
                "such as requests/s,errors/s or requests/min,errors/min"
            )
    rows.notes.append("the counts look like rates, and are read as per second")
    return 1.0


def _check_counts(rows: Measurements) -> None:
    """Leave out the rows whose counts are missing or impossible."""
    values, since = rows.values, rows.query.window.since
    requests = values["requests"]
    parts = [signal for signal in values if signal in ("errors", "rejected")]
    for signal in parts:
        if None in values[signal] and _blanks_are_zeros(values[signal], rows.times):
            pairs = zip(values[signal], requests, strict=True)
            values[signal] = [part if whole is None else part or 0.0 for part, whole in pairs]
            rows.notes.append(f"{signal} is never 0, so its empty cells are read as 0")
    if None in requests or None in values["errors"]:
        for number, (whole, part) in enumerate(zip(requests, values["errors"], strict=True)):
            if whole is None and not part:
                rows.times[number] = None  # The interval was not measured.
            elif whole is None or part is None:
                rows.reject(number, f"{'requests' if whole is None else 'errors'} is empty", since)
    for signal in parts:
        for number, (part, whole) in enumerate(zip(values[signal], requests, strict=True)):
            if part and whole is not None and part > whole:
                rows.reject(number, f"more {signal} ({part:g}) than requests ({whole:g})", since)


def _blanks_are_zeros(counts: list[float | None], times: list[float | None]) -> bool:
    """Whether the export writes nothing for 0, as CloudWatch does, and has not merely lost some cells."""
    rows = [(time, count) for time, count in zip(times, counts, strict=True) if time is not None]
    blank = [time for time, count in rows if count is None]
    filled = [(time, count) for time, count in rows if count is not None]
    if not (blank and filled) or min(blank) > max(filled)[0]:
        return False
    least = min(count for _, count in filled)
    return least > 0 and (least <= 1 or len(blank) >= len(rows) / 10)


def _has_running_totals(series: Sequence[Series]) -> bool:
    """Whether it is a raw counter, which would hide any rise.

    Real traffic does not grow 30 times in a row.
    """
    growing = {
        tuple(one.labels.values())
        for one in series
        if one.signal == "requests" and len(one.values) >= 30 and all(starmap(lt, pairwise(one.values)))
    }
    errors = (one for one in series if one.signal == "errors" and tuple(one.labels.values()) in growing)
    return any(all(starmap(le, pairwise(one.values))) for one in errors)


def _joined(first: Available[Metrics], second: Available[Metrics]) -> Available[Metrics]:
    services = {one.service: one for one in first.value.services}
    for one in second.value.services:
        had = services.get(one.service, ServiceMetrics(one.service, ()))
        services[one.service] = replace(
            had, series=had.series + one.series, history=had.history + one.history
        )
    known = tuple(sorted({*first.value.known_services, *second.value.known_services}))
    return Available(
        Metrics(tuple(services.values()), known_services=known),
        gap="; ".join(filter(None, (first.gap, second.gap))),
        query=" and ".join(filter(None, (first.query, second.query))),
        note="; ".join(filter(None, (first.note, second.note))),
    )
