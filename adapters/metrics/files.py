"""`metrics.csv`: counts per interval."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import tzinfo
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from adapters.source import Query, SourceError, suggest
from adapters.tables.numbers import Numbers
from adapters.tables.source import Sheet, TableFile
from adapters.tables.table import Columns, Row, Table
from rules.domain.results import Available
from rules.measure.counts import merged
from rules.measure.traffic import Point, Series, Traffic, Traffics
from rules.traces.call_graph import CallGraph

USUAL_STEP = 60.0
PLACES = ("environment", "env", "namespace", "cluster")
INSTANCES = ("pod", "instance", "host", "replica")
NO_LATENCY = ("", "-", "nan", "n/a", "na", "null", "none")


class _Measurement(NamedTuple):
    service: str
    endpoint: str
    version: str
    instance: str
    point: Point


class MetricsFile(TableFile[Traffics]):
    stem = "metrics"
    columns = Columns(("time", "service", "requests", "errors"), ("endpoint", "version", "latency_ms"))

    @classmethod
    def from_table(cls, table: Table, query: Query) -> Available[Traffics]:
        # Overlapping exports repeat rows, and counting those twice would make up evidence.
        rows = list({tuple(row.cells.values()): row for row in reversed(table.rows)}.values())[::-1]
        unique = Table(table.name, rows, table.separator, table.unit)
        sheet = Sheet(unique, query, [query.service, *CallGraph(query.calls).neighbours(query.service)])
        _require_service(sheet, query.service)
        numbers = Numbers(unique, ("requests", "errors", "latency_ms"))
        services: defaultdict[str, list[_Measurement]] = defaultdict(list)
        for one in sheet.records(
            lambda row, time: _measurement(sheet, numbers, row, time), query.window.since
        ):
            services[one.service].append(one)
        repeats = len(table.rows) - len(rows)
        note = f"{repeats:,} rows that repeat another are counted once" if repeats else ""
        metrics = tuple(_traffic(name, services[name]) for name in sorted(services))
        own = (one for traffic in metrics if traffic.service == query.service for one in traffic.series)
        if any(map(_is_running_total, own)):
            raise SourceError(f"the counts in {table.name} only grow; export counts per interval, not totals")
        return sheet.seen(metrics, note)

    async def services(self, query: Query) -> list[str]:
        return sorted({row.cells.get("service", "") for row in self.table.rows} - {""})

    def newest(self, zone: tzinfo) -> float | None:
        """The end of the last interval."""
        times = sorted({time.replace(tzinfo=time.tzinfo or zone).timestamp() for time in self.times()})
        return times[-1] + _step([times]) if times else None


def _require_service(sheet: Sheet, service: str) -> None:
    name, rows = sheet.table.name, sheet.table.rows
    own = [row for row in rows if sheet.service(row) == service]
    if not own:
        raise SourceError(f"{name} has no rows for {service}; {suggest(service, map(sheet.service, rows))}")
    for column in PLACES:
        if len(places := sorted({row.cells.get(column, "") for row in own} - {""})) > 1:
            raise SourceError(
                f"{name} mixes {column} {', '.join(places[:4])}; export one, or they dilute each other"
            )


def _measurement(sheet: Sheet, numbers: Numbers, row: Row, time: float) -> _Measurement:
    cells = row.cells
    if not (service := sheet.service(row)):
        raise ValueError("service is empty")
    requests = numbers.read(cells.get("requests", ""), "requests")
    errors = numbers.read(cells.get("errors", ""), "errors")
    if errors > requests:
        raise ValueError(f"more errors ({errors:g}) than requests ({requests:g})")
    written = cells.get("latency_ms", "").removesuffix("ms").rstrip()
    latency = None if written.casefold() in NO_LATENCY else numbers.read(written, "latency_ms")
    point = Point(time, requests, errors, latency)
    instance = next((cells[column] for column in INSTANCES if column in cells), "")
    return _Measurement(service, cells.get("endpoint", ""), cells.get("version", ""), instance, point)


def _traffic(service: str, measurements: list[_Measurement]) -> Traffic:
    series: defaultdict[tuple[str, str], list[Point]] = defaultdict(list)
    times: defaultdict[tuple[str, str, str], set[float]] = defaultdict(set)
    for one in measurements:
        series[one.endpoint, one.version].append(one.point)
        times[one.endpoint, one.version, one.instance].add(one.point.time)
    step = _step(map(sorted, times.values()))
    starts = _interval_starts({one.point.time for one in measurements}, step)
    return Traffic(
        service, step, tuple(Series(_aligned(series[key], starts), *key) for key in sorted(series))
    )


def _is_running_total(series: Series) -> bool:
    """A raw counter would water any rise down to nothing. Real traffic does not grow 30 times running."""
    points = series.points
    grows = (a.requests < b.requests and a.errors <= b.errors for a, b in pairwise(points))
    return len(points) >= 30 and all(grows)


def _step(columns: Iterable[list[float]]) -> float:
    """The usual distance between rows, whatever rows are missing or a little off."""
    gaps = sorted(later - earlier for times in columns for earlier, later in pairwise(times))
    if not gaps:
        return USUAL_STEP
    short = gaps[len(gaps) // 10]
    return max(0.001, round(median_low([gap for gap in gaps if short / 1.5 < gap < short * 1.5]), 3))


def _interval_starts(times: set[float], step: float) -> dict[float, float]:
    """Series that were sampled moments apart share an interval."""
    starts: dict[float, float] = {}
    start = float("-inf")
    for time in sorted(times):
        start = start if time - start < 0.75 * step else time
        starts[time] = start
    return starts


def _aligned(points: list[Point], starts: dict[float, float]) -> tuple[Point, ...]:
    """In time order. Rows for one interval, such as one for each pod, are added up."""
    moved = [p if starts[p.time] == p.time else p._replace(time=starts[p.time]) for p in points]
    if len({point.time for point in moved}) < len(moved):
        return tuple(merged([Series((point,)) for point in moved]))
    return tuple(sorted(moved))
