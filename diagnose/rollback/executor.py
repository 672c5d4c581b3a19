"""Building a service's executor from its settings."""

from adapters.rollback.executor import Executor
from diagnose.config.loader import ConfiguredSource, Settings


def executor_for(settings: Settings) -> Executor | None:
    """The executor for the workload that the deployment source reads. None without a [rollback] section."""
    executor: Executor | None = settings.backend("rollback")
    source = settings.sources()["deployments"]
    readers = source.readers if isinstance(source, ConfiguredSource) else ()
    return executor and executor.with_defaults_from([reader.source for reader in readers])
