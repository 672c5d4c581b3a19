"""Latency beyond a service's own variation."""

import math
from collections.abc import Sequence
from statistics import median

from rules.measure.counts import mean_latency, total
from rules.measure.onset import Spell
from rules.measure.traffic import Point
from rules.measure.trouble import Trouble, Watch

SPREADS = 3 * 1.4826
"""Three standard deviations, in median absolute deviations."""

Run = list[Point]


def latency_regression(points: Sequence[Point], watch: Watch) -> Trouble | None:
    timed = [point for point in points if point.latency_ms is not None and point.requests]
    history = [point.latency_ms or 0.0 for point in watch.history(timed)]
    usual = median(history or [0.0])
    if not usual:
        return None
    variation = usual + SPREADS * median(abs(latency - usual) for latency in history)
    thresholds = watch.thresholds
    for factor, seconds in (
        (thresholds.latency_jump, thresholds.min_rise),
        (thresholds.latency_creep, thresholds.latency_creep_for),
    ):
        # Every interval is clearly slow, and their mean is past the factor: one spike cannot carry the rest.
        runs = _runs(timed, max(variation, usual * (1 + factor) / 2), watch)
        for index, whole in reversed(list(enumerate(runs))):
            run = _while_past(whole, factor * usual, math.ceil(seconds / watch.step), watch)
            earlier = [one for one in runs[:index] if _mean(one) >= factor * usual]
            if total(run).requests >= thresholds.min_errors and _stands_out(run, earlier, watch):
                first, last = run[0].time, run[-1].time
                spell = Spell(first, first, last + watch.step, len(run) * watch.step, last == timed[-1].time)
                return Trouble(spell, _mean(run), usual)
    return None


def _mean(run: Run) -> float:
    return mean_latency(run) or 0.0


def _runs(points: Sequence[Point], ceiling: float, watch: Watch) -> list[Run]:
    """Unbroken runs of slow intervals."""
    runs: list[Run] = []
    for point in points:
        if (point.latency_ms or 0.0) >= ceiling:
            if not runs or point.time - runs[-1][-1].time - watch.step >= watch.thresholds.recent:
                runs.append([])
            runs[-1].append(point)
    return runs


def _while_past(run: Run, limit: float, size: int, watch: Watch) -> Run:
    """The run up to the last time that `size` intervals were past the limit, if it has not recovered."""
    horizon = watch.window.end - watch.thresholds.recovery - watch.step
    ends = (end for end in range(len(run), size - 1, -1) if run[end - 1].time >= horizon)
    return next((run[:end] for end in ends if _mean(run[end - size : end]) >= limit), [])


def _stands_out(run: Run, earlier: list[Run], watch: Watch) -> bool:
    """Slow spells that recur are the service's own variation: it must beat all but the worst of them."""
    if len(earlier) < 2:
        return True
    slow, long = sorted(map(_mean, earlier))[-2], sorted(map(len, earlier))[-2]
    return _mean(run) > watch.thresholds.latency_jump * slow or len(run) > watch.thresholds.raised * long
