"""Containers that were killed or restarted."""

from collections.abc import Iterable, Mapping

from adapters.kubernetes.objects import ContainerState, ContainerStatus, Pod
from rules.domain.changes import Crash
from rules.domain.window import Window

MAX_CRASHES = 500
LOOP_RESTARTS = 3


def crashes(service: str, pods: Iterable[Pod], versions: Mapping[str, str], window: Window) -> list[Crash]:
    """One for each container whose last exit is in the window. `versions` is by template hash."""
    found = [
        Crash(
            time=end.finished_at,
            service=service,
            reason=_reason(status, end),
            detail=f"{pod.name}/{status.name}: exit code {end.exit_code}, restarts {status.restart_count}",
            restarts=max(status.restart_count, 1),
            since=pod.status.start_time or pod.created,
            version=versions.get(pod.template_hash, ""),
            instance=pod.name,
        )
        for pod in pods
        for status in pod.containers
        if (end := status.last_exit) and end.finished_at and window.since <= end.finished_at <= window.end
        if _crashed(pod, status, end)
    ]
    return sorted(found, key=lambda crash: crash.time)[-MAX_CRASHES:]


def _crashed(pod: Pod, status: ContainerStatus, end: ContainerState) -> bool:
    # An init container is meant to exit, and does so again when its node restarts.
    completed = not end.exit_code and status in pod.status.init_container_statuses
    return end.reason == "OOMKilled" or (status.restart_count > 0 and not completed)


def _reason(status: ContainerStatus, end: ContainerState) -> str:
    if end.reason == "OOMKilled":
        return end.reason
    waiting = status.state.get("waiting")
    # Between two back-offs, a looping container is running or has just exited.
    looping = end.exit_code and status.restart_count >= LOOP_RESTARTS
    if looping or (waiting and waiting.reason == "CrashLoopBackOff"):
        return "CrashLoopBackOff"
    return end.reason or "Error"
