"""The parts of Kubernetes objects that are read."""

import json
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field

from adapters.transport.json_models import Shape, Stamp

REVISION = "deployment.kubernetes.io/revision"
TEMPLATE_HASH = "pod-template-hash"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

T = TypeVar("T")


class Items(Shape, Generic[T]):
    items: list[T]


class Reference(Shape):
    name: str = ""
    uid: str = ""


class Write(Shape):
    time: Stamp | None = None
    fields_v1: dict[str, dict[str, Any]] = Field(default_factory=dict)


class Metadata(Reference):
    creation_timestamp: Stamp = 0.0
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: list[Reference] = Field(default_factory=list)
    managed_fields: list[Write] = Field(default_factory=list)


class Object(Shape):
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def created(self) -> float:
        return self.metadata.creation_timestamp

    def belongs_to(self, owner: "Object") -> bool:
        return any(reference.uid == owner.metadata.uid for reference in self.metadata.owner_references)


class Condition(Shape):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_update_time: Stamp | None = None
    last_transition_time: Stamp | None = None


class Status(Shape):
    replicas: int = 0
    available_replicas: int = 0
    conditions: list[Condition] = Field(default_factory=list)


class Requirement(Shape):
    key: str
    operator: str
    values: list[str] = Field(default_factory=list)

    def __str__(self) -> str:
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class Selector(Shape):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: list[Requirement] = Field(default_factory=list)

    def __str__(self) -> str:
        labels = [f"{key}={value}" for key, value in self.match_labels.items()]
        return ",".join([*labels, *map(str, self.match_expressions)])


class Container(Shape):
    name: str
    image: str = ""

    @property
    def repository(self) -> str:
        return self.image.partition("@")[0].removesuffix(f":{self.tag}")

    @property
    def tag(self) -> str:
        """The tag, or else the start of the digest."""
        name, _, digest = self.image.partition("@")
        return name.rpartition("/")[2].partition(":")[2] or digest[:19] or "latest"


class PodSpec(Shape):
    containers: list[Container] = Field(min_length=1)


class Template(Shape):
    metadata: Metadata = Field(default_factory=Metadata)
    spec: PodSpec

    def main_container(self, *names: str) -> Container:
        """The first that `names` names, else kubectl's default."""
        wanted = [*names, self.metadata.annotations.get("kubectl.kubernetes.io/default-container")]
        named = (each for name in wanted for each in self.spec.containers if each.name == name)
        return next(named, self.spec.containers[0])


class WorkloadSpec(Shape):
    replicas: int = 1
    paused: bool = False
    selector: Selector = Field(default_factory=Selector)
    template: Template
    whole_template: Annotated[dict[str, Any], Field(validation_alias="template", repr=False)]
    """It can hold secrets: it is compared and sent back to the cluster, never shown or stored."""


class Workload(Object):
    """A Deployment, a ReplicaSet or a Job."""

    spec: WorkloadSpec
    status: Status = Field(default_factory=Status)

    @property
    def revision(self) -> str:
        return self.metadata.annotations.get(REVISION, "")

    def condition(self, *kinds: str) -> Condition | None:
        return next((each for each in self.status.conditions if each.type in kinds), None)

    def template_as_applied(self) -> dict[str, Any]:
        """The pod template without the label that the controller adds to a ReplicaSet's."""
        metadata = self.spec.whole_template.get("metadata", {})
        labels = _without(metadata.get("labels", {}), TEMPLATE_HASH)
        return {**self.spec.whole_template, "metadata": {**metadata, "labels": labels}}

    def configuration(self) -> str:
        """Equal for two pod templates that differ by no more than a restart."""
        metadata = self.spec.template.metadata
        marks = _without(metadata.labels, TEMPLATE_HASH), _without(metadata.annotations, RESTARTED_AT)
        return json.dumps([marks, self.spec.whole_template["spec"]], sort_keys=True)


class State(Shape):
    reason: str = ""
    exit_code: int = 0
    finished_at: Stamp | None = None


class ContainerStatus(Shape):
    name: str
    restart_count: int = 0
    state: dict[str, State] = Field(default_factory=dict)
    """By `waiting`, `running` or `terminated`."""
    last_state: dict[str, State] = Field(default_factory=dict)

    @property
    def last_end(self) -> State | None:
        return self.state.get("terminated") or self.last_state.get("terminated")


class PodStatus(Shape):
    init_container_statuses: list[ContainerStatus] = Field(default_factory=list)
    container_statuses: list[ContainerStatus] = Field(default_factory=list)


class Pod(Object):
    status: PodStatus = Field(default_factory=PodStatus)

    def run_by(self, deployment: Workload) -> bool:
        """Selectors can overlap, so matching one does not prove it."""
        replica_set = f"{deployment.name}-{self.metadata.labels.get(TEMPLATE_HASH)}"
        return any(owner.name == replica_set for owner in self.metadata.owner_references)


class Event(Shape):
    involved_object: Reference
    message: str = ""
    last_timestamp: Stamp | None = None


def _without(mapping: dict[str, str], key: str) -> dict[str, str]:
    return {name: value for name, value in mapping.items() if name != key}
