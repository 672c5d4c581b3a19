"""Asking all sources at once. Whatever happens to one, it ends as a reading."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar, cast

from adapters.source import Query, Source, SourceError
from rules.domain.logs import Logs
from rules.domain.results import Available, SourceResult, Unavailable
from rules.measure.traffic import Point
from rules.text.times import span

T = TypeVar("T")

MAX_MESSAGE = 600


async def read_source(source: Source[T], query: Query, time_left: float = math.inf) -> SourceResult[T]:
    return await bounded(source.read(query), query, min(source.timeout, time_left))


async def bounded(read: Awaitable[Available[T]], query: Query, seconds: float) -> SourceResult[T]:
    """Within its time, and redacted."""
    began = time.monotonic()
    reading: SourceResult[T]
    try:
        async with asyncio.timeout(seconds):
            reading = await read
    except TimeoutError:
        waited = span(seconds) if seconds >= 1 else f"{max(seconds, 0):.1f} s"
        reading = Unavailable("failed", f"no answer in {waited}; check that it is up, or raise its timeout")
    except SourceError as error:
        reading = Unavailable("failed", str(error), error.query)
    except Exception as error:  # noqa: BLE001 (a fault in one adapter must not cost the verdict)
        reading = Unavailable("failed", f"unexpected {type(error).__name__}: {error}; please report this")
    reading = redacted(replace(reading, seconds=round(time.monotonic() - began, 3)), cache(query.redact))
    if isinstance(reading, Available):
        return replace(reading, gap=_short(reading.gap), note=_short(reading.note))
    return replace(reading, cause=_short(reading.cause))


def redacted(value: T, redact: Callable[[str], str]) -> T:
    """Every string in a reading, so that no adapter can forget one."""
    return cast(T, _redacted(value, redact))


def _redacted(value: Any, redact: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        # JSON can spell half a character, which no file or terminal can hold.
        return redact(value).encode(errors="replace").decode()
    if isinstance(value, Logs):
        return value  # Its collector had to redact before it shortened.
    if isinstance(value, dict):
        return {key: _redacted(item, redact) for key, item in value.items()}
    if isinstance(value, tuple) and value and not isinstance(value[0], Point | float | int):
        items = [_redacted(item, redact) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _redacted(getattr(value, f.name), redact) for f in fields(value)})
    return value


def _short(text: str) -> str:
    """Keeps the end, where the advice is."""
    half = MAX_MESSAGE // 2
    return text if len(text) <= MAX_MESSAGE else f"{text[:half]} … {text[-half:]}"
