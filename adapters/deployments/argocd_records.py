"""The parts of an Argo CD application that are read."""

import json

from pydantic import Field

from adapters.deployments.history import short_commit
from adapters.transport.json_models import ApiModel, Stamp


class Manifests(ApiModel):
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
        """The Helm values and image overrides, which change what runs without changing the revision."""
        return json.dumps(self.sources or [self.source], sort_keys=True)


class HistoryEntry(Manifests):
    id: int = 0
    deploy_started_at: Stamp | None = None
    deployed_at: Stamp
    """When the manifests were applied. The rollout only begins then."""

    @property
    def began(self) -> float:
        return self.deploy_started_at or self.deployed_at


class SyncedResource(ApiModel):
    kind: str = ""
    name: str = ""
    status: str = ""
    hook_type: str = ""
    hook_phase: str = ""

    @property
    def applied(self) -> bool:
        """Whether the resource was applied. A sync's result also lists what its dry run refused."""
        return self.status not in ("SyncFailed", "PruneSkipped") and self.hook_type not in (
            "PreSync",
            "SyncFail",
        )


class SyncResult(Manifests):
    resources: tuple[SyncedResource, ...] = ()


class _SyncRequest(Manifests):
    dry_run: bool = False


class _Request(ApiModel):
    sync: _SyncRequest = Field(default_factory=_SyncRequest)


class Operation(ApiModel):
    operation: _Request = Field(default_factory=_Request)
    phase: str
    started_at: Stamp
    finished_at: Stamp | None = None
    retry_count: int = 0
    sync_result: SyncResult | None = None

    @property
    def result(self) -> SyncResult:
        """A sync whose manifests could not be rendered may have none of its own."""
        return self.sync_result or SyncResult(revision=self.operation.sync.revision or "unknown")


class Health(ApiModel):
    status: str = ""
    message: str = ""
    last_transition_time: Stamp | None = None


class _Resource(ApiModel):
    kind: str = ""
    name: str = ""
    health: Health = Field(default_factory=Health)


class ApplicationStatus(ApiModel):
    history: tuple[HistoryEntry, ...] = ()
    operation_state: Operation | None = None
    health: Health = Field(default_factory=Health)
    reconciled_at: Stamp | None = None
    resources: tuple[_Resource, ...] = ()


class _SyncPolicy(ApiModel):
    automated: dict[str, object] | None = None


class _Spec(ApiModel):
    sync_policy: _SyncPolicy = Field(default_factory=_SyncPolicy)


class Application(ApiModel):
    spec: _Spec
    status: ApplicationStatus = Field(default_factory=ApplicationStatus)

    @property
    def auto_syncs(self) -> bool:
        """Whether it syncs automatically. An empty `automated` means that it does."""
        automated = self.spec.sync_policy.automated
        return automated is not None and automated.get("enabled") is not False
