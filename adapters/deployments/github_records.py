"""GitHub's deployments and their statuses, and what the two say together."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from adapters.deployments.history import short_commit
from adapters.deployments.migrations import MigrationRun, named_like_migration
from adapters.transport.json_models import Stamp
from rules.domain.window import Window

DAY = 86400
STATUS_LIFETIME = 90 * DAY
"""After that, GitHub keeps only a deployment's last status."""


class DeploymentRequest(BaseModel):
    """What GitHub calls a deployment: it says nothing of whether or when anything shipped."""

    model_config = ConfigDict(defer_build=True)
    id: int
    sha: str
    task: str
    environment: str
    payload: object = None
    created_at: Stamp
    updated_at: Stamp

    def payload_value(self, key: str) -> object:
        """The payload is an object, or a string that may hold one."""
        payload = self.payload
        if isinstance(payload, str):
            with suppress(ValueError):
                payload = from_json(payload)
        return payload.get(key) if isinstance(payload, dict) else None


class DeploymentStatus(BaseModel):
    model_config = ConfigDict(defer_build=True)
    id: int
    state: str
    created_at: Stamp


@dataclass(frozen=True)
class DeploymentRecord:
    request: DeploymentRequest
    statuses: list[DeploymentStatus]
    """Those up to the end of the window."""
    expired: bool = False
    """Whether it probably served, and the statuses that showed it have been deleted."""

    @classmethod
    def of(
        cls, request: DeploymentRequest, statuses: Sequence[DeploymentStatus], end: float
    ) -> "DeploymentRecord":
        expired = _expired(request, statuses, end)
        return cls(request, [each for each in statuses if expired or each.created_at <= end], expired)

    def first(self, *states: str) -> float | None:
        return min((each.created_at for each in self.statuses if each.state in states), default=None)

    @property
    def ended(self) -> float | None:
        """When it ended.

        A later `inactive` does not undo a success, and a second try may follow a failure.
        """
        last = max(self.statuses, key=lambda each: (each.created_at, each.id), default=None)
        retrying = last is not None and last.state == "in_progress"
        return self.first("success") or (None if retrying else self.first("failure", "error", "inactive"))

    @property
    def rejected(self) -> bool:
        """Whether it waited for an approval and then ended without starting."""
        started = self.first("in_progress", "success")
        return bool(self.first("waiting") and self.first("failure", "error") and not started)


def _expired(request: DeploymentRequest, statuses: Sequence[DeploymentStatus], end: float) -> bool:
    """Whether it probably served, and GitHub has since deleted the statuses that showed it.

    A lone `inactive` is all that is left of an old deployment, and all that a cancelled one ever had.
    """
    if {each.state for each in statuses} != {
        "inactive"
    } or time.time() - request.created_at < STATUS_LIFETIME:
        return False
    inactive = min(each.created_at for each in statuses)
    return inactive > end or (
        end - request.created_at > STATUS_LIFETIME and inactive - request.created_at > DAY
    )


def ships_code(request: DeploymentRequest) -> bool:
    return not named_like_migration(request.task)


def migration_run(record: DeploymentRecord) -> MigrationRun | None:
    request = record.request
    if ships_code(request) or record.rejected:
        return None
    return MigrationRun(
        name=f"{request.task} {request.id}",
        began=record.first("in_progress") or request.created_at,
        ended=request.created_at if record.expired else record.ended,
        failed=not record.first("success") and record.first("failure", "error") is not None,
        release=short_commit(request.sha),
    )


def gaps(records: Sequence[DeploymentRecord], window: Window) -> Iterator[str]:
    if records and not any(each.statuses for each in records):
        yield "no deployment has a status, so nothing says when it shipped; post in_progress and success"
    if any(each.expired and each.request.created_at >= window.since for each in records):
        yield "the statuses that dated a deployment have been deleted"


def notes(records: Sequence[DeploymentRecord], window: Window) -> Iterator[str]:
    for each in records:
        if ships_code(each.request) and each.request.updated_at >= window.since and not each.expired:
            if each.rejected or (
                each.first("inactive") and not each.first("in_progress", "success", "failure", "error")
            ):
                yield f"deployment {each.request.id} was rejected or cancelled, and shipped nothing"
            elif each.first("failure", "error") and not each.first("success"):
                yield f"deployment {each.request.id} failed, and may have shipped in part"
            elif each.ended and not each.first("in_progress"):
                yield f"deployment {each.request.id} has no in_progress status, so only its end is known"
            elif not each.first("in_progress"):
                yield f"deployment {each.request.id} has not begun"
