"""Containers that were killed for memory or keep restarting."""

from collections.abc import Iterable

from adapters.kubernetes.objects import ContainerStatus, Pod
from rules.domain.changes import Crash
from rules.domain.window import Window

MAX_CRASHES = 20
LOOP_RESTARTS = 3


def crashes(service: str, pods: Iterable[Pod], window: Window) -> tuple[Crash, ...]:
    """The latest few. A pod remembers only the last end of each container."""
    found = [
        crash
        for pod in pods
        for status in (*pod.status.init_container_statuses, *pod.status.container_statuses)
        if (crash := _crash(service, pod, status)) and window.since <= crash.time <= window.end
    ]
    return tuple(sorted(found, key=lambda crash: crash.time)[-MAX_CRASHES:])


def _crash(service: str, pod: Pod, status: ContainerStatus) -> Crash | None:
    end = status.last_end
    if end is None or end.finished_at is None:
        return None
    waiting = status.state.get("waiting")
    # Between two back-offs, a looping container is running or has just ended.
    looping = (waiting and waiting.reason == "CrashLoopBackOff") or (
        end.exit_code and status.restart_count >= LOOP_RESTARTS
    )
    if end.reason != "OOMKilled" and not looping:
        return None
    reason = "OOMKilled" if end.reason == "OOMKilled" else "CrashLoopBackOff"
    detail = f"{pod.name}/{status.name}: exit code {end.exit_code}, restarts {status.restart_count}"
    return Crash(end.finished_at, service, reason, detail)
