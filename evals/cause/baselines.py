"""One-line guesses at the cause, which the ranking has to beat."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean

from rules.domain.evidence import Evidence
from rules.domain.results import value_of
from rules.domain.series import one_breakdown


def largest_latency_ratio(evidence: Evidence) -> str:
    """The service whose mean latency since the start time is the most times that before it."""
    metrics, start, ratios = value_of(evidence.metrics), evidence.window.start, {}
    for one in metrics.services if metrics else ():
        parts = one_breakdown(one.series, "latency")
        points = [point for part in parts for point in zip(part.times, part.values, strict=True)]
        before, since = ([ms for time, ms in points if (time >= start) == side] for side in (False, True))
        if since and any(before):
            ratios[one.service] = fmean(since) / fmean(before)
    return max(ratios, key=ratios.__getitem__, default="")


def most_error_lines(evidence: Evidence) -> str:
    """The service that logged the most errors since the start time."""
    logs, counts = value_of(evidence.logs), Counter[str]()
    for group in logs.groups if logs else ():
        if group.level in ("error", "fatal"):
            counts[group.service] += sum(
                count for time, count in group.counts if time >= evidence.window.start
            )
    return max(+counts, key=counts.__getitem__, default="")


BASELINES: dict[str, Callable[[Evidence], str]] = {
    "largest latency ratio": largest_latency_ratio,
    "most error lines": most_error_lines,
    "the service asked about": lambda evidence: evidence.service,
}
