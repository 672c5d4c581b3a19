"""Whether the next deployment's migration state could be told, going by the latest."""

from dataclasses import replace
from datetime import UTC

from adapters.deployments.kubernetes import ANNOTATION
from adapters.source import Query
from diagnose.config.loader import Settings
from diagnose.config.onboarding.draft import on_kubernetes
from diagnose.config.onboarding.probe import Probe
from rules.domain.changes import Deployment, Rollouts
from rules.measure.facts import Facts
from rules.text.redaction import Redactor


async def migration_probe(settings: Settings, facts: Facts) -> Probe:
    latest, has_git = facts.timeline.latest, "migrations" in settings.tables
    if has_git and (refusal := settings.distrust("migrations")):
        return Probe(status="failed", text=refusal)
    if latest is None:
        return _without_deployment(settings, facts)
    if has_git and (fault := await _git_fault(settings, latest, facts)):
        return Probe(status="failed", text=fault)
    if running := facts.timeline.running_migration:
        return Probe(status="warning", text=f"{running} is running, and no rollback is advised until it ends")
    if latest.migration == "unclassified":
        text = f"{latest.version}: {latest.migration_note}. Going back takes a word that it is compatible"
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
    if settings.keys.migration:
        return Probe(status="ok", text=f"{settings.keys.migration} (by the settings)")
    if "migrations" in settings.tables or facts.sources["deployments"].broken:
        return Probe(status="warning", text="not tried: that takes a deployment")
    return _unknown(settings, facts.service)


async def _git_fault(settings: Settings, latest: Deployment, facts: Facts) -> str:
    """Compares a version with itself, which needs all that a real comparison does, and no second version."""
    before = Deployment("before", facts.service, latest.version, facts.window.start)
    after = replace(before, id="after", time=facts.window.end)
    query = Query(facts.service, facts.window, Redactor(settings.keys.redact), UTC)
    judged = (await settings.backend("migrations").annotate(Rollouts((before, after)), query)).deployments[-1]
    return "" if judged.migration == "none" else query.redact(judged.migration_note)


def _unknown(settings: Settings, service: str) -> Probe:
    ways = [f"annotate the pod template with {ANNOTATION}"] if on_kubernetes(settings.tables) else []
    ways += ["add [migrations] with a git repository"]
    text = (
        f"unknown, so every rise is an escalation. To supply it, {', '.join(ways)}, "
        f'or set migration = "none" if {service} has no database'
    )
    return Probe(status="warning", text=text)
