"""Turns the metrics that Grafana, Prometheus and CloudWatch export into a metrics table."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from itertools import pairwise
from typing import Any

from adapters.metrics.titles import STATUS_LABELS, Kind, Meaning, meaning_of
from adapters.source import SourceError
from adapters.tables.numbers import BLANKS, COUNT_UNITS, MILLISECONDS, read_numbers
from adapters.tables.table import Record, Table, columns_of, key_of

_LATENCIES: tuple[Kind, ...] = ("latency", "latency_p99")
_STATUSES: tuple[Kind, ...] = ("ok", "rejected", "failed", "unrouted", "errors")
_LABELS = ("service", "endpoint", "version", "instance", "zone")
_FIGURES = ("requests", "errors", "rejected", "latency_ms", "latency_p99_ms")


def query_range(document: Any) -> Iterator[Record] | None:
    """A reply of Prometheus's `query_range`, or the list that `promtool query range -o json` prints."""
    if isinstance(document, dict) and document.get("status") == "error":
        raise SourceError(f"it holds an error from Prometheus: {document.get('error')}; run the query again")
    data = document.get("data", document) if isinstance(document, dict) else {"result": document}
    series = data.get("result") if isinstance(data, dict) else None
    if not (series and isinstance(series, list) and isinstance(series[0], dict) and "metric" in series[0]):
        return None
    if "values" not in series[0]:
        return None
    return (
        {**one["metric"], "time": time, "value": value} for one in series for time, value in one["values"]
    )


def get_metric_data(document: Any) -> Iterator[Record] | None:
    """A reply of `aws cloudwatch get-metric-data`."""
    if not (isinstance(document, dict) and (results := document.get("MetricDataResults"))):
        return None
    if document.get("NextToken") or any(
        one.get("StatusCode") in ("InternalError", "Forbidden") for one in results
    ):
        raise SourceError("CloudWatch returned only some of the data; run the query again")
    any_time = next((time for one in results for time in one["Timestamps"]), "")
    return (
        {"series": _title(one), "time": time, "value": value}
        for one in results
        # A count that was always 0 has no values, but shows that it was asked for.
        for time, value in zip(one["Timestamps"] or [any_time], one["Values"] or [None], strict=True)
    )


def _title(result: Any) -> str:
    label = str(result.get("Label", ""))
    return label if meaning_of(label, {}).kind else str(result["Id"])


@dataclass
class _ExportedSeries:
    title: str
    meaning: Meaning
    rows: list[int]
    """Its rows of the export, in time order."""
    values: list[float | None]


def by_series(table: Table) -> Table | None:
    """A table with a column for each series, or with a row for each series and time."""
    if "time" not in table.columns or not len(table):
        return None
    found = list(_series_in(table))
    series = [one for one in found if one.meaning.kind]
    if not _give_error_rate(series):
        if len(found) < 2 or "requests" in table.columns:
            return None
        titles = ", ".join(list(dict.fromkeys(one.title for one in found))[:4])
        raise SourceError(f"requests and errors are not both among its series ({titles}); name them so")
    if len(metrics := {one.meaning.metric for one in series if one.meaning.kind in ("total", "ok")}) > 1:
        raise SourceError(f"it counts requests in several metrics, {', '.join(sorted(metrics))}; export one")
    notes = []
    if unused := list(dict.fromkeys(one.title for one in found if not one.meaning.kind)):
        notes.append(f"not read, as the title does not say what is measured: {', '.join(unused[:3])}")
    counts = [one for one in series if one.meaning.kind not in _LATENCIES]
    if _are_counters(counts):
        _take_increases(counts, table)
        notes.append("the counters are read as their increase in each interval")
    return replace(_pivoted(table, series), notes=tuple(notes))


def _give_error_rate(series: list[_ExportedSeries]) -> bool:
    """Whether they count the errors and the other requests. A split by status may have had no errors."""
    kinds = {one.meaning.kind for one in series}
    if kinds & {"failed", "unrouted", "errors"}:
        return bool(kinds & {"total", "ok"})
    return (
        "ok" in kinds
        and "total" not in kinds
        and all(one.meaning.by_status for one in series if one.meaning.kind == "ok")
    )


def _series_in(table: Table) -> Iterator[_ExportedSeries]:
    """A series for each column of numbers and each combination of the other columns."""
    columns = {title: cells for title, cells in table.columns.items() if title != "time"}
    # In a long table everything but the value is a label. In a wide one, labels are the columns of words.
    is_long = any(key_of(title) == "value" for title in columns)
    labels = {
        title: cells
        for title, cells in columns.items()
        if key_of(title) in (*STATUS_LABELS, *_LABELS)
        or (key_of(title) != "value" if is_long else _holds_words(cells))
    }
    meanings = {title: meaning_of(title, {}) for title in columns if title not in labels}
    units = {
        title: MILLISECONDS if one.kind in _LATENCIES else COUNT_UNITS for title, one in meanings.items()
    }
    numbers = read_numbers(table, units)
    for key, rows in _groups(table, list(labels.values())).items():
        named = dict(zip(map(key_of, labels), key, strict=True))
        for title, column in numbers.items():
            meaning, cells = meaning_of(title, named), [columns[title][row] for row in rows]
            if meaning.kind and (faulty := [row for row in rows if columns[title][row] in column.faults]):
                raise SourceError(
                    f"{table.unit} {table.lines[faulty[0]]}: {column.faults[columns[title][faulty[0]]]}"
                )
            if meaning.kind in _LATENCIES:
                scale = 1.0 if any(cell[-1:] == "s" for cell in cells) else meaning.scale
            else:
                scale, meaning = 1.0, meaning._replace(period=column.period or meaning.period)
            if meaning.may_be_share and not meaning.period:
                meaning = meaning._replace(kind=None)
            values = [value and value * scale for value in map(column.values.__getitem__, cells)]
            yield _ExportedSeries(" ".join(key) if is_long else title, meaning, rows, values)


def _holds_words(cells: list[str]) -> bool:
    filled = [cell for cell in set(cells) if cell.casefold() not in BLANKS]
    return sum(cell[0].isalpha() or cell[0] in "/{" for cell in filled) > len(filled) / 2


def _groups(table: Table, labels: list[list[str]]) -> dict[tuple[str, ...], list[int]]:
    """The rows of each combination of labels, in time order."""
    groups = defaultdict(list)
    for row in sorted(range(len(table)), key=_seconds(table).__getitem__):
        groups[tuple(column[row] for column in labels)].append(row)
    return groups


def _seconds(table: Table) -> list[float]:
    """Each row's time, good only for ordering the rows."""
    return [time or 0.0 for time in table.times.of_rows(UTC)[0]]


def _are_counters(counts: list[_ExportedSeries]) -> bool:
    """Whether the values are running totals, to judge by the largest series."""
    largest = max(counts, key=lambda one: sum(filter(None, one.values)))
    steps = list(pairwise(value for value in largest.values if value is not None))
    if largest.meaning.metric:
        return sum(a <= b for a, b in steps) >= 0.9 * len(steps)
    return len(steps) >= 30 and sum(a < b for a, b in steps) >= 0.95 * len(steps)


def _take_increases(counts: list[_ExportedSeries], table: Table) -> None:
    """Replace each running total with its increase until the next sample."""
    seconds = _seconds(table)
    rows_by_time = {time: row for row, time in enumerate(seconds)}
    times = sorted(rows_by_time)
    for one in counts:
        totals = {seconds[row]: v for row, v in zip(one.rows, one.values, strict=True)}
        first = min((time for time, total in totals.items() if total is not None), default=None)
        one.rows, one.values = [], []
        for start, end in pairwise(times):
            # A counter appears with its first error, and falls to zero when its process restarts.
            is_new = end == first and one.meaning.kind not in ("total", "ok")
            before, after = 0.0 if is_new else totals.get(start), totals.get(end)
            if before is not None and after is not None:
                one.rows.append(rows_by_time[start])
                one.values.append(after - before if after >= before else after)


def _pivoted(table: Table, series: list[_ExportedSeries]) -> Table:
    """A row for each time and combination of labels."""
    periods = {one.meaning.period for one in series if one.meaning.kind not in _LATENCIES and any(one.values)}
    if len(periods) > 1:
        raise SourceError("only some of its counts are rates, or their units differ; export them in one unit")
    unit = {None: "", 1.0: "/s", 60.0: "/min"}[next(iter(periods), None)]
    labels = _labels(series)
    names = sorted({name for one in labels for name in one})
    figures: defaultdict[tuple[Any, ...], dict[Any, float]] = defaultdict(dict)
    lines = {}
    for one, named in zip(series, labels, strict=True):
        seen: Counter[str] = Counter()  # A time that repeats gets a row of its own, to be judged later.
        values = [named.get(name, "") for name in names]
        for row, value in zip(one.rows, one.values, strict=True):
            time = table.columns["time"][row]
            seen[time] += 1
            if value is not None:
                key, kind = (seen[time], time, *values), one.meaning.kind
                had = figures[key].get(kind, 0.0)
                figures[key][kind] = max(had, value) if kind in _LATENCIES else had + value
                lines[key] = row
    kinds = {one.meaning.kind for one in series}
    header = ("time", *names, *_FIGURES)
    rows = ([*key[1:], *_cells(sums, kinds, unit)] for key, sums in figures.items())
    columns = dict(zip(header, columns_of(rows, len(header), table.name), strict=True))
    return Table(
        table.name,
        {name: cells for name, cells in columns.items() if name in _FIGURES[:2] or any(cells)},
        [table.lines[row] for row in lines.values()],
        {new: table.faults[row] for new, row in enumerate(lines.values()) if row in table.faults},
        unit=table.unit,
    )


def _labels(series: list[_ExportedSeries]) -> list[dict[str, str]]:
    """Each series' labels. The rest of its title is one, if it tells the series of traffic apart."""
    subjects = {one.meaning.subject for one in series if one.meaning.kind in ("total", "ok")}
    name = "endpoint" if any(word.startswith("/") for text in subjects for word in text.split()) else "title"
    return [
        dict(one.meaning.labels) | ({name: one.meaning.subject} if len(subjects) > 1 else {})
        for one in series
    ]


def _cells(sums: dict[Kind, float], kinds: set[Kind | None], unit: str) -> list[str]:
    """The figures of one row. A status without a value had no requests."""
    ok, rejected, failed, unrouted, stated = (sums.get(kind, 0.0) for kind in _STATUSES)
    errors: float | None = stated if "errors" in kinds else failed + unrouted
    requests: float | None = ok + rejected + (errors or 0.0)
    if "total" in kinds:
        requests = sums["total"] + unrouted if "total" in sums else unrouted or None
    if "errors" in kinds and "errors" not in sums:
        errors = None
    counts = (requests, errors, rejected if "rejected" in kinds else None)
    return [
        *("" if count is None else f"{count:f}{unit}" for count in counts),
        *(f"{sums[kind]:f}" if kind in sums else "" for kind in _LATENCIES),
    ]
