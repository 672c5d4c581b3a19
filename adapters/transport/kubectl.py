"""Reaching a cluster through kubectl, which knows kubeconfig, login plug-ins, paging and retries."""

import json
import re
import shlex
from collections.abc import Awaitable, Sequence
from typing import TypeVar

from pydantic import Field

from adapters.kubernetes.objects import Container, Items, Pod, Workload
from adapters.source import SettingsPath, SourceError, parse_as, suggest
from adapters.transport.process import CommandFailedError, run_command
from rules.domain.base import Frozen

T = TypeVar("T")

_ADVICE = {
    "Forbidden": "ask for that right, or set another context",
    "Unauthorized": "log in to the cluster again",
    "must be logged in": "log in to the cluster again",
}


class SilentRefusalError(SourceError):
    """kubectl failed without a complaint, which is how `auth can-i` says no."""


class Kubectl(Frozen):
    """The settings that say where a service runs."""

    namespace: str = Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    deployment: str = "{service}"
    container: str = ""
    """By default the one that is named like the Deployment, else kubectl's default."""
    context: str = ""
    kubeconfig: SettingsPath | None = None
    kubectl: str = "kubectl"

    def words(self, *arguments: str) -> list[str]:
        place = {"namespace": self.namespace, "context": self.context, "kubeconfig": self.kubeconfig}
        return [self.kubectl, *arguments, *(f"--{key}={value}" for key, value in place.items() if value)]

    def shown(self, *arguments: str) -> str:
        """The command as a person would paste it into a shell."""
        return shlex.join(self.words(*arguments))

    async def run(self, *arguments: str, given: bytes = b"") -> bytes:
        try:
            return await run_command(self.words(*arguments), given=given)
        except CommandFailedError as error:
            raise _explained(error, self.shown(*arguments)) from error

    async def fetch(self, shape: type[T], *arguments: str) -> T:
        output = await self.run(*arguments, "--output=json")
        try:
            return parse_as(shape, json.loads(output))
        except ValueError as error:
            raise SourceError(f"{self.kubectl} printed no JSON; check that it is kubectl") from error

    async def workloads(self, kind: str, *options: str) -> list[Workload]:
        return (await self.fetch(Items[Workload], "get", kind, *options)).items

    async def replica_sets(self, deployment: Workload) -> list[Workload]:
        selector = f"--selector={deployment.spec.selector}"
        found = await self.workloads("replicasets.apps", selector, "--show-managed-fields")
        return [each for each in found if each.belongs_to(deployment) and each.revision.isdecimal()]

    async def pods(self, deployment: Workload) -> list[Pod]:
        found = await self.fetch(Items[Pod], "get", "pods", f"--selector={deployment.spec.selector}")
        return [pod for pod in found.items if pod.run_by(deployment)]

    def name_of(self, service: str) -> str:
        return self.deployment.replace("{service}", service)

    def pick(self, deployments: Sequence[Workload], service: str) -> Workload:
        name = self.name_of(service)
        if found := next((each for each in deployments if each.name == name), None):
            self._check_container(found)
            return found
        # A namespace that does not exist lists as empty.
        advice = "set deployment" if deployments else "check namespace and context"
        known = suggest(name, (each.name for each in deployments))
        raise SourceError(f"namespace {self.namespace} has no Deployment {name} ({known}); {advice}")

    def main_container(self, deployment: Workload, workload: Workload) -> Container:
        """The service's own container, in the Deployment or in one of its ReplicaSets."""
        return workload.spec.template.main_container(self.container, deployment.name)

    def _check_container(self, deployment: Workload) -> None:
        names = [each.name for each in deployment.spec.template.spec.containers]
        if self.container and self.container not in names:
            raise SourceError(
                f"{deployment.name} has no container {self.container}; {suggest(self.container, names)}"
            )


async def attempt(work: Awaitable[T]) -> T | SourceError:
    """For one of several concurrent calls, whose failure must not end the others."""
    try:
        return await work
    except SourceError as error:
        return error


def required(result: T | SourceError) -> T:
    if isinstance(result, SourceError):
        raise result
    return result


def _explained(error: CommandFailedError, command: str) -> SourceError:
    # kubectl logs each failed try, as in `E0301 10:00:00.1 ...`, before it says what went wrong.
    lines = [line for line in error.stderr.splitlines() if not re.match(r"[EWI]\d{4} |Warning:|$", line)]
    if not lines:
        return SilentRefusalError(str(error), command)
    said = " ".join(lines[:3])
    advice = (advice for sign, advice in _ADVICE.items() if sign in said)
    return SourceError(f"{said}; {next(advice, 'check the cluster and the context with kubectl')}", command)
