"""What the ways of rolling back a Kubernetes workload have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from adapters.kubernetes.history import WorkloadHistory
from adapters.kubernetes.objects import Workload
from adapters.rollback.executor import ExecutionError, Rollback


class Permission(NamedTuple):
    namespace: str
    words: tuple[str, ...]
    """For `kubectl auth can-i`."""


class RollbackMethod(ABC):
    """One way to roll back a workload whose history was just read. Its methods may raise `SourceError`."""

    seconds: ClassVar[float] = 0.0
    """How long `execute` may take, if that is longer than the executor's timeout."""

    def __init__(self, history: WorkloadHistory) -> None:
        self.history, self.cluster = history, history.cluster
        self.state, self.workload = history.state, history.state.workload

    @abstractmethod
    def rights(self) -> list[Permission]: ...

    @abstractmethod
    async def dry_run(self, rollback: Rollback) -> str:
        """What `execute` will do, once the API server has accepted it as a dry run."""

    @abstractmethod
    async def execute(self, rollback: Rollback) -> None: ...

    @abstractmethod
    def happened(self, rollback: Rollback) -> bool | None:
        """Whether the history shows the rollback, or None if it cannot say."""


def changed_since_assessed(workload: Workload) -> ExecutionError:
    return ExecutionError(f"{workload} has changed since it was assessed, and was left alone; diagnose again")
