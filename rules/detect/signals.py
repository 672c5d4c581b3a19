"""What counts as worse, for each signal. This table is all that differs between their tests."""

import math
from typing import NamedTuple

from rules.domain.anomaly import AnomalySignal, Unit
from rules.domain.thresholds import Thresholds
from rules.stats.comparison import Comparison

UNITS: dict[AnomalySignal, Unit] = {
    "errors": "share",
    "restarts": "count",
    "latency": "ms",
    "reporting": "share",
    "rejections": "share",
    "successes": "per_minute",
    "latency_p99": "ms",
}
"""Each signal's unit, the most urgent signal first."""


class Criteria(NamedTuple):
    signal: AnomalySignal
    factor: float
    """How many times worse than the reference is an anomaly."""
    min_events: float
    """With fewer events than this, an anomaly is in doubt."""
    min_change: float = 0.0
    """In the signal's own unit."""
    min_seconds: float = 0.0
    creep: float | None = None
    """A smaller factor, which counts once it has lasted `latency_creep_for`."""
    old_onsets: bool = False
    """Whether an episode may begin with a mild rise before `onset_lookback` too."""

    @property
    def falls(self) -> bool:
        """Whether less is worse."""
        return self.signal == "successes"

    @property
    def least_factor(self) -> float:
        return min(self.factor, self.creep or math.inf)

    @property
    def raised(self) -> float:
        """Halfway to an anomaly. An episode is unbroken for as long as the signal stays past this."""
        return (1 + self.least_factor) / 2

    @property
    def clearly_raised(self) -> float:
        """Halfway to `factor`: how much worse another slice must be to share an anomaly."""
        return (1 + self.factor) / 2

    def oriented(self, comparison: Comparison) -> Comparison:
        """The comparison in which worse is a rise."""
        return comparison.reversed() if self.falls else comparison


def criteria_for(signal: AnomalySignal, thresholds: Thresholds) -> Criteria:
    t = thresholds
    match signal:
        case "errors":
            return Criteria(signal, t.ratio, t.min_errors)
        case "latency" | "latency_p99":
            return Criteria(
                signal, t.latency_jump, t.min_errors, t.latency_min_ms, t.min_rise, t.latency_creep
            )
        case "rejections":
            return Criteria(signal, t.ratio, t.min_errors, t.rejected_share, t.min_rise)
        case "successes":
            return Criteria(signal, 1 / t.traffic_at_change, 2 * t.min_errors, min_seconds=t.recent)
        case "restarts":
            return Criteria(signal, t.ratio, t.min_restarts)
        case "reporting":
            return Criteria(signal, t.ratio, t.missed_intervals, min_seconds=t.recent)
