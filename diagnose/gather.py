"""From a request and its settings to the evidence."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from adapters.source import Query
from adapters.threads import in_thread
from diagnose.collect import read_source, redacted
from diagnose.errors import SettingsError
from diagnose.request import Request, Timing, timing_of
from diagnose.settings.setup import NO_SOURCE, Settings, Wired
from rules.calls import Call
from rules.changes import Rollouts
from rules.evidence import Evidence
from rules.readings import Reading, Role, Seen, Unseen, value_of
from rules.redaction import Redactor
from rules.statements import OPERATOR, with_deployment, with_migration, with_warning

Progress = Callable[[Role, Reading[Any] | None], None]
"""Told of each source as it is asked (None), and again with what came of it."""


class Plan(NamedTuple):
    """What will be asked of whom."""

    request: Request
    settings: Settings
    sources: dict[Role, Wired | Unseen]
    timing: Timing


async def plan_for(request: Request, settings: Settings) -> Plan:
    """Raises `SettingsError` if there is nothing to read, or no telling what the times mean."""
    sources = settings.sources()
    if all(isinstance(one, Unseen) and one.status != "failed" for one in sources.values()):
        folder = settings.keys.folder
        raise SettingsError(f"{folder} holds no evidence files, so {NO_SOURCE}" if folder else NO_SOURCE)
    wired = [one.source for one in sources.values() if isinstance(one, Wired)]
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

    async def read(role: Role, wired: Wired | Unseen) -> Reading[Any]:
        reading: Reading[Any]
        if isinstance(wired, Wired):
            progress(role, None)
            reading = await read_source(wired.source, query, deadline - time.monotonic())
            reading = replace(reading, backend=wired.backend)
            progress(role, reading)
        else:
            reading = wired
        return await _completed(reading, plan, query, deadline) if role == "deployments" else reading

    readings = await asyncio.gather(*(read(role, wired) for role, wired in plan.sources.items()))
    return Evidence(
        query.service, query.window, **dict(zip(plan.sources, readings, strict=True)), dependencies=calls
    )


async def _declared_calls(settings: Settings, query: Query, seconds: float) -> Reading[tuple[Call, ...]]:
    """Read first, because they say whose metrics to fetch."""
    named = tuple(Call(query.service, callee) for callee in settings.keys.dependencies)
    if file := settings.dependencies_file():
        reading = replace(await read_source(file, query, seconds), backend="folder")
        return replace(reading, value=(*reading.value, *named)) if isinstance(reading, Seen) else reading
    return Seen(named, backend="settings") if named else Unseen("not_set_up", "not set up")


async def _completed(
    reading: Reading[Rollouts], plan: Plan, query: Query, deadline: float
) -> Reading[Rollouts]:
    """What git sees goes before the operator's word, and that before a standing setting."""
    settings, service = plan.settings, query.service
    if plan.timing.stated:
        reading = with_deployment(reading, service, plan.timing.stated)
    if not isinstance(reading, Seen):
        return reading
    if git := settings.backend("migrations"):
        if refusal := settings.distrust("migrations"):
            return replace(reading, gap=reading.gap or f"git was not asked about migrations: {refusal}")
        git = git.model_copy(update={"timeout": min(git.timeout, deadline - time.monotonic())})
        reading = replace(reading, value=await git.annotate(reading.value, query))
    for state, says in (plan.request.migration, OPERATOR), (settings.keys.migration, "by the settings"):
        if state:
            reading = replace(reading, value=with_migration(reading.value, service, state, says))
    rollouts = with_warning(reading.value, service, plan.request.migration)
    return replace(reading, value=redacted(rollouts, query.redact))
