"""Everything that a run saw. The assessment is a pure function of this and the thresholds."""

from dataclasses import dataclass

from rules.calls import Call
from rules.changes import FlagChanges, Rollouts
from rules.logs.groups import Logs
from rules.metrics import Metrics
from rules.readings import Reading
from rules.runbooks import Runbooks
from rules.spans import Traces
from rules.window import Window


@dataclass(frozen=True)
class Evidence:
    """Small however large the incident: counts, groups and summaries."""

    service: str
    window: Window
    metrics: Reading[Metrics]
    deployments: Reading[Rollouts]
    flags: Reading[FlagChanges]
    logs: Reading[Logs]
    traces: Reading[Traces]
    runbooks: Reading[Runbooks]
    dependencies: Reading[tuple[Call, ...]]
    """The call graph as the user declared it. Traces may show more."""
