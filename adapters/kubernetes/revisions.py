"""When each revision of a Deployment was rolled out.

Kubernetes keeps no such record. An undo reuses the old ReplicaSet under a new revision number, so a
ReplicaSet's creation time dates its first revision only, and the later ones are dated from traces.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from adapters.kubernetes.objects import Event, Pod, Workload


@dataclass(frozen=True)
class Revision:
    number: int
    replica_set: Workload
    began: float | None = None
    ended: float | None = None
    """When the last older pod was gone: infinity while there is one, None if that cannot be told."""

    @property
    def time(self) -> float | None:
        """When it began or, failing that, ended."""
        return self.began or (self.ended if self.ended != math.inf else None)


def revisions(
    deployment: Workload, replica_sets: Sequence[Workload], events: Sequence[Event], pods: Sequence[Pod]
) -> list[Revision]:
    """Oldest first. Numbers are missing where a ReplicaSet is no longer kept."""
    owners = {number: each for each in replica_sets for number in _numbers(each)}
    own_events = [event for event in events if event.involved_object.uid == deployment.metadata.uid]
    dated: list[Revision] = []
    for number, replica_set in sorted(owners.items()):
        latest = number == max(owners)
        ended = _latest_ended(deployment, replica_set) if latest else _ended(number, replica_sets)
        revision = Revision(number, replica_set, ended=ended)
        dated.append(replace(revision, began=_began(revision, dated, own_events, pods)))
    return dated


def _numbers(replica_set: Workload) -> list[int]:
    earlier = replica_set.metadata.annotations.get("deployment.kubernetes.io/revision-history", "")
    return [int(word) for word in [*earlier.split(","), replica_set.revision] if word.isdecimal()]


def _latest_ended(deployment: Workload, replica_set: Workload) -> float | None:
    if progress := deployment.condition("Progressing"):
        if progress.reason == "NewReplicaSetAvailable" and f'"{replica_set.name}"' in progress.message:
            return progress.last_update_time
        if progress.reason not in ("DeploymentPaused", "DeploymentResumed"):
            return math.inf
    return None if deployment.status.replicas <= replica_set.status.available_replicas else math.inf


def _ended(number: int, replica_sets: Sequence[Workload]) -> float | None:
    """When the older ReplicaSets were scaled to nothing. One that was reused since no longer tells."""
    older = [each for each in replica_sets if int(each.revision) < number]
    if any(each.spec.replicas for each in older):
        return math.inf
    if not any(int(each.revision) == number - 1 for each in older):
        return None
    scaled = (
        write.time
        for each in older
        for write in each.metadata.managed_fields
        if write.time and "f:replicas" in write.fields_v1.get("f:spec", {})
    )
    return max(scaled, default=None)


def _began(
    revision: Revision, earlier: Sequence[Revision], events: Sequence[Event], pods: Sequence[Pod]
) -> float | None:
    replica_set, numbers = revision.replica_set, _numbers(revision.replica_set)
    if revision.number == numbers[0]:
        return replica_set.created
    # Repeats of an Event are merged, and keep the time of the last one only.
    if revision.number != numbers[-1]:
        return None
    after = max((each.began or 0.0 for each in earlier), default=0.0)

    def during(times: list[float]) -> list[float]:
        """What came later was scaling, not the rollout."""
        return [time for time in times if after < time <= (revision.ended or math.inf)]

    if from_nothing := during(_scalings(events, "up", replica_set, "from 0")):
        return max(from_nothing)
    if not earlier or earlier[-1].began is None:
        return None
    # Events expire, are combined in a burst, and never say "from 0" when a stuck rollout is undone.
    traces = [
        *_scalings(events, "up", replica_set, "to"),
        *_scalings(events, "down", earlier[-1].replica_set, "to 0"),
        *(pod.created for pod in pods if pod.belongs_to(replica_set)),
    ]
    return min(during(traces), default=None)


def _scalings(events: Sequence[Event], direction: str, replica_set: Workload, words: str) -> list[float]:
    # By version, the message ends "to 1", "to 1 from 0" or "from 0 to 1".
    pattern = rf"Scaled {direction} replica set {re.escape(replica_set.name)} (\w+ \d+ )?{words}\b"
    return [
        each.last_timestamp for each in events if each.last_timestamp and re.search(pattern, each.message)
    ]
