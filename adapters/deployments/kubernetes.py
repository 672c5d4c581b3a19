"""Rollouts, migration Jobs and crashes from a Kubernetes namespace."""

import asyncio
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from typing import TypeVar

from adapters.deployments.history import distinct_versions, interpreted, recent
from adapters.deployments.migrations import Counted, MigrationRun, declared, running_at, with_runs
from adapters.kubernetes.crashes import crashes
from adapters.kubernetes.jobs import as_run, likely_migration
from adapters.kubernetes.names import services_named
from adapters.kubernetes.objects import Event, Items, Pod, Workload
from adapters.kubernetes.revisions import Revision, revisions
from adapters.source import Query, Source, SourceError
from adapters.transport.kubectl import Kubectl, attempt, required
from rules.domain.changes import Deployment, Rollouts
from rules.domain.results import Available
from rules.domain.window import Window
from rules.text.times import clock
from rules.traces.call_graph import CallGraph

ANNOTATION = "diagnose/migration"
MAX_DEPENDENCIES = 6

T = TypeVar("T")


@dataclass(frozen=True)
class _Look:
    """What the cluster showed of one service."""

    service: str
    deployment: Workload
    revisions: list[Revision]
    pods: list[Pod] | SourceError


class Kubernetes(Kubectl, Source[Rollouts]):
    jobs: Counted = "any"
    job_selector: str = ""
    """A label selector for the service's migration Jobs."""
    job_pattern: str = ""
    """A glob for their names. With neither, Jobs that are named like migrations count."""

    def needs_trust(self) -> bool:
        return True

    async def services(self, query: Query) -> list[str]:
        return services_named(
            self.deployment, (each.name for each in await self.workloads("deployments.apps"))
        )

    async def read(self, query: Query) -> Available[Rollouts]:
        listed, jobs, events = await asyncio.gather(
            attempt(self.workloads("deployments.apps")), attempt(self._jobs(query)), attempt(self._events())
        )
        deployments, window = required(listed), query.window
        deployment = self.pick(deployments, query.service)
        changed = self._changed_dependencies(deployments, query)
        wanted = [(query.service, deployment), *changed[:MAX_DEPENDENCIES]]
        first, *others = await asyncio.gather(
            *(attempt(self._look(*each, _or_empty(events), each[1] is deployment)) for each in wanted)
        )
        own = required(first)
        runs = self._migration_runs(_or_empty(jobs), deployment, deployments, query.service)
        history = with_runs(self._history(own, window), runs, window.end, self.jobs)
        gaps = list(_gaps(own, window))
        if isinstance(jobs, SourceError):
            history = [_jobs_unseen(each) for each in history]
            gaps.append(f'migration Jobs were not read: {jobs}, or set jobs = "ignore"')
        nearby = [each for look in others if isinstance(look, _Look) for each in self._within(look, window)]
        notes = [*_notes(own, window), *_unread(events, own.pods, *others)]
        if left_out := changed[MAX_DEPENDENCIES:]:
            notes.append(f"{len(left_out)} more dependencies changed and were not read")
        return Available(
            Rollouts(
                (*recent(history, window.since), *nearby),
                running_at(runs, window.end),
                crashes(query.service, _or_empty(own.pods), window),
            ),
            gap="; ".join(gaps),
            query=self.shown("rollout", "history", f"deployment/{deployment.name}"),
            note="; ".join(notes),
        )

    async def _jobs(self, query: Query) -> list[Workload]:
        if self.jobs == "ignore":
            return []
        selector = self.job_selector.replace("{service}", query.service)
        return await self.workloads("jobs.batch", f"--selector={selector}")

    async def _events(self) -> list[Event]:
        only = "--field-selector=involvedObject.kind=Deployment,reason=ScalingReplicaSet"
        return (await self.fetch(Items[Event], "get", "events", only)).items

    async def _look(self, service: str, deployment: Workload, events: list[Event], with_pods: bool) -> _Look:
        async def own_pods() -> list[Pod]:
            return await self.pods(deployment) if with_pods else []

        sets, pods = await asyncio.gather(attempt(self.replica_sets(deployment)), attempt(own_pods()))
        return _Look(
            service, deployment, revisions(deployment, required(sets), events, _or_empty(pods)), pods
        )

    def _changed_dependencies(self, deployments: list[Workload], query: Query) -> list[tuple[str, Workload]]:
        changed = {each.name: each for each in deployments if _progressed_since(each, query.window.since)}
        changed.pop(self.name_of(query.service), None)
        # A `deployment` setting without a placeholder names this service alone.
        template = self.deployment if "{service}" in self.deployment else "{service}"
        dependencies = CallGraph(query.calls).dependencies(query.service)
        names = {service: template.replace("{service}", service) for service in dependencies}
        return [(service, changed[name]) for service, name in names.items() if name in changed]

    def _migration_runs(
        self, jobs: list[Workload], deployment: Workload, deployments: list[Workload], service: str
    ) -> list[MigrationRun]:
        if self.job_pattern:
            jobs = [
                job for job in jobs if fnmatchcase(job.name, self.job_pattern.replace("{service}", service))
            ]
        elif not self.job_selector:
            jobs = [job for job in jobs if likely_migration(job, deployment, deployments)]
        return [as_run(job, self.main_container(deployment, deployment).repository) for job in jobs]

    def _within(self, look: _Look, window: Window) -> list[Deployment]:
        return [each for each in self._history(look, window) if (each.finished or each.time) >= window.since]

    def _history(self, look: _Look, window: Window) -> list[Deployment]:
        known = _until(look.revisions, window.end)
        versions = distinct_versions(
            (self.main_container(look.deployment, each.replica_set).tag, each.replica_set.configuration())
            for each in known
        )
        cutoffs = [each.began or window.end for each in known[1:]] + [math.nextafter(window.end, math.inf)]
        rollouts = [self._rollout(look, *each) for each in zip(known, versions, cutoffs, strict=False)]
        # A revision without a time still shows what was withdrawn, so it is dropped only afterwards.
        undated = {
            rollout.id for rollout, each in zip(rollouts, known, strict=True) if not _dated(each, window)
        }
        return [each for each in interpreted(rollouts) if each.id not in undated]

    def _rollout(self, look: _Look, revision: Revision, version: str, cutoff: float) -> Deployment:
        """`cutoff` is when the next rollout began, or the window ended."""
        name, replica_set = look.deployment.name, revision.replica_set
        unfinished = revision.ended is not None and revision.ended >= cutoff
        began = revision.time or 0.0
        rollout = Deployment(
            id=f"{name}-rev{revision.number}",
            service=look.service,
            version=version,
            time=began,
            finished=None if unfinished or revision.ended is None else max(began, revision.ended),
            status="in_progress" if unfinished else "succeeded",
            # A reused ReplicaSet answers to its latest number only.
            revision=replica_set.revision,
            rollback_command=self.shown(
                "rollout", "undo", f"deployment/{name}", f"--to-revision={replica_set.revision}"
            ),
        )
        word = replica_set.spec.template.metadata.annotations.get(ANNOTATION)
        return declared(rollout, word, f"the annotation {ANNOTATION}")


def _or_empty(result: list[T] | SourceError) -> list[T]:
    return [] if isinstance(result, SourceError) else result


def _progressed_since(deployment: Workload, since: float) -> bool:
    progress = deployment.condition("Progressing")
    return progress is None or (progress.last_update_time or since) >= since


def _until(known: Sequence[Revision], end: float) -> list[Revision]:
    return list(takewhile(lambda each: (each.began or 0.0) <= end, known))


def _dated(revision: Revision, window: Window) -> bool:
    """Of a rollout that was over before the window, the end is enough."""
    return revision.began is not None or (revision.ended or math.inf) < window.since


def _jobs_unseen(deployment: Deployment) -> Deployment:
    if deployment.migration in ("breaking", "unclassified"):
        return deployment
    return replace(deployment, migration="unknown", migration_note="Jobs could not be read")


def _gaps(look: _Look, window: Window) -> Iterator[str]:
    known, deployment = _until(look.revisions, window.end), look.deployment
    # Whatever precedes a rollout from before the window cannot be in it.
    old = [index for index, each in enumerate(known) if (each.time or math.inf) < window.since]
    known = known[max(old, default=0) :]
    if undated := [str(each.number) for each in known if not _dated(each, window)]:
        yield f"cannot tell when revision {', '.join(undated)} was rolled out: an undo leaves only Events"
    if any(later.number - earlier.number > 1 for earlier, later in pairwise(known)):
        yield "some recent revisions are no longer kept; raise revisionHistoryLimit"
    newest = look.revisions[-1].replica_set.configuration() if look.revisions else ""
    if newest != deployment.configuration() and not deployment.spec.paused:
        yield "the latest change has no ReplicaSet yet; try again"


def _notes(look: _Look, window: Window) -> Iterator[str]:
    known, deployment = _until(look.revisions, window.end), look.deployment
    restarts = [
        later.began
        for earlier, later in pairwise(known)
        if later.began and earlier.replica_set.configuration() == later.replica_set.configuration()
    ]
    if restarts and restarts[-1] >= window.since:
        yield f"restarted at {clock(restarts[-1])} UTC, with no new version"
    if len(known) == 1 and known[0].number > 1:
        yield "no earlier revision is kept; raise revisionHistoryLimit"
    if (progress := deployment.condition("Progressing")) and progress.reason == "ProgressDeadlineExceeded":
        yield "the latest rollout is stuck: it passed its progress deadline"
    if deployment.spec.paused:
        yield "the Deployment is paused, and cannot be rolled back until it is resumed"
    if "argocd.argoproj.io/tracking-id" in deployment.metadata.annotations:
        yield "Argo CD manages this Deployment, and may revert an undo"


def _unread(*results: object) -> list[str]:
    """Events, pods and neighbours add to the picture. The verdict does not rest on them."""
    return list(dict.fromkeys(f"not read: {each}" for each in results if isinstance(each, SourceError)))
