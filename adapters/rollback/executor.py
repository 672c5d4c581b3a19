"""The contract between `diagnose rollback` and whatever carries a rollback out."""

import os
import pwd
from abc import abstractmethod
from typing import ClassVar

from rules.domain.base import Frozen
from rules.domain.changes import Deployment
from rules.text.times import Duration


class NotAuthorizedError(Exception):
    """The acting user may not roll this service back, or that could not be established."""


class ExecutionError(Exception):
    """The rollback was not seen to succeed. `Executor.happened` tells whether it took effect anyway."""


class Executor(Frozen):
    """One way to roll back. Its fields are its keys in the settings file, which must be trusted."""

    acts_at_most_once: ClassVar[bool] = False
    """Whether a second `execute` is harmless even while the first is still on its way."""

    timeout: Duration = 30.0
    """For each of `authorize`, `execute` and `happened`. The executor enforces it."""

    @abstractmethod
    def describe(self, service: str, target: Deployment, key: str) -> str:
        """Exactly what `execute` will do. Raises `ExecutionError` for a target that it would refuse."""

    @abstractmethod
    async def authorize(self, service: str) -> str:
        """The acting user's name. Raises `NotAuthorizedError`."""

    @abstractmethod
    async def execute(self, service: str, current: Deployment, target: Deployment, key: str) -> None:
        """Start the move from `current` to `target`. Raises `ExecutionError`, and is never retried."""

    @abstractmethod
    async def happened(self, service: str, target: Deployment, key: str) -> bool | None:
        """Whether `execute` with this key took effect; None if that cannot be told. It never raises."""


def system_user() -> str:
    """From the process's user id, since anyone can set USER."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"
