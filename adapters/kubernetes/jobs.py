"""Jobs as migrations. Kubernetes does not mark one, so names and labels must."""

from collections.abc import Sequence

from adapters.deployments.migrations import MigrationRun, named_like_migration
from adapters.kubernetes.names import is_datastore
from adapters.kubernetes.objects import Workload

_OWNER_LABELS = ("app", "app.kubernetes.io/name")


def likely_migration(job: Workload, workload: Workload, workloads: Sequence[Workload]) -> bool:
    """Whether the Job is named like a migration, and is this workload's or no other service's."""
    names = [job.name, *(container.name for container in job.spec.template.spec.containers)]
    if not any(map(named_like_migration, names)):
        return False
    # `db-migrate` points to a Deployment called `db`, but is run for the services that use it.
    others = (other for other in workloads if not is_datastore(other))
    return _points_to(job, workload) or not any(_points_to(job, other) for other in others)


def job_run(job: Workload, repository: str) -> MigrationRun:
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


def _points_to(job: Workload, workload: Workload) -> bool:
    labels, own_labels = job.metadata.labels, workload.spec.template.metadata.labels
    repository = workload.spec.template.main_container(workload.name).repository
    return (
        f"-{workload.name}-" in f"-{job.name}-"
        or any(labels[key] in (workload.name, own_labels.get(key)) for key in _OWNER_LABELS if key in labels)
        or any(container.repository == repository for container in job.spec.template.spec.containers)
    )
