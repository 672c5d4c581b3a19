"""From a request and its settings to the evidence."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from adapters.source import Query
from adapters.transport.threads import in_thread
from diagnose.config.loader import NO_SOURCE, ConfiguredSource, Settings
from diagnose.errors import SettingsError
from diagnose.pipeline.read_source import read_role, read_source, redacted
from diagnose.pipeline.request import Request, Timing, timing_of
from rules.changes.stated import with_deployment, with_migration, with_warning
from rules.domain.changes import Rollouts
from rules.domain.evidence import Evidence
from rules.domain.results import Available, Role, SourceResult, Unavailable, value_of
from rules.text.redaction import Redactor
from rules.traces.call_graph import Call

Progress = Callable[[Role, SourceResult[Any] | None], None]
"""Told of each source as it is asked (None), and again with what came of it."""


class Plan(NamedTuple):
    """What will be asked of whom."""

    request: Request
    settings: Settings
    sources: dict[Role, ConfiguredSource | Unavailable]
    timing: Timing


async def plan_for(request: Request, settings: Settings) -> Plan:
    """Raises `SettingsError` if there is nothing to read, or no telling what the times mean."""
    sources = settings.sources()
    if all(isinstance(one, Unavailable) and one.status != "failed" for one in sources.values()):
        folder = settings.keys.folder
        raise SettingsError(f"{folder} holds no evidence files, so {NO_SOURCE}" if folder else NO_SOURCE)
    wired = [
        reader.source
        for one in sources.values()
        if isinstance(one, ConfiguredSource)
        for reader in one.readers
    ]
    zone = ZoneInfo(settings.keys.timezone) if settings.keys.timezone else None
    timing = await in_thread(lambda: timing_of(request, wired, zone, settings.keys.policy, time.time()))
    return Plan(request, settings, sources, timing)


async def gather(plan: Plan, seconds: float, progress: Progress = lambda role, reading: None) -> Evidence:
    """All six sources at once. It returns within `seconds`, with whatever has answered."""
    deadline = time.monotonic() + seconds
    keys, timing = plan.settings.keys, plan.timing
    redact = Redactor(keys.redact)
    query = Query(
        plan.request.service, timing.window, redact, timing.zone, zone_is_stated=bool(keys.timezone)
    )
    calls = await _declared_calls(plan.settings, query, seconds)
    query = replace(query, calls=value_of(calls) or ())

    async def read(role: Role, wired: ConfiguredSource | Unavailable) -> SourceResult[Any]:
        reading: SourceResult[Any]
        if isinstance(wired, ConfiguredSource):
            progress(role, None)
            reading = await read_role(role, wired, query, deadline - time.monotonic())
            progress(role, reading)
        else:
            reading = wired
        return await _completed(reading, plan, query, deadline) if role == "deployments" else reading

    readings = await asyncio.gather(*(read(role, wired) for role, wired in plan.sources.items()))
    return Evidence(
        query.service, query.window, **dict(zip(plan.sources, readings, strict=True)), dependencies=calls
    )


async def _declared_calls(settings: Settings, query: Query, seconds: float) -> SourceResult[tuple[Call, ...]]:
    """Read first, because they say whose metrics to fetch."""
    named = tuple(Call(query.service, callee) for callee in settings.keys.dependencies)
    if file := settings.dependencies_file():
        reading = replace(await read_source(file, query, seconds), backend="folder")
        return replace(reading, value=(*reading.value, *named)) if isinstance(reading, Available) else reading
    return Available(named, backend="settings") if named else Unavailable("not_set_up", "not set up")


async def _completed(
    reading: SourceResult[Rollouts], plan: Plan, query: Query, deadline: float
) -> SourceResult[Rollouts]:
    """What git sees goes before the operator's word, and that before a standing setting."""
    settings, service = plan.settings, query.service
    if plan.timing.stated:
        reading = with_deployment(reading, service, plan.timing.stated)
    if not isinstance(reading, Available):
        return reading
    if git := settings.backend("migrations"):
        if refusal := settings.distrust("migrations"):
            return replace(reading, gap=reading.gap or f"git was not asked about migrations: {refusal}")
        git = git.model_copy(update={"timeout": min(git.timeout, deadline - time.monotonic())})
        reading = replace(reading, value=await git.annotate(reading.value, query))
    if stated := plan.request.migration:
        reading = replace(reading, value=with_migration(reading.value, service, stated, "option"))
    if standing := settings.keys.migration:
        reading = replace(reading, value=with_migration(reading.value, service, standing, "settings"))
    rollouts = with_warning(reading.value, service, plan.request.migration)
    return replace(reading, value=redacted(rollouts, query.redact))
