"""What every signal is given."""

from collections.abc import Sequence

from rules.cause.rises import around
from rules.domain.evidence import Evidence
from rules.domain.logs import LogGroup, Logs
from rules.domain.results import value_of
from rules.domain.thresholds import Thresholds
from rules.logs.classify.unusual import Unusual
from rules.measure.traffic import traffic_of
from rules.policy.neighbours import Suspicion
from rules.traces.call_graph import CallGraph
from rules.traces.summary import Traces, call_graph

MAX_GROUPS = 300
"""Only the most unusual log groups are read."""


class Scene:
    """The evidence, in which a source that was not seen is empty: neither gives a clue."""

    def __init__(
        self,
        evidence: Evidence,
        onset: float | None,
        unusual: Sequence[Unusual],
        thresholds: Thresholds,
        outages: Sequence[Suspicion],
    ) -> None:
        self.outages = outages
        self.evidence = evidence
        self.thresholds = thresholds
        self.service = evidence.service
        self.window = evidence.window
        self.measured = onset is not None
        self.onset = evidence.window.start if onset is None else onset
        self.unusual = unusual[:MAX_GROUPS]
        self.logs = value_of(evidence.logs) or Logs((), ())
        self.empty_logs = set(self.logs.services) - {group.service for group in self.logs.groups}
        self.traces = value_of(evidence.traces) or Traces(())
        self.calls = (*(value_of(evidence.dependencies) or ()), *call_graph(self.traces))
        self.graph = CallGraph(self.calls)
        self.traffic = {
            traffic.service: around(traffic, self.onset) for traffic in traffic_of(value_of(evidence.metrics))
        }
        self.mapped = {name for call in self.calls for name in call}
        self.speaking = {self.service, *self.logs.services, *self.traffic, *self.traces.services}
        """The services with telemetry of their own. Any other is known only by what its callers say."""
        self.services = sorted(self.speaking | self.mapped)

    def counted(self, group: LogGroup) -> tuple[int, int]:
        """Its events before the onset, and from the interval that holds it."""
        split = self.window.interval_of(self.onset)
        before = sum(count for time, count in group.counts if time < split)
        return before, sum(count for _, count in group.counts) - before

    def ongoing(self, group: LogGroup) -> float:
        """1 for events that go on to the end, less for those that stopped early, as after a start-up."""
        if group.last is None:
            return 0.5
        # A rare event is quiet for most of the time, even while it goes on.
        usual_pause = max(group.last - self.onset, 0) / max(self.counted(group)[1], 1)
        quiet = (self.window.end - group.last - usual_pause) / max(self.window.end - self.onset, 1)
        return min(1.0, max(0.2, 1.25 - 1.5 * quiet))
