"""Request counts per interval, as every metrics source gives them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from rules.domain.series import Metrics, ServiceMetrics, Signal
from rules.domain.series import Series as LabelledSeries

LARGEST = 1e100
"""Beyond any real figure, and small enough that no product of two overflows."""

Amount = Annotated[float, Field(ge=0, le=LARGEST)]


class Point(NamedTuple):
    """Counts in the interval that starts at `time`. They may be fractional, and are never negative."""

    time: float
    requests: Amount
    errors: Amount
    latency_ms: Amount | None = None
    rejected: Amount = 0.0
    """Requests answered with a 4xx, where the source can tell."""


@dataclass(frozen=True)
class Series:
    """The requests to one endpoint of one version. Either may be unnamed."""

    points: tuple[Point, ...]
    """In time order. An interval that was not measured has no point; one without traffic has zeros."""
    endpoint: str = ""
    version: str = ""


@dataclass(frozen=True)
class Traffic:
    """One service's requests. Its series do not overlap, so their sum is the whole."""

    service: str
    step: float
    series: tuple[Series, ...]
    shows_rejected: bool = False
    """Whether the source would have counted a 4xx."""


Traffics = tuple[Traffic, ...]
"""The service that was asked about, and any others that the source knows."""


def labelled(value: Metrics | tuple[Traffic, ...]) -> Metrics:
    if isinstance(value, Metrics):
        return value
    return Metrics(tuple(ServiceMetrics(one.service, tuple(_labelled(one))) for one in value))


def _labelled(traffic: Traffic) -> Iterator[LabelledSeries]:
    columns: tuple[Signal, ...] = ("requests", "errors", "latency", "rejected")
    for one in traffic.series:
        labels = {"endpoint": one.endpoint, "version": one.version}
        for place, signal in enumerate(columns, 1):
            points = [(p.time, value) for p in one.points if (value := p[place]) is not None]
            if points and (signal != "rejected" or traffic.shows_rejected or any(v for _, v in points)):
                times, values = zip(*points, strict=True)
                yield LabelledSeries(signal, traffic.step, times, values, labels)


def traffic_of(metrics: Metrics | None) -> list[Traffic]:
    found = []
    for service in metrics.services if metrics else ():
        counted = [one for one in service.series if one.signal == "requests"]
        if not counted:
            continue
        names = max((set(one.labels) for one in counted), key=lambda names: "endpoint" in names)
        cells: dict[tuple[str, str], dict[float, Counter[str]]] = {}
        weights = {
            tuple(one.labels.items()): dict(zip(one.times, one.values, strict=True)) for one in counted
        }
        for one in service.series:
            if set(one.labels) == names and (weight := weights.get(tuple(one.labels.items()))):
                rows = cells.setdefault((one.labels.get("endpoint", ""), one.labels.get("version", "")), {})
                for time, value in zip(one.times, one.values, strict=True):
                    if time in weight:
                        row: Any = rows.setdefault(time, Counter())
                        row[one.signal] += value * (weight[time] if one.signal == "latency" else 1)
                        row["timed"] += weight[time] * (one.signal == "latency")
        series = tuple(
            Series(tuple(_point(time, row) for time, row in sorted(rows.items())), *key)
            for key, rows in cells.items()
        )
        rejected = any(one.signal == "rejected" for one in service.series)
        found.append(Traffic(service.service, counted[0].step, series, rejected))
    return found


def _point(time: float, row: Counter[str]) -> Point:
    latency = row["latency"] / row["timed"] if row["timed"] else None
    return Point(time, row["requests"], row["errors"], latency, row["rejected"])
