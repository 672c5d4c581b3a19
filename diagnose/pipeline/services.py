"""Which services there are, according to each source."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from adapters.source import Query, Source
from diagnose.config.loader import ConfiguredSource, Settings
from diagnose.errors import SettingsError
from diagnose.pipeline.collect import plan_for
from diagnose.pipeline.merge import merge_items, merge_results
from diagnose.pipeline.read_source import ask_each
from diagnose.pipeline.request import Request
from rules.domain.results import Available, Role, SourceResult, Unavailable, value_of
from rules.text.redaction import Redactor

ANY_SERVICE = "*"
"""Stands for the settings that hold outside any service's section."""


@dataclass(frozen=True)
class Listing:
    readings: dict[Role, SourceResult[tuple[str, ...]]]
    now: float
    """The end of the evidence."""

    @property
    def services(self) -> dict[str, list[Role]]:
        """Each with the sources that know it. Those that most sources know come first."""
        spellings: dict[str, str] = {}
        known: dict[str, list[Role]] = {}
        for role, reading in self.readings.items():
            for name in sorted(value_of(reading) or ()):
                with suppress(SettingsError):  # A name that no diagnosis would accept.
                    spelling = spellings.setdefault(name.casefold(), Request(name).service)
                    known[spelling] = list(dict.fromkeys([*known.get(spelling, []), role]))
        return dict(sorted(known.items(), key=lambda item: -len(item[1])))

    @property
    def failures(self) -> dict[Role, str]:
        unseen = {role: one for role, one in self.readings.items() if isinstance(one, Unavailable)}
        return {role: one.cause for role, one in unseen.items() if one.status == "failed"}


async def list_services(settings: Settings, seconds: float = math.inf) -> Listing:
    """Asks all sources at once. Raises `SettingsError` if there is none."""
    plan = await plan_for(Request(ANY_SERVICE), settings)
    query = Query(ANY_SERVICE, plan.timing.window, Redactor(settings.keys.redact), plan.timing.zone)

    async def names(source: Source[Any]) -> Available[tuple[str, ...]]:
        return Available(tuple(await source.services(query)))

    async def ask(one: ConfiguredSource | Unavailable) -> SourceResult[tuple[str, ...]]:
        if isinstance(one, Unavailable):
            return one
        return merge_results(await ask_each(one, names, query, seconds), merge_items, query)

    readings = await asyncio.gather(*map(ask, plan.sources.values()))
    return Listing(dict(zip(plan.sources, readings, strict=True)), query.window.end)
