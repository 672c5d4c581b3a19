"""Reading the sources again, before and after a rollback."""

import asyncio
import time
from dataclasses import replace

from diagnose.config.loader import ConfigLoader, Settings
from diagnose.pipeline.collect import collect
from diagnose.pipeline.incident import Mode, diagnose
from diagnose.pipeline.plan import plan_for
from diagnose.pipeline.request import Request
from rules.changes.stated import StatedMigration
from rules.domain.changes import Rollouts
from rules.domain.results import SourceResult, Unavailable
from rules.measure.facts import Facts
from rules.text.times import clock, span


async def deployments_now(facts: Facts, settings: Settings) -> SourceResult[Rollouts]:
    """The deployments as they are now. The run's `--migration` still holds; its `--deployed-at` does not."""
    stated = {one.migration for one in facts.timeline.since_target if one.migration_provenance == "option"}
    migration: StatedMigration | None = "compatible" if "compatible" in stated else "none" if stated else None
    plan = await plan_for(Request(facts.service, migration=migration), settings)
    window = replace(facts.window, end=time.time() + settings.config.policy.clock_skew)
    skipped = {role: Unavailable("unused", "") for role in plan.sources if role != "deployments"}
    only = plan._replace(sources=plan.sources | skipped, timing=plan.timing._replace(window=window))
    return (await collect(only, settings.config.deadline)).deployments


async def watch_errors(facts: Facts, loader: ConfigLoader, seconds: float) -> tuple[bool | None, str]:
    """Whether the rollback helped, and what was seen. None if the metrics could not tell."""
    until = time.monotonic() + seconds
    while True:
        analysis = (
            await diagnose(Request(facts.service), loader, Mode(use_model=False, use_store=False))
        ).analysis
        now = analysis.facts
        calm = analysis.verdict.reason in ("not_recovered", "too_early") or analysis.verdict.action == "hold"
        ended = now.rise.spell.ended if now.rise else facts.window.end
        quiet_for = now.measured.points[-1].time + now.measured.step - ended if now.measured else 0
        if calm and quiet_for >= analysis.thresholds.min_rise and not (now.rise and now.rise.spell.going_on):
            return True, f"it helped: errors have been down since {clock(ended)} UTC"
        if time.monotonic() >= until:
            helped = False if now.sources["metrics"].complete else None
            return helped, f"after {span(seconds)} it has not been seen to help: {analysis.verdict.summary}"
        await asyncio.sleep(min(until - time.monotonic(), now.window.poll_interval))
