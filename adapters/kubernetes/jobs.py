"""Jobs as migrations. Nothing in Kubernetes marks one, so names and labels must."""

from collections.abc import Sequence

from adapters.deployments.migrations import MigrationRun, named_like_migration
from adapters.kubernetes.objects import Workload

_OWNER_LABELS = ("app", "app.kubernetes.io/name")
_DATASTORES = ("db", "database", "postgres", "postgresql", "mysql", "mariadb", "mongo", "mongodb")


def likely_migration(job: Workload, deployment: Workload, deployments: Sequence[Workload]) -> bool:
    """Whether the Job is named like a migration, and is this Deployment's or no other service's."""
    names = [job.name, *(container.name for container in job.spec.template.spec.containers)]
    if not any(map(named_like_migration, names)):
        return False
    # `db-migrate` points to a Deployment called `db`, but is run for those who use it.
    others = (other for other in deployments if other.name not in _DATASTORES)
    return _points_to(job, deployment) or not any(_points_to(job, other) for other in others)


def as_run(job: Workload, repository: str) -> MigrationRun:
    # Between tries and while suspended, a Job has no active pod and is still not finished.
    ends = (each for each in job.status.conditions if each.type in ("Complete", "Failed"))
    end = next((each for each in ends if each.status == "True"), None)
    tags = (each.tag for each in job.spec.template.spec.containers if each.repository == repository)
    return MigrationRun(
        name=f"Job {job.name}",
        began=job.created,
        ended=end.last_transition_time if end else None,
        failed=end is not None and end.type == "Failed",
        release=next(tags, ""),
    )


def _points_to(job: Workload, deployment: Workload) -> bool:
    labels, own_labels = job.metadata.labels, deployment.spec.template.metadata.labels
    repository = deployment.spec.template.main_container(deployment.name).repository
    return (
        f"-{deployment.name}-" in f"-{job.name}-"
        or any(
            labels[key] in (deployment.name, own_labels.get(key)) for key in _OWNER_LABELS if key in labels
        )
        or any(container.repository == repository for container in job.spec.template.spec.containers)
    )
