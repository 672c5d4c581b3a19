"""The signals that are no request counts, as rates: restarts, reporting and the 99th percentile."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from rules.detect.rates import Rates
from rules.detect.slices import Traffic
from rules.domain.changes import Crash
from rules.domain.series import Labels, Series
from rules.domain.window import Window

BUSY = 10
"""With this many requests an interval, a missing one is a hole and no quiet time."""
_LOOPING = ("CrashLoopBackOff", "OOMKilled")
_LONGEST_BACK_OFF = 300.0
"""Kubernetes waits no longer than this to restart a container."""
_TAIL = 0.05
"""A 99th percentile is about as sure as a mean of this share of the requests."""
_MOSTLY_DOWN = 0.5


def restart_rates(series: Sequence[Series], crashes: Sequence[Crash], window: Window) -> Rates | None:
    """From the metrics, or from the pods' own status if that shows more."""
    counted = _one_breakdown([one for one in series if one.signal == "restarts"])
    step = counted[0].step if counted else window.resolution
    restarts: defaultdict[float, float] = defaultdict(float)
    for one in counted:
        for time, value in zip(one.times, one.values, strict=True):
            if window.since <= time <= window.end - step + 0.001:
                restarts[time] += value
    by_pods = Counter(window.interval_of(time) for crash in crashes for time in _restart_times(crash, window))
    if by_pods.total() > math.fsum(restarts.values()):
        step, first = window.resolution, window.interval_of(window.since)
        last = max(window.interval_of(window.end - step), *by_pods)
        times = [
            window.interval_of(first + (n + 0.5) * step) for n in range(round((last - first) / step) + 1)
        ]
        return Rates.of(step, times, [by_pods[time] for time in times], [step / 60] * len(times))
    times = sorted(restarts)
    return (
        Rates.of(step, times, [restarts[time] for time in times], [step / 60] * len(times)) if times else None
    )


class Restarts(NamedTuple):
    """Of one instance or zone."""

    total: float
    version: str
    since: float
    until: float


def restarts_by(label: str, series: Sequence[Series], onset: float) -> dict[str, Restarts]:
    """Restarts since the onset by the label's value, with when each value was seen."""
    found: dict[str, Restarts] = {}
    for one in _one_breakdown([one for one in series if one.signal == "restarts" and one.labels.get(label)]):
        count = math.fsum(value for time, value in zip(one.times, one.values, strict=True) if time >= onset)
        if one.times and one.times[-1] >= onset:
            so_far = found[one.labels[label]].total if one.labels[label] in found else 0.0
            found[one.labels[label]] = Restarts(
                so_far + count, one.labels.get("version", ""), one.times[0], one.times[-1]
            )
    return found


def _restart_times(crash: Crash, window: Window) -> Iterator[float]:
    """A pod tells only its last restart's time. In a loop the others came just before; else evenly."""
    age = crash.time - (window.since if crash.since is None else crash.since)
    pause = max(age, 0) / max(crash.restarts, 1)
    if crash.reason in _LOOPING:
        pause = min(pause, _LONGEST_BACK_OFF)
    for number in range(min(crash.restarts, 1000)):
        if window.since <= (time := crash.time - number * pause) <= window.end:
            yield time


def reporting_rates(traffic: Traffic, series: Sequence[Series], window: Window) -> Rates | None:
    """An event is an interval with no report, or with most targets down. None if it never reported."""
    ups = [one for one in _one_breakdown([one for one in series if one.signal == "up"]) if one.times]
    step = traffic.step if traffic.times or not ups else ups[0].step
    reported = traffic.times or sorted({time for one in ups for time in one.times if time >= window.since})
    if not reported:
        return None
    first, size = reported[0], math.floor((window.end - reported[0]) / step + 0.001)
    missed = [1.0] * size
    for time in reported:
        if (index := round((time - first) / step)) < size:
            missed[index] = 0.0
    early = missed[: max(1, round((window.start - first) / step) // 2)]
    busy = bool(traffic.times) and median(traffic.whole.column(lambda cell: cell.requests)) >= BUSY
    if not busy and (any(early) or len(early) < 2 * BUSY):
        missed = [0.0] * size  # A quiet service has no row for an interval without requests.
    answers = defaultdict(list)
    for one in ups:
        for time, value in zip(one.times, one.values, strict=True):
            answers[round((time - first) / step)].append(value)
    for index, values in answers.items():
        if 0 <= index < size and math.fsum(values) < _MOSTLY_DOWN * len(values):
            missed[index] = 1.0
    return Rates.of(step, [first + index * step for index in range(size)], missed, [1.0] * size)


def percentile_rates(traffic: Traffic, series: Sequence[Series]) -> list[tuple[Labels, Rates]]:
    """Percentiles do not add up, so each is judged in the slice that it was given for."""
    given = [one for one in series if one.signal == "latency_p99" and "instance" not in one.labels]
    found = []
    for one in [each for each in given if each.labels.get("endpoint")] or given:
        values, part = traffic.aligned(one), traffic.select(one.labels)
        if part.cells and (known := [value for value in values if value]):
            requests = [
                n * bool(v) for n, v in zip(part.column(lambda cell: cell.requests), values, strict=True)
            ]
            unit, exposure = median(known), [_TAIL * n for n in requests]
            events = [weight * value / unit for weight, value in zip(exposure, values, strict=True)]
            labels = {name: value for name, value in one.labels.items() if value}
            rates = Rates.of(traffic.step, traffic.times, events, exposure, unit=unit)
            found += [(labels, rates)] if rates.times else []
    # A new version takes over the past of the oldest one on its endpoint.
    oldest = {
        labels.get("endpoint"): rates for labels, rates in sorted(found, key=lambda one: -one[1].times[0])
    }
    return [(labels, rates.after(oldest[labels.get("endpoint")])) for labels, rates in found]


def _one_breakdown(series: list[Series]) -> list[Series]:
    return [one for one in series if one.labels.keys() == series[0].labels.keys()]
