"""The operator's word on deployments and migrations. It can fill gaps and warn, but clears nothing seen."""

from dataclasses import replace
from typing import Literal, NamedTuple

from rules.domain.changes import Deployment, Provenance, Rollouts
from rules.domain.results import Available, SourceResult

StatedMigration = Literal["none", "compatible", "breaking", "running"]

OPERATOR = "the operator's word"
_NOTES: dict[Provenance, str] = {"option": OPERATOR, "settings": "by the settings"}


class StatedDeployment(NamedTuple):
    time: float
    version: str
    previous_version: str = ""


def with_deployment(
    reading: SourceResult[Rollouts], service: str, stated: StatedDeployment
) -> SourceResult[Rollouts]:
    if not isinstance(reading, Available):
        if reading.status == "failed":
            return reading
        reading = Available(Rollouts(()), backend="stated")
    seen = sorted(
        (one for one in reading.value.deployments if one.service == service), key=lambda one: one.time
    )
    if seen and seen[-1].version == stated.version:
        return replace(
            reading, note=f"the source has {stated.version} itself, so the stated time is not used"
        )
    added = [Deployment("stated", service, stated.version, stated.time, provenance="option")]
    if stated.previous_version and not any(one.time < stated.time for one in seen):
        # When it was deployed is not known, only that it was long enough ago not to matter.
        added.append(
            Deployment("stated-previous", service, stated.previous_version, 0.0, provenance="option")
        )
    rollouts = replace(reading.value, deployments=(*reading.value.deployments, *added))
    return replace(reading, value=rollouts, note=f"the deployment of {stated.version} is {OPERATOR}")


def with_migration(
    rollouts: Rollouts, service: str, state: StatedMigration, provenance: Provenance
) -> Rollouts:
    # Where a source saw a migration, only a word on what it does can settle it.
    open_states = ("unknown",) if state == "none" else ("unknown", "unclassified")
    deployments = tuple(
        replace(one, migration=state, migration_note=_NOTES[provenance], migration_provenance=provenance)
        if one.service == service and one.migration in open_states
        else one
        for one in rollouts.deployments
    )
    return replace(rollouts, deployments=deployments)


def with_warning(rollouts: Rollouts, service: str, state: StatedMigration | None) -> Rollouts:
    """Whoever says that a migration runs, or breaks old code, may know more than a source that saw none."""
    if state == "running":
        return replace(rollouts, running_migration=rollouts.running_migration or OPERATOR)
    own = [one for one in rollouts.deployments if one.service == service]
    if state != "breaking" or not own:
        return rollouts
    latest = max(own, key=lambda one: one.time)
    warned = (
        latest
        if latest.migration == "running"
        else replace(latest, migration=state, migration_note=OPERATOR, migration_provenance="option")
    )
    return replace(
        rollouts, deployments=tuple(warned if one is latest else one for one in rollouts.deployments)
    )
