"""A workload's releases as deployments: their versions, states, changed keys and rollback commands."""

import math
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from adapters.deployments.history import distinct_versions, mark_rollbacks
from adapters.deployments.migrations import declared
from adapters.kubernetes.changed_keys import MAX_KEYS, changed_names, template_changes
from adapters.kubernetes.cluster import Cluster, WorkloadState
from adapters.kubernetes.git_syncs import revision_at
from adapters.kubernetes.objects import Pod
from adapters.kubernetes.releases import WorkloadRelease, releases_of
from adapters.kubernetes.stuck import Obstacle, ever_started, obstacles
from adapters.transport.kubectl import or_empty
from rules.domain.changes import ChangedKey, Deployment, RolloutStatus

MIGRATION_ANNOTATION = "diagnose/migration"


@dataclass(frozen=True)
class WorkloadHistory:
    cluster: Cluster
    state: WorkloadState
    end: float
    """Releases after this time are left out."""
    redact: Callable[[str], str]

    @cached_property
    def all_releases(self) -> list[WorkloadRelease]:
        return releases_of(self.state)

    @cached_property
    def releases(self) -> list[WorkloadRelease]:
        return list(takewhile(lambda each: (each.began or 0.0) <= self.end, self.all_releases))

    @cached_property
    def versions(self) -> list[str]:
        """One for each release."""
        return distinct_versions(
            (self.state.container(each.template).tag, each.fingerprint()) for each in self.releases
        )

    @cached_property
    def deployments(self) -> list[Deployment]:
        """Oldest first, without repeats. One whose time is not known has the time 0."""
        return mark_rollbacks(map(self._deployment, range(len(self.releases))))

    def release_named(self, name: str) -> WorkloadRelease | None:
        """The release that has this `Deployment.id`."""
        return next((each for each in self.releases if self.id_of(each) == name), None)

    def id_of(self, release: WorkloadRelease) -> str:
        workload = self.state.workload
        if release.helm:
            return f"{workload.name}-helm{release.helm.version}"
        assert release.revision
        if release.revision is self.state.revisions[-1] and workload.status.abort:
            return f"{workload.name}-abort"
        number = release.revision.number
        return (
            f"{workload.name}-rev{number}" if number else f"{workload.name}-{release.revision.template_hash}"
        )

    def obstacles(self, release: WorkloadRelease) -> list[Obstacle]:
        """What holds back the release's pods, if it is the workload's newest and is unfinished."""
        if release.ended != math.inf or not self._is_live(release):
            return []
        return obstacles(self.state.workload, self._pods_of(release))

    def can_abort_to(self, release: WorkloadRelease) -> bool:
        """Whether aborting an Argo Rollout restores the release. An abort leaves Helm's other objects."""
        status, newest = self.state.workload.status, self.releases[-1]
        updating = status.stable_hash != status.current_pod_hash and not status.abort
        is_stable = release.revision is not None and release.revision.template_hash == status.stable_hash
        return updating and is_stable and release.configuration == newest.configuration

    def _deployment(self, index: int) -> Deployment:
        release, state = self.releases[index], self.state
        began, stuck = release.time or 0.0, self._stuck(index)
        status = self._status(index, stuck)
        ended = release.ended if release.ended and release.ended < self._cutoff(index) else None
        deployment = Deployment(
            id=self.id_of(release),
            service=state.service,
            version=self.versions[index],
            time=began,
            finished=ended and max(began, ended),
            status=status,
            revision=self._number(index),
            rollback_command=self._rollback_command(index),
            stuck=stuck,
            changed_keys=self._changed_keys(index),
            manager=state.owner.manager,
            workload_uid=state.workload.metadata.uid,
        )
        annotation = release.template.metadata.annotations.get(MIGRATION_ANNOTATION)
        return declared(deployment, annotation, f"the annotation {MIGRATION_ANNOTATION}")

    def _cutoff(self, index: int) -> float:
        """When the next rollout began, or the window ended."""
        own = self.releases[index].revision
        later = (each for each in self.releases[index + 1 :] if each.applied and each.revision is not own)
        return next((each.began or self.end for each in later), math.nextafter(self.end, math.inf))

    def _previous(self, index: int) -> WorkloadRelease | None:
        return next((each for each in reversed(self.releases[:index]) if each.applied), None)

    def _status(self, index: int, stuck: str) -> RolloutStatus:
        release = self.releases[index]
        if not release.applied or (stuck and self._never_served(index)):
            return "failed"
        unfinished = release.ended is not None and release.ended >= self._cutoff(index)
        # A failed upgrade may have shipped in part, so it stays a suspect and is no rollback target.
        return "in_progress" if unfinished or (release.helm and release.helm.failed) else "succeeded"

    def _stuck(self, index: int) -> str:
        release, previous = self.releases[index], self._previous(index)
        changed = release.applied and (previous is None or previous.fingerprint() != release.fingerprint())
        lasting = (each.reason for each in self.obstacles(release) if each.stuck_from <= self.end)
        # Not Helm's own description, which can quote the values.
        failed = release.helm if changed and release.helm and release.helm.failed else None
        return next(lasting, f"Helm revision {failed.version} failed" if failed else "")

    def _never_served(self, index: int) -> bool:
        """Whether no new pod has run, nothing else changed, and most of the old pods still serve."""
        release, previous, workload = self.releases[index], self._previous(index), self.state.workload
        if not self.obstacles(release) or not isinstance(self.state.pods, list):
            return False
        wanted = workload.status.desired_number_scheduled or workload.spec.replicas
        serving = sum(pod.ready for pod in self.state.pods)
        same_objects = previous is None or previous.configuration == release.configuration
        return same_objects and serving > wanted / 2 and not any(map(ever_started, self._pods_of(release)))

    def _is_live(self, release: WorkloadRelease) -> bool:
        return release.revision is not None and release.revision is self.state.revisions[-1]

    def _pods_of(self, release: WorkloadRelease) -> list[Pod]:
        assert release.revision
        return [
            pod for pod in or_empty(self.state.pods) if pod.template_hash == release.revision.template_hash
        ]

    def _number(self, index: int) -> str:
        """The revision to roll back to: Helm's for a release of Helm's, else the workload's."""
        release = self.releases[index]
        if not or_empty(self.state.helm):
            return str(release.revision.current_number) if release.revision else ""
        helm = [each for each in self.releases[: index + 1] if each.helm and not each.helm.failed]
        # A restart, or an upgrade that failed and changed nothing here, stands for the revision before it.
        same = (each for each in reversed(helm) if each.fingerprint() == release.fingerprint())
        revision = next(same, release).helm
        return str(revision.version) if revision else ""

    def _changed_keys(self, index: int) -> tuple[ChangedKey, ...]:
        new, old = self.releases[index], self._previous(index)
        if old is None:
            return ()
        templates = old.template, new.template
        if not (old.helm and new.helm) and old.revision and new.revision:
            templates = old.revision.template, new.revision.template
        keys = template_changes(*templates, self.state.container(new.template).name, self.redact)
        others = changed_names(old.configuration, new.configuration)
        if old.helm and new.helm:
            others += changed_names({"values": old.helm.config}, {"values": new.helm.config})
        with_values = [each for each in keys if each.new]
        return tuple([*with_values, *others, *keys[len(with_values) :]][:MAX_KEYS])

    def _rollback_command(self, index: int) -> str:
        release, workload, owner = self.releases[index], self.state.workload, self.state.owner
        if self.can_abort_to(release):
            return self.cluster.shown("argo", "rollouts", "abort", workload.name)
        if owner.follows_git:
            return self._revert_in_git(index)
        if owner.manager == "operator":
            return f"set {owner} back to {self.versions[index]}: it manages {workload}"
        by_hand_only = or_empty(self.state.helm) and not any(each.helm for each in self.releases[index + 1 :])
        if owner.manager == "helm" and not (by_hand_only and release is not self.releases[-1]):
            return self._helm_rollback(index)
        to_revision = f"--to-revision={release.revision.current_number if release.revision else ''}"
        if workload.kind == "Rollout":
            return self.cluster.shown("argo", "rollouts", "undo", workload.name, to_revision)
        return self.cluster.shown("rollout", "undo", str(workload), to_revision)

    def _helm_rollback(self, index: int) -> str:
        owner, version = self.state.owner, self.versions[index]
        if not or_empty(self.state.helm):
            listing = shlex.join(helm_words(self.cluster, self.state, "history"))
            return f"helm rollback {owner.name} to the revision with {version}; to find it: {listing}"
        if number := self._number(index):
            driver = "" if self.state.helm_driver == "secret" else f"HELM_DRIVER={self.state.helm_driver} "
            return driver + shlex.join(helm_words(self.cluster, self.state, "rollback", number))
        return f"helm upgrade {owner.name} to {version}: it was deployed outside Helm"

    def _revert_in_git(self, index: int) -> str:
        good, bad = (revision_at(self.state.syncs, self.releases[n].time or 0) for n in (index, -1))
        source = f" from {bad}" if bad else ""
        target = f"{good} ({self.versions[index]})" if good and good != bad else self.versions[index]
        return f"revert in Git{source} to {target}: {self.state.owner} manages {self.state.workload}"


def helm_words(cluster: Cluster, state: WorkloadState, verb: str, *arguments: str) -> list[str]:
    """A Helm command about the workload's release."""
    place = {
        "namespace": state.owner.namespace or cluster.namespace,
        "kube-context": cluster.context,
        "kubeconfig": cluster.kubeconfig,
    }
    program = "helm" if cluster.helm == "ignore" else cluster.helm
    return [program, verb, state.owner.name, *arguments, *(f"--{k}={v}" for k, v in place.items() if v)]
