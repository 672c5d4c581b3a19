"""All of one service's anomalies: the same test, on each signal of each slice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

from rules.detect import gauges
from rules.detect.anomaly import Anomaly, worst_first
from rules.detect.context import Context
from rules.detect.episodes import Timeline
from rules.detect.excuses import happens_daily, with_recovery, with_warm_up
from rules.detect.high_rate import high_error_rate
from rules.detect.judge import Subject, latest_anomaly
from rules.detect.look_back import LookBack, ended_incidents
from rules.detect.rates import Rates
from rules.detect.reference import reference_before
from rules.detect.restarts import restart_rates
from rules.detect.screening import may_be_worse
from rules.detect.signals import criteria_for
from rules.detect.slices import Slice, Traffic, endpoint_of
from rules.detect.successes import gained_elsewhere, judged_fall, replaces_successes
from rules.detect.versions import Versions, beside_old, with_old_as_past
from rules.domain.anomaly import AnomalySignal
from rules.domain.changes import Crash
from rules.domain.series import Labels, ServiceMetrics
from rules.domain.window import DAY

SLICINGS = (("endpoint",), ("version",), ("endpoint", "version"), ("instance",), ("zone",))


class Detector:
    """Finds one service's anomalies."""

    def __init__(
        self,
        metrics: ServiceMetrics,
        context: Context,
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
        self._look_back = LookBack(metrics.history, context)
        self._gained_elsewhere = cache(lambda onset: gained_elsewhere(self.traffic, onset, context))
        self._whole = cache(self._whole_timelines)

    @cached_property
    def candidates(self) -> list[Anomaly]:
        """Every recent rise, worst first, those with an excuse too."""
        found = [self._in_time(one) for one in (*self._of_requests(), *self._of_gauges())]
        errors = [one for one in found if one.signal == "errors" and not one.labels]
        if self.traffic.times and not any(one.confirmed for one in errors):
            high = high_error_rate(self.whole("errors"), Subject(self.metrics.service, {}, self.traffic.end))
            found = [one for one in found if one not in errors] + [self._in_time(high)] if high else found
        return sorted(found, key=worst_first)

    @cached_property
    def anomalies(self) -> list[Anomaly]:
        """Those without an excuse, worst first."""
        return [one for one in self.candidates if not one.excuse]

    def whole(self, signal: AnomalySignal) -> Timeline:
        """The whole service's timeline of a signal that its requests show."""
        return self._whole(signal)[0]

    def _in_time(self, anomaly: Anomaly) -> Anomaly:
        return with_recovery(with_warm_up(anomaly, self.context), self.context)

    def _of_requests(self) -> Iterator[Anomaly]:
        if not self.traffic.times:
            return
        signals: list[AnomalySignal] = ["errors", "successes"]
        signals += ["latency"] if self.traffic.has("latency") else []
        signals += ["rejections"] if self.traffic.has("rejected") else []
        slicings = {names: self._slices(names) for names in SLICINGS}
        for signal in signals:
            whole = Subject(self.metrics.service, {}, self.traffic.end)
            yield from self._tested(*self._whole(signal), whole)
            drift = reference_before(self.whole(signal), self.context.window.start).noise.drift
            for names, parts in slicings.items():
                # Traffic moves between versions and instances all the time.
                for part in parts if signal != "successes" or names == ("endpoint",) else ():
                    subject = whole._replace(labels=part.labels, tries=len(parts), least_drift=drift)
                    yield from self._of_slice(signal, part, subject)

    def _slices(self, names: tuple[str, ...]) -> list[Slice]:
        """Without those that are just a larger slice under another name."""
        parts = self.traffic.by(*names)
        if "version" in names:
            apart = set(filter(self.versions.has_company, self.versions.served))
            several = names == ("version",) or len(self.traffic.by("endpoint")) > 1
            return [one for one in parts if several and one.labels["version"] in apart]
        return [] if len(parts) == 1 and len(parts[0].cells) >= len(self.traffic.whole.cells) else parts

    def _of_slice(self, signal: AnomalySignal, part: Slice, subject: Subject) -> Iterator[Anomaly]:
        own = self.traffic.rates(signal, part)
        if not (own.times and any(own.events)):
            return
        name = self.versions.old_beside(part.labels["version"]) if "version" in part.labels else None
        old = self.traffic.rates_of(signal, {**part.labels, "version": name}) if name else None
        rates = self._with_past(signal, part.labels, own)
        if old and name and self._needs_old_as_past(rates, part.labels["version"]):
            rates = with_old_as_past(own, old)
        fine, coarse = self._timelines(signal, part.labels, rates)
        yield from self._tested(fine, coarse, subject, (name, old) if name and old else None)

    def _of_gauges(self) -> Iterator[Anomaly]:
        series, window = self.metrics.series, self.context.window
        percentiles = gauges.percentile_rates(self.traffic, series) if self.traffic.times else []
        tested: list[tuple[AnomalySignal, Labels, Rates | None]] = [
            ("restarts", {}, restart_rates(series, self._crashes, self.context)),
            ("reporting", {}, gauges.reporting_rates(self.traffic, series, window)),
            *(("latency_p99", labels, rates) for labels, rates in percentiles),
        ]
        for signal, labels, rates in tested:
            if not rates:
                continue
            criteria, subject = (
                criteria_for(signal, self.context.thresholds),
                Subject(self.metrics.service, labels, rates.end),
            )
            if signal == "latency_p99":
                subject = subject._replace(end=self.traffic.end, tries=len(percentiles))
            fine = (
                Timeline(rates, criteria, self.context)
                if may_be_worse(rates, criteria, self.context)
                else None
            )
            looks_back = signal == "restarts" and any(rates.events) and self._look_back.history(signal, {})
            coarse = self._look_back.timeline(rates, criteria, {}, rates.end) if looks_back else None
            yield from self._tested(fine, coarse, subject)

    def _whole_timelines(self, signal: AnomalySignal) -> tuple[Timeline, Timeline | None]:
        fine, coarse = self._timelines(signal, {}, self.traffic.rates(signal, self.traffic.whole))
        assert fine, "only slices are screened"
        return fine, coarse

    def _timelines(
        self, signal: AnomalySignal, labels: Labels, rates: Rates
    ) -> tuple[Timeline | None, Timeline | None]:
        """At the fine step and at the coarse one. None for a slice that the screening finds well."""
        context, criteria = self.context, criteria_for(signal, self.context.thresholds)
        has_history = rates.times and labels.keys() <= {"endpoint"}
        coarse = self._look_back.timeline(rates, criteria, labels, self.traffic.end) if has_history else None
        if labels and not may_be_worse(rates, criteria, context):
            return None, coarse
        not_usual = [*context.not_usual, *(ended_incidents(coarse) if coarse else ())]
        return Timeline(rates, criteria, context._replace(not_usual=not_usual)), coarse

    def _tested(
        self,
        fine: Timeline | None,
        coarse: Timeline | None,
        subject: Subject,
        old: tuple[str, Rates] | None = None,
    ) -> Iterator[Anomaly]:
        """The latest anomaly at the fine step, and any older one that only the long look back shows."""
        recent, lasting = (latest_anomaly(one, subject) if one else None for one in (fine, coarse))
        if fine and recent:
            recent = beside_old(recent, *old, fine, subject) if old else recent
            yield (recent := self._excused(recent))
        if lasting and lasting.confirmed and lasting.onset < self.context.earliest_onset:
            is_the_same = (
                recent and not recent.excuse and recent.onset < lasting.onset + 3 * lasting.rates.step
            )
            if not is_the_same and (lasting := self._excused(lasting)).confirmed:
                yield lasting

    def _with_past(self, signal: AnomalySignal, labels: Labels, own: Rates) -> Rates:
        """A new version or instance takes over the past of the slice that it is part of.

        So does a new endpoint for errors, but not for latency: it may be slow by nature.
        """
        if own.times[0] <= self.traffic.times[0]:
            return own
        if labels.keys() != {"endpoint"}:
            endpoint = endpoint_of(labels)
            parent = self.traffic.rates_of(signal, endpoint) if endpoint else self.whole(signal).rates
            return own.after(parent) if parent else own
        history = self._look_back.history(signal, labels) if signal == "errors" else None
        always_failed = (
            history and history.total(history.between()).rate >= self.context.thresholds.high_error_rate
        )
        return own.after(self.whole(signal).rates) if signal == "errors" and not always_failed else own

    def _needs_old_as_past(self, rates: Rates, version: str) -> bool:
        """Whether the version came lately, and the metrics have little or nothing from before it."""
        context, came = self.context, self.versions.served[version].since
        lately = came >= context.earliest_onset or context.is_at_change(came, rates.step)
        return lately and rates.times[0] >= came - context.thresholds.recent

    def _excused(self, anomaly: Anomaly) -> Anomaly:
        if anomaly.excuse or anomaly.old_version or anomaly.signal in ("reporting", "latency_p99"):
            return anomaly
        history = self._look_back.history(anomaly.signal, anomaly.labels)
        if history and happens_daily(anomaly, history, self.context):
            return replace(anomaly, excuse="daily")
        if anomaly.signal == "rejections" and not replaces_successes(
            anomaly, self._successes(anomaly), self.context
        ):
            return replace(anomaly, excuse="added_traffic")
        if anomaly.signal != "successes":
            return anomaly
        if (
            anomaly.labels
            and self._gained_elsewhere(anomaly.onset) > ((anomaly.reference or 0) - anomaly.current) / 2
        ):
            return replace(anomaly, excuse="moved_traffic")
        yesterday = history and history.between(anomaly.onset - DAY - history.step, anomaly.ended - DAY)
        return judged_fall(anomaly, bool(yesterday), self.context)

    def _successes(self, anomaly: Anomaly) -> Rates:
        """Those of the anomaly's endpoint or service, at the step at which it was found."""
        labels = endpoint_of(anomaly.labels)
        fine = self.traffic.rates("successes", self.traffic.select(labels))
        is_fine = anomaly.rates.times[0] >= self.context.window.since
        return fine if is_fine else self._look_back.continued(fine, "successes", labels, self.traffic.end)
