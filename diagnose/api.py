"""The Python API: a diagnosis as a function. It prints nothing and stores nothing."""

import asyncio
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypedDict, Unpack

from adapters.source import Source
from diagnose.config.loader import load_config
from diagnose.pipeline.incident import Mode, diagnose
from diagnose.pipeline.request import Request, When
from rules.changes.stated import StatedMigration
from rules.domain.assessment import IncidentAssessment
from rules.domain.results import Role


class Options(TypedDict, total=False):
    end_time: When
    config: str | os.PathLike[str]
    """A settings file. Without it, the one that the CLI would read."""
    settings: Mapping[str, Any]
    """Keys as in the settings file, which they override."""
    evidence: str | os.PathLike[str]
    """An evidence folder."""
    prometheus: str
    sources: Mapping[Role, Source[Any]]
    """Your own readers, by role."""
    deployed_at: When
    deployed_version: str
    previous_version: str
    migration: StatedMigration
    gate: bool
    baseline_since: When
    use_model: bool
    """Send masked log samples to a model. Without it, `DIAGNOSE_USE_MODEL` and the settings decide."""


async def diagnose_service_incident_async(
    service_id: str, start_time: When = None, **options: Unpack[Options]
) -> IncidentAssessment:
    """Assess a service. Raises `SettingsError`; a source that fails is named in the assessment instead."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"unexpected keyword argument {min(unknown)}; there are {', '.join(Options.__annotations__)}"
        )
    overrides = dict(options.get("settings", {}))
    if "evidence" in options:
        overrides["from"] = options["evidence"]
    if "prometheus" in options:
        overrides["metrics"] = {
            **overrides.get("metrics", {}),
            "backend": "prometheus",
            "url": options["prometheus"],
        }
    loader = load_config(
        Path(options["config"]) if "config" in options else None, overrides, options.get("sources")
    )
    request = Request(
        service=service_id,
        start=start_time,
        end=options.get("end_time"),
        deployed_at=options.get("deployed_at"),
        deployed_version=options.get("deployed_version", ""),
        previous_version=options.get("previous_version", ""),
        migration=options.get("migration"),
        gate=options.get("gate", False),
        baseline_since=options.get("baseline_since"),
    )
    mode = Mode(use_model=options.get("use_model"), use_store=False)
    return (await diagnose(request, loader, mode)).assessment


def diagnose_service_incident(
    service_id: str, start_time: When = None, **options: Unpack[Options]
) -> IncidentAssessment:
    """Assess a service. Raises `SettingsError`; a source that fails is named in the assessment instead."""
    # In a thread of its own, so that it also works where a loop is running, as in a notebook.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(
            asyncio.run, diagnose_service_incident_async(service_id, start_time, **options)
        ).result()
