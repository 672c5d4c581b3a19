"""A slice's rates with a past to compare them with, also where the slice itself is new."""

from dataclasses import replace
from typing import NamedTuple

from rules.detect.context import Context
from rules.detect.look_back import LookBack
from rules.detect.rates import Rates
from rules.detect.slices import Slice, Traffic, endpoint_of
from rules.detect.versions import Versions
from rules.domain.anomaly import AnomalySignal
from rules.domain.series import Labels


class SliceRates(NamedTuple):
    labels: Labels
    rates: Rates
    old_version: str = ""
    old: Rates | None = None
    """The same slice of the old version that serves beside this one."""


class Pasts(NamedTuple):
    traffic: Traffic
    versions: Versions
    look_back: LookBack
    context: Context

    def rates(self, signal: AnomalySignal, part: Slice) -> SliceRates:
        if not part.labels:
            return SliceRates({}, self.traffic.whole_rates(signal))
        own, version = self.traffic.rates(signal, part), part.labels.get("version")
        if not own.times:
            return SliceRates(part.labels, own)
        rates = own if own.times[0] <= self.traffic.times[0] else self._inherited(signal, part.labels, own)
        name = self.versions.old_beside(version) if version else None
        old = self.traffic.rates_of(signal, {**part.labels, "version": name}) if name else None
        if not (version and name and old):
            return SliceRates(part.labels, rates)
        if self._came_without_past(version, rates):
            shift = old.end - own.times[0]
            rates = own.after(replace(old, times=[time - shift for time in old.times]))
        return SliceRates(part.labels, rates, name, old)

    def _inherited(self, signal: AnomalySignal, labels: Labels, own: Rates) -> Rates:
        """A new version or instance takes over the past of the slice that it is part of.

        So does a new endpoint for errors, but not for latency: it may be slow by nature.
        """
        if labels.keys() != {"endpoint"}:
            parent = self.traffic.rates_of(signal, endpoint_of(labels))
            return own.after(parent) if parent else own
        if signal != "errors":
            return own
        history = self.look_back.history(signal, labels)
        if history and history.total(history.between()).rate >= self.context.thresholds.high_error_rate:
            return own  # It is not new, only rarely called, and has always failed.
        return own.after(self.traffic.whole_rates(signal))

    def _came_without_past(self, version: str, rates: Rates) -> bool:
        """If so, the old version's own intervals stand in for a past."""
        context, came = self.context, self.versions.served[version].since
        lately = came >= context.earliest_onset or context.is_at_change(came, rates.step)
        return lately and rates.times[0] >= came - context.thresholds.recent
