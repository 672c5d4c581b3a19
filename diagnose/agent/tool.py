"""The one tool that an outer model gets, and the services that it can be used on."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from diagnose.config.loader import NO_SOURCE, ConfigLoader, ConfiguredSource, Settings
from diagnose.config.schema import IncompleteError
from diagnose.errors import SettingsError
from diagnose.pipeline.incident import Mode, Observer, diagnose
from diagnose.pipeline.request import Request
from diagnose.pipeline.services import ANY_SERVICE, list_services
from diagnose.report.output import warn
from rules.domain.assessment import IncidentAssessment
from rules.text.redaction import Redactor

TOOL = "diagnose_service_incident"

Assess = Callable[[str, str | None, bool | None], Awaitable[IncidentAssessment]]
"""Takes a service, a start time and `Mode.use_model`. Raises `SettingsError`."""


@dataclass(frozen=True)
class Catalogue:
    services: tuple[str, ...]
    now: float
    """The end of the evidence."""
    gaps: tuple[str, ...] = ()
    """Why a source could not list its services."""


class _Warnings(Observer):
    def warn(self, message: str) -> None:
        warn(message)


def tool_for(setup: ConfigLoader, rollback_options: str) -> Assess:
    """The main job, with the sources fixed. Raises `SettingsError` if no service has any."""
    if not any(map(_has_source, _every_settings(setup))):
        raise SettingsError(NO_SOURCE)

    async def assess(service: str, start_time: str | None, use_model: bool | None) -> IncidentAssessment:
        mode = Mode(use_model, rollback_options=rollback_options)
        return (await diagnose(Request(service, start_time or None), setup, mode, _Warnings())).assessment

    return assess


def redactor_for(setup: ConfigLoader) -> Redactor:
    """With every service's patterns, since a question may be about any of them."""
    return Redactor(dict.fromkeys(one for settings in _every_settings(setup) for one in settings.keys.redact))


async def catalogue_of(setup: ConfigLoader, seconds: float) -> Catalogue:
    """What the sources list, in the spelling of the first that has it, and the sections of the settings."""
    settings = setup.for_service(ANY_SERVICE)
    if not _has_source(settings):
        return Catalogue(tuple(setup.file.services), time.time())
    listing = await list_services(settings, seconds)
    listed = {name.casefold() for name in listing.services}
    names = [*listing.services, *(name for name in setup.file.services if name.casefold() not in listed)]
    return Catalogue(
        tuple(names), listing.now, tuple(f"{role}: {why}" for role, why in listing.failures.items())
    )


def _every_settings(setup: ConfigLoader) -> list[Settings]:
    return [setup.for_service(name) for name in (ANY_SERVICE, *setup.file.services)]


def _has_source(settings: Settings) -> bool:
    try:
        return any(
            isinstance(one, ConfiguredSource) or one.status == "failed" for one in settings.sources().values()
        )
    except IncompleteError:
        return False  # Only a service's own section completes it.
