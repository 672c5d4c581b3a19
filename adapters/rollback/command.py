"""A rollback by the user's own command."""

import asyncio
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from adapters.rollback.executor import ExecutionError, Executor, NotAuthorizedError, Rollback, system_user
from adapters.source import SettingsPath, SourceError
from adapters.transport.process import CommandFailedError, run_command
from rules.text.times import Duration, span

_PLACEHOLDER = r"\{(service|version|revision|key)\}"
# Not an option or a path upwards, and harmless even where the command hands it to a shell, as ssh does.
_PLAIN = r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9_.,+:@/-]{0,255}"


def _checked(words: tuple[str, ...]) -> tuple[str, ...]:
    if words and re.search(_PLACEHOLDER, words[0]):
        raise ValueError("the program's name cannot hold a placeholder")
    for name in re.findall(r"(?<![$%{])\{\w+\}", " ".join(words)):
        if not re.fullmatch(_PLACEHOLDER, name):
            raise ValueError(f"{name} is not one of {{service}}, {{version}}, {{revision}} and {{key}}")
    return words


Words = Annotated[tuple[str, ...], AfterValidator(_checked)]


class CommandRollback(Executor):
    command: Words = Field(min_length=1)
    check: Words = ()
    """A command that ends with 0 if the rollback took effect and with 1 if it did not."""
    allowed_users: tuple[str, ...] | None = None
    folder: SettingsPath = Field(default=Path(), validate_default=True)
    timeout: Duration = 300.0

    async def dry_run(self, rollback: Rollback) -> str:
        words = _filled(self.command, rollback)
        if not shutil.which(self.folder.absolute() / words[0] if "/" in words[0] else words[0]):
            raise ExecutionError(f"cannot run {words[0]}; check that it exists and is executable")
        return shlex.join(words)

    async def authorize(self, service: str) -> str:
        user = system_user()
        if self.allowed_users is not None and user not in self.allowed_users:
            raise NotAuthorizedError(f"{user} is not among the allowed_users for {service}")
        return user

    async def execute(self, rollback: Rollback) -> None:
        try:
            await self._run(_filled(self.command, rollback))
        except SourceError as error:
            raise ExecutionError(str(error)) from error
        except TimeoutError as error:
            raise ExecutionError(
                f"{self.command[0]} was stopped after {span(self.timeout)}, and may have acted in part"
            ) from error

    async def happened(self, rollback: Rollback) -> bool | None:
        if not self.check:
            return None
        try:
            await self._run(_filled(self.check, rollback))
        except CommandFailedError as error:
            return False if error.status == 1 else None
        except (SourceError, ExecutionError, TimeoutError):
            return None
        return True

    async def _run(self, words: Sequence[str]) -> None:
        await asyncio.wait_for(run_command(words, self.folder), self.timeout)


def _filled(words: Sequence[str], rollback: Rollback) -> list[str]:
    target = rollback.target
    values = {
        "service": rollback.service,
        "version": target.version,
        "revision": target.revision,
        "key": rollback.key,
    }

    def value(placeholder: re.Match[str]) -> str:
        text = values[placeholder[1]]
        if not re.fullmatch(_PLAIN, text):
            raise ExecutionError(f"the {placeholder[1]} {text!r} is not safe in a command; roll back by hand")
        return text

    return [re.sub(_PLACEHOLDER, value, word) for word in words]
