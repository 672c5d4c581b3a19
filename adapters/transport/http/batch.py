"""Runs many requests at once, and keeps the results of those that succeed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from adapters.source import SourceError
from adapters.transport.http.client import Client

K = TypeVar("K")
T = TypeVar("T")

AT_ONCE = 6
SHARE_OF_TIME = 0.7
"""Of the time that is left. The rest is for processing the replies."""


async def read_each(
    client: Client, read: Callable[[K], Awaitable[T]], keys: Iterable[K]
) -> tuple[dict[K, T], str]:
    """What was read in time, in the order of the keys, and the cause of the first failure, if any."""
    turns = asyncio.Semaphore(AT_ONCE)
    deadline = asyncio.get_running_loop().time() + client.time_left * SHARE_OF_TIME
    causes: list[str] = []

    async def attempt(key: K) -> dict[K, T]:
        try:
            async with asyncio.timeout_at(deadline), turns:
                return {key: await read(key)}
        except SourceError as error:
            causes.append(str(error))
        except TimeoutError:
            causes.append("no answer in time; check the server, or raise timeout")
        return {}

    outcomes = await asyncio.gather(*map(attempt, keys))
    return {key: value for outcome in outcomes for key, value in outcome.items()}, next(iter(causes), "")
