"""A rollback of a Kubernetes Deployment.

`kubectl rollout undo` acts on whatever it finds. This makes the same change to the pod template as one
JSON patch, whose conditions the API server checks in the same step in which it writes.
"""

import asyncio
import json

from adapters.kubernetes.objects import REVISION, Workload
from adapters.rollback.executor import ExecutionError, Executor, NotAuthorizedError, system_user
from adapters.source import SourceError
from adapters.transport.json_models import Shape
from adapters.transport.kubectl import Kubectl, SilentRefusalError, attempt
from rules.domain.changes import Deployment, release_of
from rules.text.times import span

KEY = "diagnose/rollback-key"


class _User(Shape):
    username: str


class _Identity(Shape):
    user_info: _User


class _Review(Shape):
    status: _Identity


class KubernetesRollback(Kubectl, Executor):
    acts_at_most_once = True

    def describe(self, service: str, target: Deployment, key: str) -> str:
        if not target.revision.isdecimal():
            raise ExecutionError(
                f"{target.version} has no Kubernetes revision; read deployments from Kubernetes"
            )
        name = f"deployment/{self.name_of(service)}"
        return (
            f"Give {name} the pod template of revision {target.revision} ({target.version}) and the "
            f"annotation {KEY}, unless it has changed since it was assessed. The template changes as with: "
            + self.shown("rollout", "undo", name, f"--to-revision={target.revision}")
        )

    async def authorize(self, service: str) -> str:
        resource = f"deployments.apps/{self.name_of(service)}"
        asking = asyncio.gather(attempt(self.run("auth", "can-i", "patch", resource)), self._user())
        try:
            answer, user = await asyncio.wait_for(asking, self.timeout)
        except TimeoutError as error:
            raise NotAuthorizedError(f"the cluster did not answer in {span(self.timeout)}") from error
        if isinstance(answer, SilentRefusalError):
            raise NotAuthorizedError(f"the cluster does not let {user} patch {resource} in {self.namespace}")
        if isinstance(answer, SourceError):
            raise NotAuthorizedError(f"the cluster could not be asked: {answer}")
        return user

    async def execute(self, service: str, current: Deployment, target: Deployment, key: str) -> None:
        try:
            async with asyncio.timeout(self.timeout):
                deployment, replica_sets = await self._look(service)
                self._check(deployment, replica_sets, current)
                wanted = self._holding(deployment, replica_sets, target)
                await self._patch(deployment, _operations(deployment, wanted, key))
        except SourceError as error:
            raise ExecutionError(str(error)) from error
        except TimeoutError as error:
            raise ExecutionError(f"the cluster did not answer in {span(self.timeout)}") from error

    async def happened(self, service: str, target: Deployment, key: str) -> bool | None:
        try:
            deployment, replica_sets = await asyncio.wait_for(self._look(service), self.timeout)
        except (SourceError, TimeoutError):
            return None
        # The controller copies the annotation to the ReplicaSet, where it outlasts later changes.
        if any(each.metadata.annotations.get(KEY) == key for each in (deployment, *replica_sets)):
            return True
        # Any return to the target would have given its ReplicaSet a new number.
        return False if any(each.revision == target.revision for each in replica_sets) else None

    async def _user(self) -> str:
        try:
            return (await self.fetch(_Review, "auth", "whoami")).status.user_info.username
        except SourceError:
            # An older cluster decides on rights, but cannot say who is asking.
            return f"{system_user()} (local user)"

    async def _look(self, service: str) -> tuple[Workload, list[Workload]]:
        deployment = self.pick(await self.workloads("deployments.apps"), service)
        return deployment, await self.replica_sets(deployment)

    def _check(self, deployment: Workload, replica_sets: list[Workload], current: Deployment) -> None:
        if deployment.spec.paused:
            raise ExecutionError(f"{deployment.name} is paused; resume it first")
        if deployment.revision != current.revision:
            raise _changed(deployment)
        # The number follows a change of the template only once the controller has seen it.
        if self._holding(deployment, replica_sets, current).configuration() != deployment.configuration():
            raise _changed(deployment)

    def _holding(self, deployment: Workload, replica_sets: list[Workload], rollout: Deployment) -> Workload:
        for each in replica_sets:
            tag = self.main_container(deployment, each).tag
            if (each.revision, tag) == (rollout.revision, release_of(rollout.version)):
                return each
        raise ExecutionError(
            f"{deployment.name} has no revision {rollout.revision} with {rollout.version}; diagnose again"
        )

    async def _patch(self, deployment: Workload, operations: list[dict[str, object]]) -> None:
        # A pod template can hold secrets. A pipe keeps them off the disk and out of the list of processes.
        words = "patch", f"deployments.apps/{deployment.name}", "--type=json", "--patch-file=/dev/stdin"
        try:
            await self.run(*words, given=json.dumps(operations).encode())
        except SourceError as error:
            # All that the API server says of a condition that did not hold.
            if "rejected our request" in str(error) or "testing value" in str(error):
                raise _changed(deployment) from error
            raise


def _changed(deployment: Workload) -> ExecutionError:
    return ExecutionError(
        f"{deployment.name} has changed since it was assessed, and was left alone; diagnose again"
    )


def _operations(deployment: Workload, target: Workload, key: str) -> list[dict[str, object]]:
    # Not the resourceVersion: that moves with every status update and scaling of a service in trouble.
    return [
        {"op": "test", "path": "/metadata/uid", "value": deployment.metadata.uid},
        {"op": "test", "path": _annotation(REVISION), "value": deployment.revision},
        {"op": "test", "path": "/spec/template", "value": deployment.spec.whole_template},
        {"op": "replace", "path": "/spec/template", "value": target.template_as_applied()},
        {"op": "add", "path": _annotation(KEY), "value": key},
    ]


def _annotation(name: str) -> str:
    return "/metadata/annotations/" + name.replace("/", "~1")
