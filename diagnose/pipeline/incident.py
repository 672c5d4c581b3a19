"""The main job: look, decide, have the logs categorized, and keep a record."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

from diagnose.config.loader import ConfigLoader
from diagnose.errors import RecordingError
from diagnose.pipeline.categorize import categorize_with_model, model_consent, preload_sdk
from diagnose.pipeline.collect import Plan, gather, plan_for
from diagnose.pipeline.request import Request
from diagnose.runtime.run import Budget, Grant, Run, Tool, ToolCall
from diagnose.store import history as store
from diagnose.store.recording import Recording
from diagnose.version import __version__
from rules.analyze import Analysis, analyze
from rules.assess.build import Context, ModelWork, assess
from rules.assess.digest import digest_of
from rules.assess.similar import Digest, similar_to
from rules.domain.assessment import IncidentAssessment
from rules.domain.results import Role, SourceResult

MOST_LOOKS = 100_000
RECENT_RUNS = 500
"""How many stored runs are searched for similar incidents."""
GRACE = 30.0
"""Sources and the model stop at the deadline by themselves, so that there is still an answer. This long
after it, the runtime ends a run that has not."""


class Observer:
    """Hears how a run is going. This one ignores it."""

    def source(self, role: Role, reading: SourceResult[Any] | None) -> None:
        """A source is being asked (None), or has answered."""

    def waiting(self, why: str, seconds_left: float) -> None:
        """A gate is about to look again."""

    def decided(self, assessment: IncidentAssessment) -> None:
        """The verdict is final, and the model is about to be asked."""

    def warn(self, message: str) -> None:
        """Something went wrong that does not touch the verdict."""


class Mode(NamedTuple):
    use_model: bool | None = None
    """None leaves it to `DIAGNOSE_USE_MODEL` and the settings."""
    use_store: bool = True
    wait: float = 0.0
    """Seconds for which to look again while it is too early to say."""
    rollback_options: str = ""
    """What `diagnose rollback` needs to find the same sources."""


class Diagnosis(NamedTuple):
    assessment: IncidentAssessment
    analysis: Analysis
    recording: Recording
    model_hint: str
    """How to turn the model on, if it had a key and logs to read, but no consent."""

    def __repr__(self) -> str:
        # `asyncio.run` takes the repr of its result as it restores Ctrl-C, and the whole evidence is long.
        return f"Diagnosis({self.assessment.run_id})"


async def diagnose(
    request: Request, setup: ConfigLoader, mode: Mode, observer: Observer | None = None
) -> Diagnosis:
    """Raises `SettingsError` before anything is read. A source or model that fails is part of the result."""
    plan = await plan_for(request, setup.for_service(request.service))
    return await _Job(plan, mode, observer or Observer()).done()


class _Job:
    def __init__(self, plan: Plan, mode: Mode, observer: Observer) -> None:
        self._plan, self._mode, self._observer = plan, mode, observer
        self._settings = plan.settings
        self._keys = plan.settings.keys
        self._stores = mode.use_store and self._keys.store
        # Readers only: nothing that has an effect is in this grant.
        grant = Grant(
            [Tool("look", self._look), Tool("categorize", self._categorize)], [plan.request.service]
        )
        self._deadline = time.monotonic() + self._keys.deadline + mode.wait
        self._run = Run(grant, Budget(self._keys.deadline + mode.wait + GRACE, MOST_LOOKS))

    @property
    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    async def done(self) -> Diagnosis:
        consent = model_consent(self._mode.use_model, self._settings)
        if consent.warning:
            self._observer.warn(consent.warning)
        if consent.granted:
            preload_sdk()
        analysis = await self._look_until_it_can_tell()
        digest = digest_of(analysis, self._run.id, datetime.now(UTC))
        context = self._context(digest)
        model = ModelWork()
        # With no time left for the model, the findings by rules stand.
        if consent.granted and analysis.relevant_logs and self._time_left > 0:
            self._observer.decided(assess(analysis, context))
            model = await self._run.call("categorize", digest.service, analysis)
            self._run.spend(model.calls)
        self._run.finish(analysis.verdict.action == "escalate", analysis.verdict.reason)
        assessment = assess(analysis, context, model)
        recording = Recording(
            digest=digest,
            evidence=analysis.evidence,
            thresholds=analysis.thresholds,
            context=context,
            model=model,
            steps=tuple(self._run.steps),
            assessment=assessment.model_dump(mode="json"),
        )
        self._store(recording)
        return Diagnosis(assessment, analysis, recording, consent.hint if analysis.relevant_logs else "")

    async def _look_until_it_can_tell(self) -> Analysis:
        first, until = self._plan, time.monotonic() + self._mode.wait
        thresholds = (
            self._keys.policy.model_copy(update={"gate": True}) if self._mode.wait else self._keys.policy
        )
        plan = first
        while True:
            analysis = analyze(await self._run.call("look", first.request.service, plan), thresholds)
            left = until - time.monotonic()
            if left <= 0 or not _may_clear_up(analysis):
                return analysis
            self._observer.waiting(analysis.verdict.summary, left)
            await asyncio.sleep(min(left, plan.timing.window.poll_interval))
            plan = await plan_for(first.request, self._settings)
            plan = plan._replace(timing=plan.timing.continuing(first.timing, thresholds))

    async def _look(self, call: ToolCall) -> object:
        return await gather(call.argument, self._time_left, self._observer.source)

    async def _categorize(self, call: ToolCall) -> ModelWork:
        settings = self._settings.model()
        settings = settings.model_copy(update={"timeout": min(settings.timeout, self._time_left)})
        return await categorize_with_model(
            call.argument.relevant_logs, settings, self._keys.redact, cached=self._stores
        )

    def _context(self, digest: Digest) -> Context:
        can_execute = self._stores and "rollback" in self._settings.tables
        command = (
            f"diagnose rollback {self._run.id} {self._mode.rollback_options}".strip() if can_execute else ""
        )
        similar = similar_to(digest, store.digests(RECENT_RUNS)) if self._stores and digest.signs else ()
        return Context(self._run.id, __version__, self._settings.digest, self._keys.owner, command, similar)

    def _store(self, recording: Recording) -> None:
        if self._stores:
            try:
                store.store(recording)
            except RecordingError as error:
                self._observer.warn(f"this run was not stored: {error}")


def _may_clear_up(analysis: Analysis) -> bool:
    stale = analysis.facts.sources["metrics"].status == "stale"
    return analysis.verdict.reason == "too_early" or stale
