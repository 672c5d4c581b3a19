"""Rollouts from an Argo CD application's sync history."""

import json
import shlex
from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote

from pydantic import Field

from adapters.deployments.history import distinct_versions, interpreted, recent, short_commit
from adapters.deployments.migrations import Counted, MigrationRun, named_like_migration, running_at, with_runs
from adapters.kubernetes.names import services_named
from adapters.kubernetes.objects import Object
from adapters.source import Query, SourceError, parse_as
from adapters.transport.http.client import StatusError
from adapters.transport.http.source import HttpSource
from adapters.transport.json_models import Shape, Stamp
from rules.domain.changes import Deployment, Rollouts
from rules.domain.results import Available
from rules.domain.window import Window

_UNFINISHED = ("Pending", "Running", "Terminating")


class _Manifests(Shape):
    """What a sync applied. An application with several sources fills the plural fields."""

    revision: str = ""
    revisions: tuple[str, ...] = ()
    source: object = None
    sources: tuple[object, ...] = ()

    @property
    def name(self) -> str:
        return ",".join(map(short_commit, self.revisions or [self.revision]))

    @property
    def configuration(self) -> str:
        """Helm values and image overrides change what runs without changing the revision."""
        return json.dumps(self.sources or [self.source], sort_keys=True)


class _Entry(_Manifests):
    id: int = 0
    deploy_started_at: Stamp | None = None
    deployed_at: Stamp

    @property
    def began(self) -> float:
        return self.deploy_started_at or self.deployed_at


class _Resource(Shape):
    kind: str = ""
    name: str = ""
    hook_type: str = ""
    hook_phase: str = ""


class _Result(_Manifests):
    resources: tuple[_Resource, ...] = ()


class _Sync(Shape):
    dry_run: bool = False


class _Asked(Shape):
    sync: _Sync = Field(default_factory=_Sync)


class _Operation(Shape):
    operation: _Asked = Field(default_factory=_Asked)
    phase: str
    started_at: Stamp
    finished_at: Stamp | None = None
    sync_result: _Result | None = None


class _Status(Shape):
    history: tuple[_Entry, ...] = ()
    operation_state: _Operation | None = None


class _Policy(Shape):
    automated: dict[str, object] | None = None


class _Spec(Shape):
    sync_policy: _Policy = Field(default_factory=_Policy)


class _Application(Shape):
    spec: _Spec
    status: _Status = Field(default_factory=_Status)

    @property
    def syncs_itself(self) -> bool:
        """An empty `automated` means on."""
        automated = self.spec.sync_policy.automated
        return automated is not None and automated.get("enabled") is not False


class _Applications(Shape):
    items: list[Object] | None = None


class ArgoCD(HttpSource[Rollouts]):
    token_variable: ClassVar[str] = "ARGOCD_AUTH_TOKEN"

    application: str = "{service}"
    project: str = ""
    app_namespace: str = ""
    hooks: Counted = "any"
    """Which hooks that are named like migrations count."""

    async def services(self, query: Query) -> list[str]:
        async with self.connect() as client:
            reply = await client.get(
                "/api/v1/applications", {**self._scope(), "fields": "items.metadata.name"}
            )
        applications = parse_as(_Applications, reply.json()).items or []
        return services_named(self.application, (each.name for each in applications))

    async def read(self, query: Query) -> Available[Rollouts]:
        name, window = self.application.replace("{service}", query.service), query.window
        path = f"/applications/{quote(name, safe='')}"
        application = await self._application(name, path)
        entries = [each for each in application.status.history if each.began <= window.end]
        operation = _latest_operation(application, window)
        runs = _migration_runs(operation) if operation and self.hooks != "ignore" else []
        history = interpreted(self._history(application, entries, operation, query))
        history = recent(with_runs(history, runs, window.end, self.hooks), window.since)
        oldest = min(application.status.history, key=lambda each: each.id, default=None)
        trimmed = oldest is not None and oldest.id > 0 and oldest.deployed_at >= window.since
        return Available(
            Rollouts(tuple(history), running_at(runs, window.end)),
            gap="earlier syncs are no longer kept; raise revisionHistoryLimit" if trimmed else "",
            query=f"GET {self.url}/api/v1{path}",
            note="" if oldest else f"{name} has never been synced successfully",
            link=f"{self.web_url or self.url}{path}",
        )

    def _scope(self) -> dict[str, str]:
        # Never `refresh`: it makes a GET start a reconciliation.
        scope = {"project": self.project, "appNamespace": self.app_namespace}
        return {key: value for key, value in scope.items() if value}

    async def _application(self, name: str, path: str) -> _Application:
        try:
            async with self.connect() as client:
                return parse_as(_Application, (await client.get(f"/api/v1{path}", self._scope())).json())
        except StatusError as error:
            if error.reply.status == 404:
                raise SourceError(f"Argo CD has no application {name}; check url and application") from error
            if error.reply.status == 403:
                doubt = "project" if self.project else f"that {name} exists (set project to be told)"
                raise SourceError(f"{error}; also check {doubt}") from error
            raise

    def _history(
        self, application: _Application, entries: list[_Entry], operation: _Operation | None, query: Query
    ) -> list[Deployment]:
        # The history holds whole, successful syncs only. Any other may have changed the cluster too.
        last = max((each.deployed_at for each in entries), default=0.0)
        result = operation.sync_result if operation and not _recorded(operation, last) else None
        applied = [*entries, result] if result else entries
        versions = distinct_versions((each.name, each.configuration) for each in applied)
        history = [self._sync(application, *each, query) for each in zip(entries, versions, strict=False)]
        if operation and result and (partial := _partial_sync(operation, result, versions[-1], query)):
            history.append(partial)
        return history

    def _sync(self, application: _Application, entry: _Entry, version: str, query: Query) -> Deployment:
        name = "/".join(
            filter(None, [self.app_namespace, self.application.replace("{service}", query.service)])
        )
        done = entry.deployed_at <= query.window.end
        return Deployment(
            id=f"sync-{entry.id}",
            service=query.service,
            version=version,
            time=entry.began,
            finished=entry.deployed_at if done else None,
            status="succeeded" if done else "in_progress",
            migration_note="Argo CD keeps the hooks of its latest sync only",
            revision=str(entry.id),
            rollback_command=f"revert in Git to {entry.name}: Argo CD refuses a rollback under auto-sync"
            if application.syncs_itself
            else shlex.join(["argocd", "app", "rollback", name, str(entry.id)]),
        )


def _latest_operation(application: _Application, window: Window) -> _Operation | None:
    operation = application.status.operation_state
    real = operation and not operation.operation.sync.dry_run and operation.started_at <= window.end
    return operation if real else None


def _recorded(operation: _Operation, last_recorded: float) -> bool:
    return operation.phase == "Succeeded" and operation.started_at <= last_recorded


def _partial_sync(operation: _Operation, result: _Result, version: str, query: Query) -> Deployment | None:
    """A sync that runs, failed, or covered selected resources only."""
    ended = operation.finished_at if (operation.finished_at or 0) <= query.window.end else None
    sync = Deployment("sync-latest", query.service, version, operation.started_at, ended, "in_progress")
    if any(each.hook_type != "PreSync" for each in result.resources):
        return sync
    # It has not got beyond its hooks, so the old version still serves.
    return replace(sync, status="failed") if ended else None


def _migration_runs(operation: _Operation) -> list[MigrationRun]:
    result = operation.sync_result or _Result()
    return [
        MigrationRun(
            name=f"hook {each.name}",
            began=operation.started_at,
            ended=None if each.hook_phase in _UNFINISHED else operation.finished_at or operation.started_at,
            failed=each.hook_phase in ("Failed", "Error"),
            release=result.name,
        )
        for each in result.resources
        if each.hook_type and each.kind in ("Job", "Pod", "Workflow") and named_like_migration(each.name)
    ]
