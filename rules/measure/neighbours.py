"""Whether a dependency began to fail for its other callers too."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from rules.domain.thresholds import Thresholds
from rules.domain.window import Window
from rules.measure.counts import merged
from rules.measure.coverage import metrics_coverage
from rules.measure.errors import troubles_of
from rules.measure.rise import Rise, rise_in
from rules.measure.traffic import Traffic
from rules.measure.trouble import Watch
from rules.traces.call_graph import Call, CallGraph


class Outage(NamedTuple):
    dependency: str
    sign: str
    """Why this is more than our own trouble spilling over."""


class Neighbourhood(NamedTuple):
    service: str
    graph: CallGraph
    traffic: dict[str, Traffic]
    failing_calls: Collection[Call]
    """From traces."""

    def outages(self, ours: Rise, rollout: float, window: Window, thresholds: Thresholds) -> list[Outage]:
        @cache
        def failing(service: str) -> Rise | None:
            rise = rise_in(self.traffic[service], window, thresholds) if service in self.traffic else None
            if rise is None or not rise.is_real(thresholds) or rise.spell.ended <= ours.spell.onset:
                return None
            return rise if rise.spell.onset <= ours.spell.began + thresholds.recent else None

        dependencies = self.graph.dependencies(self.service)
        # These fail when we do, or carry our calls, so their errors prove nothing about a dependency.
        entangled = {self.service, *dependencies, *self.graph.dependents(self.service)}
        outages = []
        for dependency in dependencies:
            others = [caller for caller in self.graph.callers(dependency) if caller not in entangled]
            theirs = failing(dependency)
            well = theirs is None and self._answers(dependency, window, thresholds)
            hurt = [
                c for c in others if Call(c, dependency) in self.failing_calls or (not well and failing(c))
            ]
            unseen = [caller for caller in others if caller not in self.traffic]
            if sign := _sign(hurt, unseen, theirs, ours, rollout, thresholds):
                outages.append(Outage(dependency, sign))
        return outages

    def _answers(self, service: str, window: Window, thresholds: Thresholds) -> bool:
        """A service that hangs or is down counts no errors of its own."""
        if service not in self.traffic:
            return False
        traffic = self.traffic[service]
        points, watch = merged(traffic.series), Watch(traffic.step, window, thresholds)
        fresh = metrics_coverage(points, traffic.step, window.start, window.end, thresholds).complete
        return fresh and not any(troubles_of(traffic, points, watch))


def _sign(
    hurt: list[str],
    unseen: list[str],
    theirs: Rise | None,
    ours: Rise,
    rollout: float,
    thresholds: Thresholds,
) -> str:
    if hurt:
        return f"fails for {hurt[0]} too"
    if theirs is None:
        return ""
    if theirs.spell.began + thresholds.clock_skew < rollout:
        return "was failing before the rollout"
    if theirs.comparison.excess > thresholds.ratio * ours.comparison.excess:
        return "has far more errors than this service could cause"
    return f"fails, and its caller {unseen[0]} has no metrics to compare" if unseen else ""
