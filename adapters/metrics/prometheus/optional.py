"""Runs optional reads, whose failure must not prevent a verdict."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from adapters.metrics.prometheus.api import Api
from adapters.source import SourceError

T = TypeVar("T")

SHARE_OF_TIME = 0.7
"""Of the time that is left, so that the rest of the result is still returned in time."""


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What makes the source partial."""

    async def attempt(
        self, api: Api, what: str, read: Callable[[Api], Awaitable[T]], *, needed: bool = False
    ) -> T | None:
        """The read's result, or None if it failed or was partial. That adds a note, or a gap if `needed`."""
        api = replace(api, warnings=[])
        try:
            async with asyncio.timeout(SHARE_OF_TIME * api.client.time_left):
                result = await read(api)
            if not api.warnings:
                return result
            cause = f"a partial reply ({api.warnings[0]})"
        except TimeoutError:
            cause = "no answer in time; raise timeout"
        except SourceError as error:
            cause = str(error)
        (self.gaps if needed else self.notes).append(f"could not read {what}: {cause}")
        return None
