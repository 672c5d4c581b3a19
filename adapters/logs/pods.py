"""Logs straight from a Deployment's pods, for a cluster that collects them nowhere else."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import Field

from adapters.kubernetes.objects import ContainerStatus, Pod
from adapters.source import Query, Source, SourceError
from adapters.transport.kubectl import Kubectl, attempt
from adapters.transport.threads import in_thread
from rules.domain.logs import Logs
from rules.domain.results import Available
from rules.logs.group.collector import LogCollector
from rules.text.times import clock, rfc3339

MAX_LOG_BYTES = 8 * 2**20

_GONE = b"unable to retrieve container logs"
"""The kubelet says so with status 200, in place of the log."""


class _Log(NamedTuple):
    pod: str
    container: str
    previous: bool

    def __str__(self) -> str:
        return f"pod/{self.pod}/{self.container}" + ("/previous" if self.previous else "")


class PodLogs(Kubectl, Source[Logs]):
    max_pods: int = Field(default=5, ge=1, le=20)
    max_lines: int = Field(default=5000, ge=1, le=100_000)
    """Of each log. The last ones are kept, since a crash comes last."""

    def needs_trust(self) -> bool:
        return True

    async def read(self, query: Query) -> Available[Logs]:
        deployment = self.pick(await self.workloads("deployments.apps"), query.service)
        container = self.main_container(deployment, deployment).name
        pods = [pod for pod in await self.pods(deployment) if pod.created <= query.window.end]
        by_pod = [
            logs for pod in sorted(pods, key=_interest, reverse=True) if (logs := _logs(pod, container))
        ]
        if not by_pod:
            raise SourceError(f"no container of {deployment.name} has started; see kubectl describe pods")
        wanted = [log for logs in by_pod[: self.max_pods] for log in logs]
        outputs = await asyncio.gather(*(attempt(self.run(*self._arguments(log, query))) for log in wanted))
        failures = [each for each in outputs if isinstance(each, SourceError)]
        read = {log: output for log, output in zip(wanted, outputs, strict=True) if isinstance(output, bytes)}
        if not read:
            raise failures[0]
        collected, gaps = await in_thread(lambda: self._collect(read, query))
        if failures:
            gaps.append(f"{len(failures)} of {len(wanted)} logs were not read: {failures[0]}")
        if len(by_pod) > self.max_pods:
            gaps.append(f"only {self.max_pods} of {len(by_pod)} pods were read; raise max_pods")
        return Available(
            collected,
            gap="; ".join(gaps),
            query=self.shown(*self._arguments(wanted[0], query)),
            note=_missing_past(pods, query),
        )

    def _arguments(self, log: _Log, query: Query) -> list[str]:
        return [
            "logs",
            f"pod/{log.pod}",
            f"--container={log.container}",
            *(["--previous"] if log.previous else []),
            "--timestamps",
            f"--since-time={rfc3339(query.window.since)}",
            # One more than is wanted shows whether there are more.
            f"--tail={self.max_lines + 1}",
            f"--limit-bytes={MAX_LOG_BYTES}",
        ]

    def _collect(self, outputs: dict[_Log, bytes], query: Query) -> tuple[Logs, list[str]]:
        collector = LogCollector(query.window, query.redact, query.zone)
        gaps = []
        for log, output in outputs.items():
            lines = output.decode(errors="replace").removesuffix("\n").split("\n")
            if len(output) >= MAX_LOG_BYTES:
                lines.pop()  # It may end in half a secret, which would not be recognized.
                gaps.append(
                    f"a log's newest lines were cut off at {MAX_LOG_BYTES >> 20} MiB; lower max_lines"
                )
            elif len(lines) > self.max_lines:
                del lines[0]
                gaps.append(f"only a log's last {self.max_lines:,} lines were read; raise max_lines")
            elif output.startswith(_GONE):
                gaps.append(f"the node no longer has the log of {log}")
                lines = []
            collector.add_lines(query.service, lines, str(log))
        return collector.logs(), list(filter(None, dict.fromkeys([*gaps, collector.gap])))


def _interest(pod: Pod) -> tuple[bool, float]:
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return any(each.restart_count for each in statuses), pod.created


def _logs(pod: Pod, container: str) -> list[_Log]:
    """Of the service's container, and of any init container that keeps it from starting."""
    statuses = [
        *(each for each in pod.status.container_statuses if each.name == container),
        *(each for each in pod.status.init_container_statuses if each.last_end and each.last_end.exit_code),
    ]
    return [log for status in statuses for log in _runs(pod, status)]


def _runs(pod: Pod, status: ContainerStatus) -> Iterator[_Log]:
    # Asked for the log of a container that waits to restart, the kubelet gives the previous one again.
    if "running" in status.state or "terminated" in status.state:
        yield _Log(pod.name, status.name, previous=False)
    if "terminated" in status.last_state:
        yield _Log(pod.name, status.name, previous=True)


def _missing_past(pods: Sequence[Pod], query: Query) -> str:
    oldest = min(pod.created for pod in pods)
    if oldest <= query.window.since:
        return ""
    return f"the pods date from {clock(oldest)} UTC and earlier logs are gone, so usual lines may look new"
