"""`diagnose doctor`: one look at everything that a diagnosis and a rollback would need."""

import asyncio
import tempfile
from typing import Literal

from adapters.rollback.executor import NotAuthorizedError
from diagnose.config.loader import ConfigLoader, Settings
from diagnose.config.onboarding.migrations import migration_probe
from diagnose.config.onboarding.probe import Probe
from diagnose.config.onboarding.sources import listing_probe, source_probes
from diagnose.pipeline.categorize import api_key
from diagnose.pipeline.collect import Progress, collect
from diagnose.pipeline.plan import plan_for
from diagnose.pipeline.request import Request
from diagnose.pipeline.services import ANY_SERVICE, Listing, list_services
from diagnose.store.home import home
from rules.domain.base import Frozen
from rules.measure.facts import measure
from rules.text.redaction import Redactor

Choice = Literal["named", "configured", "discovered"]


class Checkup(Frozen):
    outcome: Literal["succeeded", "failed"]
    service: str | None
    """Null if none was named and none could be found."""
    service_was: Choice | None
    checks: dict[str, Probe]


async def check_up(setup: ConfigLoader, service: str | None, progress: Progress) -> Checkup:
    """Raises `SettingsError` for what would stop a diagnosis too."""
    if service is not None:
        return await _of_service(setup, service, "named", progress)
    if setup.file.services:
        return await _of_service(setup, next(iter(setup.file.services)), "configured", progress)
    settings = setup.for_service(ANY_SERVICE)
    listing = await list_services(settings)
    if listing.services:
        return await _of_service(setup, next(iter(listing.services)), "discovered", progress)
    return _of_no_service(settings, listing)


async def _of_service(setup: ConfigLoader, service: str, choice: Choice, progress: Progress) -> Checkup:
    settings = setup.for_service(service)
    plan = await plan_for(Request(service), settings)
    evidence, rollback = await asyncio.gather(
        collect(plan, settings.keys.deadline, progress), _rollback(settings, service)
    )
    facts = measure(evidence, settings.keys.policy)
    checks = source_probes(evidence, facts)
    checks |= {"migrations": await migration_probe(settings, facts), "rollback": rollback} | _local(settings)
    works = all(one.status != "failed" for one in checks.values())
    return Checkup(
        outcome="succeeded" if works else "failed", service=service, service_was=choice, checks=checks
    )


def _of_no_service(settings: Settings, listing: Listing) -> Checkup:
    checks = {str(role): listing_probe(role, reading) for role, reading in listing.results.items()}
    return Checkup(outcome="failed", service=None, service_was=None, checks=checks | _local(settings))


async def _rollback(settings: Settings, service: str) -> Probe:
    executor = settings.backend("rollback")
    if executor is None:
        return Probe(status="off", text="advice only; a [rollback] section lets `diagnose rollback` act")
    if refusal := settings.distrust("rollback"):
        return Probe(status="failed", text=refusal)
    redact = Redactor(settings.keys.redact)
    try:
        return Probe(status="ok", text=redact(f"{await executor.authorize(service)} may roll it back"))
    except NotAuthorizedError as error:
        return Probe(status="failed", text=redact(str(error)))


def _local(settings: Settings) -> dict[str, Probe]:
    return {"settings": _trust(settings), "model": _model(settings), "home": _home(settings)}


def _trust(settings: Settings) -> Probe:
    file = settings.file
    if file.path is None:
        return Probe(status="off", text="no file; `diagnose init` writes one")
    if file.trusted:
        return Probe(status="ok", text=f"{file.path}, trusted")
    text = (
        f"{file.path} is new or has changed, so it runs no command and sends no token; see `diagnose trust`"
    )
    return Probe(status="warning", text=text)


def _model(settings: Settings) -> Probe:
    if api_key():
        return Probe(status="ok", text=f"on: {settings.keys.model.name} reads the logs (key not tried)")
    return Probe(status="off", text="off: rules read the logs; ANTHROPIC_API_KEY turns it on")


def _home(settings: Settings) -> Probe:
    if not settings.keys.store:
        return Probe(status="off", text="store = false: no history, and no `diagnose rollback`")
    try:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home()).close()
    except OSError as error:
        text = f"cannot write to {home()} ({error.strerror}), so no run is stored; set DIAGNOSE_HOME"
        return Probe(status="failed", text=text)
    return Probe(status="ok", text=f"runs are stored in {home()}")
