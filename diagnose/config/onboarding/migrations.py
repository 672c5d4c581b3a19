"""`diagnose doctor`: whether a deployment's migration state can be found, tried on the latest one."""

from dataclasses import replace
from datetime import UTC

from adapters.kubernetes.history import MIGRATION_ANNOTATION
from adapters.source import Query
from diagnose.config.loader import Settings
from diagnose.config.onboarding.draft import kubernetes_table
from diagnose.config.onboarding.probe import Probe
from rules.domain.changes import Deployment, Rollouts
from rules.policy.facts import Facts
from rules.text.redaction import Redactor


async def migration_probe(settings: Settings, facts: Facts) -> Probe:
    latest, has_git = facts.timeline.latest, "migrations" in settings.raw
    if has_git and (refusal := settings.distrust("migrations")):
        return Probe(status="failed", text=refusal)
    if latest is None:
        return _without_deployment(settings, facts)
    if has_git and (fault := await _git_fault(settings, latest, facts)):
        return Probe(status="failed", text=fault)
    if running := facts.timeline.running_migration:
        return Probe(status="warning", text=f"{running} is running, and no rollback is advised until it ends")
    if latest.migration == "unclassified":
        text = f"{latest.version}: {latest.migration_note}. A rollback needs --migration compatible"
        return Probe(status="warning", text=text)
    if latest.migration != "unknown":
        because = f" ({latest.migration_note})" if latest.migration_note else ""
        return Probe(status="ok", text=f"{latest.version}: {latest.migration}{because}")
    if has_git:
        return Probe(
            status="ok", text=f"git knows {latest.version}, and will compare the next version with it"
        )
    return _unknown(settings, facts.service)


def _without_deployment(settings: Settings, facts: Facts) -> Probe:
    if settings.config.migration:
        return Probe(status="ok", text=f"{settings.config.migration} (by the settings)")
    if "migrations" in settings.raw or facts.sources["deployments"].broken:
        return Probe(status="warning", text="not tried: there is no deployment to try it on")
    return _unknown(settings, facts.service)


async def _git_fault(settings: Settings, latest: Deployment, facts: Facts) -> str:
    """Why git cannot be used, if it cannot. A version is compared with itself, so that one is enough."""
    before = Deployment("before", facts.service, latest.version, facts.window.start)
    after = replace(before, id="after", time=facts.window.end)
    query = Query(facts.service, facts.window, Redactor(settings.config.redact), UTC)
    judged = (await settings.backend("migrations").annotate(Rollouts((before, after)), query)).deployments[-1]
    return "" if judged.migration == "none" else query.redact(judged.migration_note)


def _unknown(settings: Settings, service: str) -> Probe:
    ways = (
        [f"annotate the pod template with {MIGRATION_ANNOTATION}"] if kubernetes_table(settings.raw) else []
    )
    ways += ["add [migrations] with a git repository"]
    text = (
        f"unknown, so every rise is an escalation. To supply it, {', '.join(ways)}, "
        f'or set migration = "none" if {service} has no database'
    )
    return Probe(status="warning", text=text)
