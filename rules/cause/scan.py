"""Which services have an anomaly, which of them began together, and where each incident likely started."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rules.detect.anomaly import Anomaly
from rules.detect.system import System
from rules.domain.evidence import Evidence
from rules.domain.thresholds import Thresholds
from rules.traces.call_graph import CallGraph

_SERVICES_PER_TEST = 10
"""With more services than this, each must pass a stricter test, so that false alarms do not add up."""
_LARGEST_FACTOR = 100.0


class Affected(NamedTuple):
    """A service that has an anomaly."""

    service: str
    anomalies: Sequence[Anomaly]
    """Worst first."""
    incident: int = 1
    """The same number for services that began together."""
    explained_by: str = ""
    """A dependency that began with it."""


def affected_services(evidence: Evidence, thresholds: Mapping[str, Thresholds]) -> list[Affected]:
    """Those of the worst incident first, led by its likely origin. `thresholds` has each service to test."""
    systems = {one: System(evidence, _for_many(one, len(thresholds))) for one in set(thresholds.values())}
    found = [Affected(name, _anomalies(systems[one], name)) for name, one in sorted(thresholds.items())]
    if not (found := [one for one in found if one.anomalies]):
        return []
    system = systems[thresholds[found[0].service]]
    incidents = [_origin_first(one, system.graph) for one in _by_onset(found, system.thresholds.recent)]
    incidents.sort(key=lambda members: max(map(_urgency, members)), reverse=True)
    return [one._replace(incident=number) for number, members in enumerate(incidents, 1) for one in members]


def _for_many(thresholds: Thresholds, services: int) -> Thresholds:
    chance = (1 - thresholds.confidence) / max(1, services / _SERVICES_PER_TEST)
    return thresholds.model_copy(update={"confidence": 1 - chance})


def _anomalies(system: System, service: str) -> list[Anomaly]:
    """The confirmed ones, and those that only need more time: an alert comes early."""
    return [one for one in system.detector(service).anomalies if one.confirmed or one.doubt == "short"]


def _by_onset(found: Iterable[Affected], gap: float) -> list[list[Affected]]:
    """Groups in which each onset follows the one before within `gap` seconds, or within one interval."""
    groups: list[list[Affected]] = []
    latest = -math.inf
    for one in sorted(found, key=lambda one: one.anomalies[0].onset):
        worst = one.anomalies[0]
        if worst.onset - latest > max(gap, worst.rates.step):
            groups.append([])
        groups[-1].append(one)
        latest = worst.onset
    return groups


def _origin_first(members: list[Affected], graph: CallGraph) -> list[Affected]:
    """A service comes first if no dependency explains it, and it explains the most others."""
    below = {one.service: set(graph.dependencies(one.service)) for one in members}
    causes = {one.service for one in members if not _only_lost_traffic(one)}
    # Services that call each other in a circle do not explain each other.
    explaining = {name: {one for one in below[name] & causes if name not in below[one]} for name in below}
    explained = Counter(origin for origins in explaining.values() for origin in origins)

    def place(one: Affected) -> tuple[bool, bool, int, tuple[bool, bool, float]]:
        return one.service in causes, not explaining[one.service], explained[one.service], _urgency(one)

    ordered = sorted(members, key=place, reverse=True)
    names = [one.service for one in ordered]
    return [
        one._replace(explained_by=min(explaining[one.service], key=names.index, default=""))
        for one in ordered
    ]


def _only_lost_traffic(one: Affected) -> bool:
    """Such a service is mostly well, and its callers have stopped calling."""
    return all(anomaly.signal == "successes" for anomaly in one.anomalies)


def _urgency(one: Affected) -> tuple[bool, bool, float]:
    worst = one.anomalies[0]
    return worst.going_on, worst.is_dated, min(worst.factor or _LARGEST_FACTOR, _LARGEST_FACTOR)
