"""How much more a service fails, or keeps its callers waiting, since the onset."""

import math
from itertools import accumulate
from statistics import fmean, median
from typing import NamedTuple

from rules.measure.counts import merged, total
from rules.measure.traffic import Point, Traffic
from rules.text.figures import percent

MIN_SCATTER = 0.05
"""Latency that has been steadier than this is still not held to less."""


class Sides(NamedTuple):
    """A service's totals per interval."""

    before: list[Point]
    since: list[Point]
    step: float


class Rise(NamedTuple):
    excess: float
    """Errors, or milliseconds of waiting, beyond the usual, per second. Callers inherit it."""
    deviations: float
    text: str
    values: dict[str, float | str | None]


def around(traffic: Traffic, onset: float) -> Sides:
    sides = Sides([], [], traffic.step)
    for point in merged(traffic.series):
        (sides.since if point.time + traffic.step / 2 >= onset else sides.before).append(point)
    return sides


def error_rise(sides: Sides) -> Rise | None:
    (served, failed), (requests, errors) = total(sides.before), total(sides.since)
    if not served or not requests:
        return None
    expected = failed / served * requests
    # Without the worst tenth of the intervals: only bursts that recur are burstiness.
    lapses = sorted((point.errors - failed / served * point.requests) ** 2 for point in sides.before)
    scatter = sum(lapses[: math.ceil(0.9 * len(lapses))]) / failed if failed else 1
    # The square root of a Poisson count has a standard deviation of one half; bursts widen that.
    deviations = 2 * (math.sqrt(errors) - math.sqrt(expected)) / math.sqrt(max(1, scatter))
    return Rise(
        (errors - expected) / (len(sides.since) * sides.step),
        deviations,
        f"its errors rose from {percent(failed / served)} to {percent(errors / requests)}",
        {"errors": errors, "requests": requests, "errors_before": failed, "requests_before": served},
    )


def latency_rise(sides: Sides) -> Rise | None:
    usual = [point.latency_ms for point in sides.before if point.latency_ms]
    if len(usual) < 3:
        return None
    was = median(usual)
    # Up to where the extra waiting stopped adding up: a recovery must not average the trouble away.
    waited = list(accumulate(((point.latency_ms or was) - was) * point.requests for point in sides.since))
    if not waited or not (now := _latency(sides.since[: waited.index(max(waited)) + 1])):
        return None
    return Rise(
        max(waited) / (len(sides.since) * sides.step),
        (math.log(now) - math.log(was)) / max(MIN_SCATTER, _scatter([math.log(one) for one in usual])),
        f"its latency rose from {was:,.0f} to {now:,.0f} ms",
        {"latency_ms": round(now, 1), "latency_ms_before": round(was, 1)},
    )


def _scatter(values: list[float]) -> float:
    """The standard deviation. `statistics.pstdev` works in exact fractions, which is slow."""
    mean = fmean(values)
    return math.sqrt(fmean([(value - mean) ** 2 for value in values]))


def _latency(points: list[Point]) -> float | None:
    timed = [(point.latency_ms, point.requests) for point in points if point.latency_ms and point.requests]
    return sum(ms * count for ms, count in timed) / sum(count for _, count in timed) if timed else None
