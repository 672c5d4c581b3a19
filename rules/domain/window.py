"""The time that a run reads."""

import math
from dataclasses import dataclass
from typing import NamedTuple

DAY = 86400


class TimeSpan(NamedTuple):
    since: float
    until: float


@dataclass(frozen=True)
class Window:
    """In Unix seconds."""

    since: float
    """How far back sources read: enough for an early onset and the baseline before it."""
    start: float
    """Roughly when the incident began or was noticed."""
    end: float
    """Evidence after this is ignored."""
    resolution: float
    """The width of interval for a source that chooses its own."""
    history: tuple[tuple[float, float], ...] = ()
    """Earlier spans, oldest first, that metrics are read for at a coarse step. They end by `since`."""

    def interval_of(self, time: float) -> float:
        """The start of the interval that holds `time`. One interval begins exactly at `start`."""
        return self.start + math.floor((time - self.start) / self.resolution) * self.resolution

    @property
    def poll_interval(self) -> float:
        """Seconds between polls for new intervals: soon after each, without hammering the sources."""
        return max(1.0, self.resolution / 4)
