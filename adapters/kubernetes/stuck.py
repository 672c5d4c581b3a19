"""Why the pods of an unfinished rollout cannot be pulled, scheduled or made ready."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from adapters.kubernetes.objects import Pod, Workload

GRACE_SECONDS = {"PodScheduled": 180, "Ready": 300}
"""How long each pod condition is false in a normal rollout: a node is added, or a program starts slowly."""

_STARTING = ("", "ContainerCreating", "PodInitializing")
_MAX_MESSAGE = 300


class Obstacle(NamedTuple):
    reason: str
    stuck_from: float = -math.inf
    """Until then it may be a normal part of starting."""


def obstacles(workload: Workload, pods: Sequence[Pod]) -> list[Obstacle]:
    """What holds back these pods of the workload's newest revision, the most specific first."""
    waiting = [pod for pod in pods if not pod.ready]
    found = [*_containers(waiting), *_conditions(waiting)]
    if refusal := workload.status.condition("ReplicaFailure"):
        found.append(Obstacle(_described(refusal.reason, refusal.message)))
    if not pods and workload.spec.update_strategy.get("type") == "OnDelete":
        found.append(Obstacle("OnDelete: no pod has been replaced yet"))
    progress = workload.status.condition("Progressing")
    if progress and progress.reason == "ProgressDeadlineExceeded":
        deadline = Obstacle(_described(progress.reason, progress.message))
        return [*(Obstacle(each.reason) for each in found), deadline]
    return found


def ever_started(pod: Pod) -> bool:
    """Whether any of its containers has run, init containers included."""
    return pod.ready or any("running" in each.state or each.last_exit for each in pod.containers)


def _containers(pods: Sequence[Pod]) -> Iterator[Obstacle]:
    for status in (status for pod in pods for status in pod.containers):
        waiting = status.state.get("waiting")
        if waiting and waiting.reason not in _STARTING:
            killed = status.last_exit is not None and status.last_exit.reason == "OOMKilled"
            yield Obstacle(_described(waiting.reason, "OOMKilled" if killed else waiting.message))


def _conditions(pods: Sequence[Pod]) -> Iterator[Obstacle]:
    for name, grace in GRACE_SECONDS.items():
        for condition in (pod.status.condition(name) for pod in pods):
            if condition and condition.status == "False":
                reason = _described(condition.reason or f"not {name}", condition.message)
                yield Obstacle(reason, (condition.last_transition_time or 0) + grace)


def _described(reason: str, message: str) -> str:
    # Cut between words: half a secret would not be recognized and redacted.
    message = message if len(message) <= _MAX_MESSAGE else message[:_MAX_MESSAGE].rpartition(" ")[0] + " …"
    return f"{reason}: {message}" if message else reason
