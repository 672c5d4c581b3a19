"""Follow extra errors and extra waiting down the call graph, to where no callee accounts for them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean, median, pstdev
from typing import NamedTuple

from rules.citations import EvidenceItem
from rules.metrics import Point, Traffic
from rules.readings import value_of
from rules.suspects.clue import Clue, Scene, clearness, percent
from rules.times import moment


class Rise(NamedTuple):
    excess: float
    """Errors, or milliseconds of waiting, beyond the usual, per second. Callers inherit it."""
    deviations: float
    text: str
    values: dict[str, float | str | None]


def metric_clues(scene: Scene) -> Iterator[Clue]:
    metrics = value_of(scene.evidence.metrics) or ()
    sides = {traffic.service: (*around(traffic, scene.onset), traffic.step) for traffic in metrics}
    measures: tuple[Callable[[list[Point], list[Point], float], Rise], ...] = (_errors, _waiting)
    for measure in measures:
        rises = {service: measure(*side) for service, side in sides.items() if side[0] and side[1]}
        if scene.evidence.service in rises:
            yield from _follow(scene, rises)


def around(traffic: Traffic, onset: float) -> tuple[list[Point], list[Point]]:
    """The service's totals per interval, before the onset and since."""
    intervals = defaultdict(list)
    for series in traffic.series:
        for point in series.points:
            intervals[point.time].append(point)
    sides: tuple[list[Point], list[Point]] = ([], [])
    for time, points in sorted(intervals.items()):
        timed = [(p.latency_ms, p.requests) for p in points if p.latency_ms is not None and p.requests]
        latency = fmean(*zip(*timed, strict=True)) if timed else None
        total = Point(time, sum(p.requests for p in points), sum(p.errors for p in points), latency)
        sides[time + traffic.step / 2 >= onset].append(total)
    return sides


def _follow(scene: Scene, rises: dict[str, Rise]) -> Iterator[Clue]:
    service = scene.evidence.service
    whole = rises[service]
    if whole.deviations < 1 or whole.excess <= 0:
        return
    reached = {service: (clearness(whole.deviations + 1), "")}
    for caller in [service, *scene.graph.dependencies(service)]:
        if caller not in reached:
            continue
        blame, victim = reached[caller]
        rise, passed = rises.get(caller), 0.0
        for callee in scene.graph.callees(caller):
            # Blame passes through a service that has no metrics, such as a proxy.
            share = _share(rises[callee], rise or whole) if callee in rises else 1.0
            passed = max(passed, share if callee in rises else 0.0)
            if blame * share > reached.get(callee, (0, ""))[0]:
                reached[callee] = (blame * share, caller if rise else victim)
        if rise:
            yield _clue(scene, caller, rise, blame * (1 - passed), victim)


def _share(callee: Rise, caller: Rise) -> float:
    """How well a callee accounts for its caller's rise. Half will do: retries and queues multiply it."""
    return clearness(callee.deviations) * min(1.0, 2 * callee.excess / caller.excess)


def _clue(scene: Scene, service: str, rise: Rise, strength: float, victim: str) -> Clue:
    item = EvidenceItem(
        source="metrics", service=service, text=rise.text, time=moment(scene.onset), values=rise.values
    )
    return Clue(service, strength, rise.text, (item,), (victim,) if victim else ())


def _errors(before: list[Point], since: list[Point], step: float) -> Rise:
    (served, failed), (requests, errors) = (
        (sum(point.requests for point in side), sum(point.errors for point in side))
        for side in (before, since)
    )
    rate = failed / served if served else 0.0
    expected = rate * requests
    scatter = sum((point.errors - rate * point.requests) ** 2 for point in before) / failed if failed else 1
    # The square root of a Poisson count has a standard deviation of one half; bursts widen that.
    deviations = 2 * (math.sqrt(errors) - math.sqrt(expected)) / math.sqrt(max(1, scatter))
    return Rise(
        (errors - expected) / (len(since) * step),
        deviations,
        f"its errors rose from {percent(failed, served)} to {percent(errors, requests)}",
        {"errors": errors, "requests": requests, "errors_before": failed, "requests_before": served},
    )


def _waiting(before: list[Point], since: list[Point], step: float) -> Rise:
    usual = [point.latency_ms for point in before if point.latency_ms]
    timed = [(point.latency_ms, point.requests) for point in since if point.latency_ms]
    if len(usual) < 3 or not timed:
        return Rise(0, 0, "", {})
    was, now = median(usual), fmean(*zip(*timed, strict=True))
    scatter = max(0.05, pstdev(map(math.log, usual)))
    return Rise(
        (now - was) * sum(requests for _, requests in timed) / (len(since) * step),
        math.log(now / was) / scatter,
        f"its latency rose from {was:,.0f} to {now:,.0f} ms",
        {"latency_ms": round(now, 1), "latency_ms_before": round(was, 1)},
    )
