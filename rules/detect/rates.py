"""One signal of one slice, in the form that the test takes: events and exposure in each interval."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from rules.stats.comparison import Counts


@dataclass(frozen=True)
class Rates:
    """Errors are events in requests, and restarts are events in minutes.

    Latency counts as events too: a request that takes twice the typical time is two events.
    """

    step: float
    times: Sequence[float]
    events: Sequence[float]
    exposure: Sequence[float]
    """Above 0. Where a slice has several endpoints, a request weighs as much as its endpoint usually adds."""
    requests: Sequence[float]
    """The exposure without those weights."""
    unit: float = 1.0
    """The signal's value at a rate of 1: for latency, the typical milliseconds."""

    @classmethod
    def of(
        cls,
        step: float,
        times: Sequence[float],
        events: Sequence[float],
        exposure: Sequence[float],
        requests: Sequence[float] | None = None,
        unit: float = 1.0,
    ) -> "Rates":
        """The rates of the intervals that have any exposure."""
        columns = (times, events, exposure, requests or exposure)
        if not all(exposure):
            times, events, kept, requests = (list(compress(column, exposure)) for column in columns)
            return cls(step, times, events, kept, requests, unit)
        return cls(step, *columns, unit)

    @property
    def end(self) -> float:
        """The end of the last interval."""
        return self.times[-1] + self.step

    def between(self, since: float = -math.inf, until: float = math.inf) -> range:
        """The indexes of the intervals that start in this span."""
        return range(bisect_left(self.times, since), bisect_left(self.times, until))

    def total(self, indexes: Iterable[int]) -> Counts:
        return self._sum(indexes, self.exposure)

    def unweighted_total(self, indexes: Iterable[int]) -> Counts:
        return self._sum(indexes, self.requests)

    def unweighted(self) -> "Rates":
        return replace(self, exposure=self.requests)

    def after(self, past: "Rates") -> "Rates":
        """These rates, preceded by those of `past` from before the first of them."""
        size = len(past.between(until=self.times[0])) if self.times else 0
        return replace(
            self,
            times=[*past.times[:size], *self.times],
            events=[*(one * past.unit / self.unit for one in past.events[:size]), *self.events],
            exposure=[*past.exposure[:size], *self.exposure],
            requests=[*past.requests[:size], *self.requests],
        )

    def _sum(self, indexes: Iterable[int], exposure: Sequence[float]) -> Counts:
        chosen = list(indexes)
        # Rounded, so that floating-point dust can never become the divisor of a ratio.
        return Counts(*(round(math.fsum([side[i] for i in chosen]), 6) for side in (self.events, exposure)))
