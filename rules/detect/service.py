"""Finds one service's anomalies, by running the same test on each signal of each slice."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property

from rules.detect import gauges
from rules.detect.anomaly import Anomaly, worst_first
from rules.detect.context import DetectionContext
from rules.detect.episodes import Timeline
from rules.detect.excuses import Excuses, with_excuses_of_whole
from rules.detect.high_rate import high_error_rate
from rules.detect.judge import Subject, latest_anomaly
from rules.detect.lookback import Lookback, ended_incidents
from rules.detect.reference import reference_before
from rules.detect.restarts import restart_rates
from rules.detect.screening import screening_score
from rules.detect.signals import Criteria, criteria_for
from rules.detect.slice_histories import SliceHistories, SliceRates
from rules.detect.slices import Slice, Traffic
from rules.detect.versions import Versions, beside_old
from rules.detect.warm_up import with_recovery, with_warm_up
from rules.domain.anomaly import AnomalySignal
from rules.domain.changes import Crash
from rules.domain.series import ServiceMetrics

SLICINGS = ((), ("endpoint",), ("version",), ("endpoint", "version"), ("instance",), ("zone",))
MOST_TESTED = 200
"""Of one signal's slices of one kind, only this many get the full test: those with the highest scores."""
_UNSEEN_DRIFT = 0.2
"""Error rates wander by about this much, which a slice has too few errors to show."""


class Detector:
    """Finds one service's anomalies."""

    def __init__(
        self,
        metrics: ServiceMetrics,
        context: DetectionContext,
        deployed: Sequence[str] = (),
        crashes: Sequence[Crash] = (),
    ) -> None:
        """`deployed` holds the service's versions, oldest first."""
        self.metrics, self.context, self._crashes = metrics, context, crashes
        window, t = context.window, context.thresholds
        lately = [one.since for one in context.rollouts if one.since >= context.earliest_onset]
        known_before = min(window.start, *lately[-1:], window.end - t.recovery)
        self.traffic = Traffic(metrics.series, window.since, window.end, known_before)
        self.versions = Versions(self.traffic, deployed, t)
        self._lookback = Lookback(metrics.history, context)
        self._histories = SliceHistories(self.traffic, self.versions, self._lookback, context)
        self._excuses = Excuses(self.traffic, self._lookback, context)
        self._whole = cache(self._whole_timelines)
        self._drift = cache(self._drift_of_slices)

    @cached_property
    def candidates(self) -> list[Anomaly]:
        """Every recent rise, worst first, those with an excuse too."""
        found = [self._with_warm_up_and_recovery(one) for one in (*self._of_requests(), *self._of_gauges())]
        found = with_excuses_of_whole(found, self.context)
        errors = [one for one in found if one.signal == "errors" and not one.labels]
        if self.traffic.times and not any(one.confirmed for one in errors):
            whole = Subject(self.metrics.service, {}, self.traffic.end)
            if high := high_error_rate(self.traffic.whole_rates("errors"), whole, self.context):
                found = [one for one in found if one not in errors] + [self._with_warm_up_and_recovery(high)]
        return sorted(found, key=worst_first)

    @cached_property
    def anomalies(self) -> list[Anomaly]:
        """The candidates that have no excuse, worst first."""
        return [one for one in self.candidates if not one.excuse]

    def whole(self, signal: AnomalySignal) -> Timeline:
        """The whole service's timeline of a signal that its requests show."""
        return self._whole(signal)[0]

    def _with_warm_up_and_recovery(self, anomaly: Anomaly) -> Anomaly:
        return with_recovery(with_warm_up(anomaly, self.context), self.context)

    def _of_requests(self) -> Iterator[Anomaly]:
        signals: list[AnomalySignal] = ["errors", "successes"]
        signals += ["latency"] if self.traffic.has("latency") else []
        signals += ["rejections"] if self.traffic.has("rejected") else []
        for names in SLICINGS if self.traffic.times else ():
            parts = self._slices(names)
            # Traffic moves between versions and instances all the time.
            for signal in (one for one in signals if one != "successes" or set(names) <= {"endpoint"}):
                yield from self._of_slices(
                    signal, (self._histories.rates(signal, one) for one in parts), len(parts)
                )

    def _of_gauges(self) -> Iterator[Anomaly]:
        series, context = self.metrics.series, self.context
        if restarts := restart_rates(series, self._crashes, context):
            yield from self._of_slices("restarts", [SliceRates({}, restarts)], 1)
        if reporting := gauges.reporting_rates(self.traffic, series, context.window):
            yield from self._of_slices("reporting", [SliceRates({}, reporting)], 1)
        percentiles = gauges.percentile_rates(self.traffic, series) if self.traffic.times else []
        yield from self._of_slices("latency_p99", (SliceRates(*one) for one in percentiles), len(percentiles))

    def _slices(self, names: tuple[str, ...]) -> list[Slice]:
        """The slices by these labels, without those that equal a larger slice."""
        if "version" in names:
            apart = set(filter(self.versions.overlaps_another, self.versions.served))
            several = apart and (names == ("version",) or len(self.traffic.by("endpoint")) > 1)
            return (
                [one for one in self.traffic.by(*names) if one.labels["version"] in apart] if several else []
            )
        parts = self.traffic.by(*names)
        return (
            []
            if names and len(parts) == 1 and len(parts[0].cells) >= len(self.traffic.whole.cells)
            else parts
        )

    def _of_slices(
        self, signal: AnomalySignal, slices: Iterable[SliceRates], count: int
    ) -> Iterator[Anomaly]:
        criteria = criteria_for(signal, self.context.thresholds)
        scored = ((self._score(one, criteria), one) for one in slices if any(one.rates.events))
        for _, one in heapq.nlargest(
            MOST_TESTED, (pair for pair in scored if pair[0]), key=lambda pair: pair[0]
        ):
            from_requests = signal in ("errors", "latency", "rejections", "successes")
            end = one.rates.end if signal in ("restarts", "reporting") else self.traffic.end
            drift = self._drift(signal) if from_requests and one.labels else 0.0
            timelines = (
                self._whole(signal) if from_requests and not one.labels else self._timelines(one, criteria)
            )
            yield from self._tested(
                one, *timelines, Subject(self.metrics.service, one.labels, end, count, drift)
            )

    def _score(self, part: SliceRates, criteria: Criteria) -> float:
        score = screening_score(part.rates, criteria, self.context)
        if score or not self._lookback.covers(criteria.signal, part.labels):
            return score
        long = self._lookback.continued(part.rates, criteria.signal, part.labels)
        return screening_score(long, self._lookback.criteria(criteria), self.context)

    def _drift_of_slices(self, signal: AnomalySignal) -> float:
        """A slice drifts at least as much as its service."""
        drift = reference_before(self.whole(signal), self.context.window.start).noise.drift
        return max(drift, _UNSEEN_DRIFT) if signal == "errors" else drift

    def _whole_timelines(self, signal: AnomalySignal) -> tuple[Timeline, Timeline | None]:
        whole = SliceRates({}, self.traffic.whole_rates(signal))
        return self._timelines(whole, criteria_for(signal, self.context.thresholds))

    def _timelines(self, part: SliceRates, criteria: Criteria) -> tuple[Timeline, Timeline | None]:
        """The slice's timeline at the fine step, and at the coarse step if the lookback covers it."""
        context, lookback, coarse = self.context, self._lookback, None
        if part.rates.times and lookback.covers(criteria.signal, part.labels):
            long = lookback.continued(part.rates, criteria.signal, part.labels)
            coarse = Timeline(long, lookback.criteria(criteria), context)
            context = context._replace(not_usual=[*context.not_usual, *ended_incidents(coarse)])
        return Timeline(part.rates, criteria, context), coarse

    def _tested(
        self, part: SliceRates, fine: Timeline, coarse: Timeline | None, subject: Subject
    ) -> Iterator[Anomaly]:
        """The latest anomaly at the fine step, and any older one that only the lookback shows."""
        if recent := latest_anomaly(fine, subject):
            recent = beside_old(recent, part.old_version, part.old, fine, subject) if part.old else recent
            yield (recent := self._excuses.applied(recent))
        lasting = latest_anomaly(coarse, subject) if coarse else None
        if lasting and lasting.confirmed and lasting.onset < self.context.earliest_onset:
            is_the_same = (
                recent and not recent.excuse and recent.onset < lasting.onset + 3 * lasting.rates.step
            )
            if not is_the_same and self._excuses.applied(lasting).confirmed:
                yield lasting
