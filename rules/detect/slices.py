"""A service's request series, grouped by label into slices."""

import math
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from operator import mul
from typing import NamedTuple

from rules.detect.rates import Rates
from rules.domain.anomaly import AnomalySignal
from rules.domain.series import Labels, Series, Signal

Column = Sequence[float]
_PRIOR_ERRORS = 2.0
"""An endpoint's errors must outweigh this many before it is taken to differ from its service."""
_SMALLEST_MS = 0.001


class Cell(NamedTuple):
    """The smallest slice that a source distinguishes, with one value for each of the service's intervals."""

    labels: Labels
    requests: Column
    errors: Column
    rejected: Column
    timed: Column
    """The requests whose latency is known."""
    milliseconds: Column
    """Their durations, added up."""


class Slice(NamedTuple):
    labels: Labels
    cells: Sequence[Cell]

    def column(self, of: Callable[[Cell], Column]) -> Column:
        return _added([of(cell) for cell in self.cells])


class Traffic:
    """One service's requests, on the grid of the intervals in which it reported."""

    def __init__(self, series: Iterable[Series], since: float, until: float, known_before: float) -> None:
        """Endpoints that had no request before `known_before` count as new."""
        self._series = list(series)
        self._signals = {one.signal for one in self._series}
        counted = [one for one in self._series if one.signal == "requests"]
        self.step = max((one.step for one in counted), default=60.0)
        last = until - self.step + 0.001
        self.times = sorted(
            time for time in set().union(*(one.times for one in counted)) if since <= time <= last
        )
        self._known = bisect_left(self.times, known_before)
        self._zeros = (0.0,) * len(self.times)
        self._grid = tuple(self.times)
        self._breakdowns = self._cells() if self.times else {}
        self._groups = cache(self._grouped)
        self.whole = self.select({})
        self.whole_rates = cache(lambda signal: self.rates(signal, self.whole))

    @property
    def end(self) -> float:
        """The end of the last interval."""
        return self.times[-1] + self.step

    def has(self, signal: Signal) -> bool:
        return signal in self._signals

    def by(self, *names: str) -> list[Slice]:
        """The slices that have a value for each of these labels."""
        return [one for key, one in sorted(self._groups(tuple(sorted(names))).items()) if all(key)]

    def select(self, labels: Labels) -> Slice:
        """The slice with these labels. It has no cells if the metrics do not show it."""
        names = tuple(sorted(labels))
        return self._groups(names).get(tuple(labels[name] for name in names)) or Slice(labels, [])

    def rates_of(self, signal: AnomalySignal, labels: Labels) -> Rates | None:
        """The rates of the slice with these labels. None if the metrics do not show it."""
        rates = self.rates(signal, self.select(labels)) if labels else self.whole_rates(signal)
        return rates if rates.times else None

    def rates(self, signal: AnomalySignal, part: Slice) -> Rates:
        """The slice's rates, weighted by endpoint so that a shift of traffic is no rise."""
        if not part.cells:
            return Rates(self.step, (), (), (), ())
        if signal == "latency":
            timed = part.column(lambda cell: cell.timed)
            expected = self._weighted(part, lambda cell: cell.timed, self._usual_ms)
            unit = max(_SMALLEST_MS, math.fsum(expected) / (math.fsum(timed) or 1))
            events = [one / unit for one in part.column(lambda cell: cell.milliseconds)]
            return Rates.of(self.step, self.times, events, [one / unit for one in expected], timed, unit)
        requests = part.column(lambda cell: cell.requests)
        if signal == "errors":
            mixed = "endpoint" not in part.labels and len(self._endpoints) > 1
            weighted = (
                self._weighted(part, lambda cell: cell.requests, self._error_weights) if mixed else requests
            )
            return Rates.of(self.step, self.times, part.column(lambda cell: cell.errors), weighted, requests)
        rejected = part.column(lambda cell: cell.rejected)
        if signal == "rejections":
            return Rates.of(self.step, self.times, rejected, requests)
        columns = zip(requests, part.column(lambda cell: cell.errors), rejected, strict=True)
        successes = [max(0.0, total - failed - refused) for total, failed, refused in columns]
        return Rates.of(self.step, self.times, successes, [self.step / 60] * len(successes))

    def aligned(self, series: Series | None) -> Column:
        """The series' value in each interval, or 0."""
        if series is None:
            return self._zeros
        first = bisect_left(series.times, self.times[0])
        if series.times[first : first + len(self._grid)] == self._grid:
            return series.values[first : first + len(self._grid)]
        values = dict(zip(series.times, series.values, strict=True))
        return [values.get(time, 0.0) for time in self.times]

    def _cells(self) -> dict[frozenset[str], list[Cell]]:
        signals: defaultdict[frozenset[tuple[str, str]], dict[Signal, Series]] = defaultdict(dict)
        for one in self._series:
            signals[frozenset(one.labels.items())][one.signal] = one
        breakdowns = defaultdict(list)
        for found in signals.values():
            if "requests" in found:
                breakdowns[frozenset(found["requests"].labels)].append(self._cell(found))
        return breakdowns

    def _cell(self, signals: dict[Signal, Series]) -> Cell:
        requests = self.aligned(signals["requests"])
        timed: Column = self._zeros
        milliseconds: Column = self._zeros
        if latency := signals.get("latency"):
            timed, milliseconds = requests, array("d", map(mul, requests, self.aligned(latency)))
            if latency.times != signals["requests"].times:
                measured = set(latency.times)
                timed = [n * (time in measured) for time, n in zip(self.times, requests, strict=True)]
        errors, rejected = self.aligned(signals.get("errors")), self.aligned(signals.get("rejected"))
        return Cell(signals["requests"].labels, requests, errors, rejected, timed, milliseconds)

    def _grouped(self, names: tuple[str, ...]) -> dict[tuple[str, ...], Slice]:
        fitting = [key for key in self._breakdowns if key.issuperset(names)]
        best = min(fitting, key=lambda key: ("endpoint" not in key, len(key), sorted(key)), default=None)
        groups: defaultdict[tuple[str, ...], list[Cell]] = defaultdict(list)
        for cell in [] if best is None else self._breakdowns[best]:
            groups[tuple(cell.labels[name] for name in names)].append(cell)
        return {key: Slice(dict(zip(names, key, strict=True)), cells) for key, cells in groups.items()}

    @cached_property
    def _endpoints(self) -> dict[str, Slice]:
        return {key[0]: one for key, one in self._groups(("endpoint",)).items()} or {"": self.whole}

    @cached_property
    def _usual_ms(self) -> dict[str, float]:
        """Each endpoint's mean latency. A new one's is its own since it came, so that it is never slow."""
        usual = {}
        for name, part in self._endpoints.items():
            timed, milliseconds = part.column(lambda c: c.timed), part.column(lambda c: c.milliseconds)
            until = self._known if any(timed[: self._known]) else None
            usual[name] = max(_SMALLEST_MS, sum(milliseconds[:until]) / (sum(timed[:until]) or 1))
        return usual

    @cached_property
    def _error_weights(self) -> dict[str, float]:
        """Each endpoint's usual error rate over its service's. A new one is held to the service's."""
        known = {
            name: (
                sum(part.column(lambda c: c.errors)[: self._known]),
                sum(part.column(lambda c: c.requests)[: self._known]),
            )
            for name, part in self._endpoints.items()
        }
        errors, requests = map(sum, zip(*known.values(), strict=True))
        rate = errors / requests if requests else 0.0
        return {name: (k + _PRIOR_ERRORS) / (n * rate + _PRIOR_ERRORS) for name, (k, n) in known.items()}

    def _weighted(self, part: Slice, of: Callable[[Cell], Column], weights: dict[str, float]) -> Column:
        if part.cells[0].labels.keys() == self.whole.cells[0].labels.keys():
            factors = [weights[cell.labels.get("endpoint", "")] for cell in part.cells]
            if len(factors) == 1:
                return [factors[0] * one for one in of(part.cells[0])]
            return [sum(map(mul, factors, row)) for row in zip(*map(of, part.cells), strict=True)]
        # This breakdown has no endpoints, so it is taken to have the whole service's mix of them.
        whole = zip(
            part.column(of), self._weighted(self.whole, of, weights), self.whole.column(of), strict=True
        )
        return [own * weighted / plain if plain else 0.0 for own, weighted, plain in whole]


def endpoint_of(labels: Labels) -> Labels:
    """The labels of the slice's endpoint, or of the whole service if it names none."""
    return {name: value for name, value in labels.items() if name == "endpoint"}


def _added(columns: Sequence[Column]) -> Column:
    return columns[0] if len(columns) == 1 else list(map(sum, zip(*columns, strict=True)))
