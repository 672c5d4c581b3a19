"""The error rate around the incident, in few enough points for one line of a screen."""

import math

from rules.domain.anomaly import Chart
from rules.measure.counts import between, total
from rules.measure.facts import Facts
from rules.text.times import moment

SLICES = 32


def chart_of(facts: Facts) -> Chart | None:
    """The incident takes the last third at most, so that the baseline shows beside it."""
    if facts.measured is None:
        return None
    points, step = facts.measured.points, facts.measured.step
    # Metrics that stop early leave a visible blank.
    end = points[-1].time + step * max(1, math.floor((facts.window.end - points[-1].time) / step))
    wanted = min(3 * (end - (facts.onset or facts.window.start)), end - points[0].time)
    width = step * max(1, math.ceil(wanted / SLICES / step))
    count = min(SLICES, math.ceil((end - points[0].time) / width))
    since = end - count * width
    slices = [total(between(points, since + n * width, since + (n + 1) * width)) for n in range(count)]
    rates = tuple(round(one.rate, 6) if one.requests else None for one in slices)
    return Chart(since=moment(since), step_seconds=width, rates=rates)
