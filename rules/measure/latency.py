"""Latency beyond a service's own variation."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from rules.measure.counts import mean_latency, total
from rules.measure.onset import Spell
from rules.measure.trouble import Trouble, Watch
from rules.metrics import Point

SPREADS = 3 * 1.4826
"""Three standard deviations, in median absolute deviations."""


@dataclass(frozen=True)
class _Run:
    points: list[Point]
    seconds: float
    latency: float


def latency_regression(points: Sequence[Point], watch: Watch) -> Trouble | None:
    timed = [point for point in points if point.latency_ms is not None and point.requests]
    history = [point.latency_ms or 0.0 for point in watch.history(timed)]
    usual = median(history or [0.0])
    if not usual:
        return None
    variation = usual + SPREADS * median(abs(latency - usual) for latency in history)
    limits = watch.limits
    for factor, seconds in (
        (limits.latency_jump, limits.min_rise),
        (limits.latency_creep, limits.latency_creep_for),
    ):
        runs = _runs(timed, max(variation, factor * usual), watch)
        for index, run in reversed(list(enumerate(runs))):
            if _counts(run, seconds, watch) and _stands_out(run, runs[:index], watch):
                first, last = run.points[0].time, run.points[-1].time
                spell = Spell(first, first, last + watch.step, run.seconds, last == timed[-1].time)
                return Trouble(spell, run.latency, usual)
    return None


def _runs(points: Sequence[Point], ceiling: float, watch: Watch) -> list[_Run]:
    """Unbroken runs of slow intervals."""
    runs: list[list[Point]] = []
    for point in points:
        if (point.latency_ms or 0.0) >= ceiling:
            if not runs or point.time - runs[-1][-1].time - watch.step >= watch.limits.recent:
                runs.append([])
            runs[-1].append(point)
    return [_Run(run, len(run) * watch.step, mean_latency(run) or 0.0) for run in runs]


def _counts(run: _Run, seconds: float, watch: Watch) -> bool:
    unrecovered = run.points[-1].time + watch.step >= watch.window.end - watch.limits.recovery
    return unrecovered and run.seconds >= seconds and total(run.points).requests >= watch.limits.min_errors


def _stands_out(run: _Run, earlier: list[_Run], watch: Watch) -> bool:
    """Slow spells that recur are the service's own variation: it must beat all but the worst of them."""
    if len(earlier) < 2:
        return True
    slow, long = sorted(e.latency for e in earlier)[-2], sorted(e.seconds for e in earlier)[-2]
    return run.latency > watch.limits.latency_jump * slow or run.seconds > watch.limits.raised * long
