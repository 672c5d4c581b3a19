"""Matching services to workloads by their labels."""

from collections.abc import Sequence

from adapters.kubernetes.objects import Workload

SERVICE_LABELS = ("app.kubernetes.io/name", "app", "k8s-app", "app.kubernetes.io/instance", "release")
"""Labels that may name the service, the most specific first. Helm puts the release in the last two."""

DATASTORES = frozenset(
    ("db", "database", "postgres", "postgresql", "mysql", "mariadb", "mongo", "mongodb", "redis", "valkey")
)


def labels_of(workload: Workload) -> dict[str, str]:
    return workload.spec.template.metadata.labels | workload.metadata.labels


def labelled_as(service: str, workloads: Sequence[Workload]) -> list[Workload]:
    """The workloads whose labels name the service, without the datastores that its chart brings along."""
    for key in SERVICE_LABELS:
        matches = [each for each in workloads if labels_of(each).get(key) == service]
        if own := [each for each in matches if service in DATASTORES or not is_datastore(each)]:
            return own
    return []


def is_datastore(workload: Workload) -> bool:
    names = (workload.name.rpartition("-")[2], *map(labels_of(workload).get, SERVICE_LABELS[:2]))
    return not DATASTORES.isdisjoint(names)
