"""Adds the deployments and migrations that the operator states to what the sources found.

A statement can fill a gap or add a warning. It never overrides a warning from a source.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

from rules.domain.changes import Deployment, Provenance, Rollouts
from rules.domain.results import Available, SourceResult

StatedMigration = Literal["none", "compatible", "breaking", "running"]

_BY_OPERATOR = "stated by the operator"
_NOTES: dict[Provenance, str] = {"option": _BY_OPERATOR, "settings": "by the settings"}


class StatedDeployment(NamedTuple):
    time: float
    version: str
    previous_version: str = ""


def with_deployment(
    result: SourceResult[Rollouts], service: str, stated: StatedDeployment
) -> SourceResult[Rollouts]:
    """The result with the stated deployment added, unless the source failed or already has that version."""
    if not isinstance(result, Available):
        if result.status == "failed":
            return result
        result = Available(Rollouts(()), backend="stated")
    known = sorted(
        (one for one in result.value.deployments if one.service == service), key=lambda one: one.time
    )
    if known and known[-1].version == stated.version:
        return replace(result, note=f"the source has {stated.version} itself, so the stated time is not used")
    added = [Deployment("stated", service, stated.version, stated.time, provenance="option")]
    if stated.previous_version and not any(one.time < stated.time for one in known):
        # When it was deployed is not known, only that it was long enough ago not to matter.
        added.append(
            Deployment("stated-previous", service, stated.previous_version, 0.0, provenance="option")
        )
    rollouts = replace(result.value, deployments=(*result.value.deployments, *added))
    return replace(result, value=rollouts, note=f"the deployment of {stated.version} is {_BY_OPERATOR}")


def with_migration(
    rollouts: Rollouts, service: str, state: StatedMigration, provenance: Provenance
) -> Rollouts:
    """The rollouts with `state` filled in wherever the service's migration state is not known."""
    # `none` cannot override a migration that a source found. Only saying what it does can.
    open_states = ("unknown",) if state == "none" else ("unknown", "unclassified")
    deployments = tuple(
        replace(one, migration=state, migration_note=_NOTES[provenance], migration_provenance=provenance)
        if one.service == service and one.migration in open_states
        else one
        for one in rollouts.deployments
    )
    return replace(rollouts, deployments=deployments)


def with_warning(rollouts: Rollouts, service: str, state: StatedMigration | None) -> Rollouts:
    """The rollouts with a stated `running` or `breaking` migration, even if the source found none."""
    if state == "running":
        return replace(rollouts, running_migration=rollouts.running_migration or _BY_OPERATOR)
    own = [one for one in rollouts.deployments if one.service == service]
    if state != "breaking" or not own:
        return rollouts
    latest = max(own, key=lambda one: one.time)
    warned = (
        latest
        if latest.migration == "running"
        else replace(latest, migration=state, migration_note=_BY_OPERATOR, migration_provenance="option")
    )
    return replace(
        rollouts, deployments=tuple(warned if one is latest else one for one in rollouts.deployments)
    )
