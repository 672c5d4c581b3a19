"""One service's deployments and flags, laid against the onset."""

import math
from typing import NamedTuple

from rules.domain.changes import Deployment, FlagChange, FlagChanges, Rollouts
from rules.domain.thresholds import Thresholds
from rules.measure.onset import Spell


class Timeline(NamedTuple):
    history: tuple[Deployment, ...]
    """The service's own deployments up to the end time, oldest first."""
    related: Deployment | None
    """The deployment that the onset follows."""
    target: Deployment | None
    """The last good one before it."""
    running_migration: str

    @property
    def latest(self) -> Deployment | None:
        """The last one that served."""
        return next((one for one in reversed(self.history) if one.status != "failed"), None)

    @property
    def since_target(self) -> tuple[Deployment, ...]:
        """What a rollback would undo. A rollout that failed may still have migrated."""
        return self.history[self.history.index(self.target) + 1 :] if self.target else ()

    @property
    def serving(self) -> Deployment | None:
        served = [one for one in self.history if one.status not in ("failed", "rolled_back")]
        return served[-1] if served else None


def history_of(rollouts: Rollouts, service: str, end: float) -> tuple[Deployment, ...]:
    own = {one for one in rollouts.deployments if one.service == service and one.time <= end}
    return tuple(sorted(own, key=lambda one: (one.time, one.id, one.version, one.status, one.migration)))


def timeline_of(
    history: tuple[Deployment, ...], running: str, spell: Spell | None, thresholds: Thresholds
) -> Timeline:
    served = [one for one in history if one.status != "failed"]
    related = _related(served, spell, thresholds) if spell else None
    target = _target(served, served.index(related)) if related else None
    running = running or next((f"that of {one.id}" for one in history if one.migration == "running"), "")
    return Timeline(history, related, target, running)


def _related(served: list[Deployment], spell: Spell, thresholds: Thresholds) -> Deployment | None:
    near = [
        one
        for one, later in zip(served, [*served[1:], None], strict=False)
        if one.time <= spell.began + thresholds.clock_skew
        and spell.onset <= _rollout_end(one, later) + thresholds.deployment_window
    ]
    earlier = [one for one in near if one.time <= spell.began]
    skewed = near[len(earlier) :]
    # One stamped just after the onset is the cause only if the one before it had time to prove itself.
    if skewed and not (earlier and spell.began - earlier[-1].time < thresholds.min_observation):
        return skewed[0]
    while len(earlier) > 1 and earlier[-2].version == earlier[-1].version:
        earlier.pop()  # A restart brought no new code.
    return earlier[-1] if earlier else None


def _rollout_end(deployment: Deployment, later: Deployment | None) -> float:
    if deployment.status == "in_progress" and deployment.finished is None:
        return later.time if later else math.inf
    return deployment.finished or deployment.time


def _target(served: list[Deployment], related: int) -> Deployment | None:
    good = (served[index] for index in reversed(range(related)) if not _was_withdrawn(served, index))
    return next(good, None)


def _was_withdrawn(served: list[Deployment], index: int) -> bool:
    """Marked so, or replaced by a version that had served before it."""
    version = served[index].version
    successor = next((one.version for one in served[index + 1 :] if one.version != version), None)
    versions = [one.version for one in served]
    return served[index].status == "rolled_back" or successor in versions[: versions.index(version)]


def flags_of(changes: FlagChanges, service: str, end: float) -> list[FlagChange]:
    own = {change for change in changes if change.service in ("", service) and change.time <= end}
    return sorted(own, key=lambda change: (change.time, change.flag, change.service, change.old, change.new))


def flags_before(flags: list[FlagChange], spell: Spell, thresholds: Thresholds) -> list[FlagChange]:
    return [
        change
        for change in flags
        if spell.onset - thresholds.flag_window <= change.time <= spell.began + thresholds.clock_skew
        and not (change.old and change.old == change.new)
    ]
