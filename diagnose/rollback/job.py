"""A rollback as a run: find out what was done before, check, ask, write down, act once, and watch."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from adapters.rollback.executor import ExecutionError, Executor, NotAuthorizedError
from diagnose.config.loader import ConfigLoader
from diagnose.errors import RecordingError
from diagnose.rollback.ledger import Entry, alone_on, entry_path, key_for, read_entry, write_entry
from diagnose.rollback.looks import deployments_now, watch_errors
from diagnose.runtime.run import Answer, Budget, Grant, Run, RunEndedError, Tool, ToolCall, ToolError
from diagnose.runtime.workflow import Event
from diagnose.store import history as store
from diagnose.store.recording import read_recording
from rules.domain.base import Frozen
from rules.domain.changes import Deployment
from rules.domain.steps import Step
from rules.measure.facts import measure
from rules.policy.approval import changed_since, too_old
from rules.text.redaction import Redactor

MOST_STEPS = 4
SECONDS = 1800


@dataclass(frozen=True)
class Proposal:
    run_id: str
    current: Deployment
    target: Deployment
    action: str
    """Exactly what will be done."""
    user: str
    caution: str
    """Why the assessment itself did not advise it, if it did not."""


Approver = Callable[[Proposal], Awaitable[tuple[Answer, str]]]


class RollbackResult(Frozen):
    outcome: str
    message: str
    run_id: str
    service: str
    action: str | None
    executed: bool
    """Whether this very call was seen to have the effect."""
    approval: Entry | None
    helped: bool | None
    steps: tuple[Step, ...]


async def roll_back(
    path: Path, setup: ConfigLoader, approver: Approver | None, watch: float = 0.0
) -> RollbackResult:
    """Without an approver it is a dry run, whose grant does not hold the effect."""
    job = _Job(path, setup, approver, watch)
    with alone_on(job.service) as alone:
        return await job.done(alone)


class _Job:
    def __init__(self, path: Path, setup: ConfigLoader, approver: Approver | None, watch: float) -> None:
        self._path, self._setup, self._approver, self._watch = path, setup, approver, watch
        self._recording = read_recording(path)
        self.service = self._recording.evidence.service
        self._settings = setup.for_service(self.service)
        self._executor: Executor = self._settings.backend("rollback")
        self._facts = measure(self._recording.evidence, self._recording.thresholds)
        self._proposal: Proposal | None = None
        self._entry: Entry | None = None
        self._executed = False
        self._helped: bool | None = None
        tools = [
            Tool("find_out", self._find_out, self._may_begin),
            Tool("check", self._proposed, self._may_act),
        ]
        if approver:
            tools += [Tool("rollback", self._execute, has_effect=True), Tool("watch", self._watched)]
        self._run = Run(Grant(tools, [self.service]), Budget(SECONDS + watch, MOST_STEPS), self._ask)

    async def done(self, alone: bool) -> RollbackResult:
        with suppress(RunEndedError):
            self._run.finish(*await self._steps(alone))
        redact = Redactor(self._settings.keys.redact)
        return RollbackResult(
            outcome=self._run.state.value,
            message=redact(self._run.rule),
            run_id=self._recording.digest.run_id,
            service=self.service,
            action=self._proposal.action if self._proposal else None,
            executed=self._executed,
            approval=self._entry,
            helped=self._helped,
            steps=tuple(step.model_copy(update={"detail": redact(step.detail)}) for step in self._run.steps),
        )

    async def _steps(self, alone: bool) -> tuple[bool, str]:
        """Whether a person is needed, and what to say."""
        happened = await self._run.call("find_out", self.service, alone)
        if happened is None:
            doubt = f"an earlier attempt may or may not have taken effect; check {self.service} by hand"
            return True, f"{doubt}. To allow another, delete {entry_path(key_for(*self._move()))}"
        if not happened:
            proposal = await self._run.call("check", self.service)
            if self._approver is None:
                return False, "every rule allows it, and nothing was done"
            await self._run.call(
                "rollback", self.service, proposal, key_for(proposal.current, proposal.target)
            )
        assert self._entry
        said = (
            _in_words(self._entry)
            if self._executed
            else f"nothing more to do: it was {_in_words(self._entry)}"
        )
        if not (self._watch and self._approver):
            return False, said
        self._helped, seen = await self._run.call("watch", self.service)
        return not self._helped, f"{said}; {seen}"

    def _move(self) -> tuple[Deployment, Deployment]:
        current, target = self._facts.timeline.latest, self._facts.timeline.target
        assert current
        assert target
        return current, target

    async def _may_begin(self, call: ToolCall) -> str:
        assessed, target = self._recording.assessment, self._facts.timeline.target
        if not (
            assessed.get("rollback_allowed") and target and target.version == assessed.get("rollback_target")
        ):
            return f"not_allowed: the assessment allows no rollback ({self._recording.digest.reason})"
        if self._executor is None:
            return f"no_executor: the settings have no [rollback] section for {self.service}"
        if refusal := self._settings.distrust("rollback"):
            return f"untrusted_settings: {refusal}"
        return "" if call.argument else f"in_progress: another rollback of {self.service} is under way"

    async def _find_out(self, _: ToolCall) -> bool | None:
        """Whether this rollback has been done already. None if that cannot be told."""
        current, target = self._move()
        self._entry = entry = read_entry(key_for(current, target))
        if entry is None or entry.state == "done":
            return entry is not None
        happened = await self._executor.happened(self.service, target, entry.key)
        if happened:
            self._settle(entry)
        # A command outlives the process that started it, and may be about to act.
        age = time.time() - entry.approved_at.timestamp()
        under_way = (
            entry.state == "started" and age < self._executor.timeout and not self._executor.acts_at_most_once
        )
        return None if under_way and not happened else happened

    async def _objection(self) -> str:
        # An end time in the future does not keep an assessment fresh.
        seen_until = min(self._recording.evidence.window.end, self._recording.digest.ran_at.timestamp())
        if stale := too_old(seen_until, time.time()):
            return stale
        new_look = await deployments_now(self._facts, self._settings)
        return changed_since(self._facts, new_look, time.time(), self._recording.thresholds)

    async def _may_act(self, _: ToolCall) -> str:
        if objection := await self._objection():
            return objection
        current, target = self._move()
        digest = self._recording.digest
        try:
            action = self._executor.describe(self.service, target, key_for(current, target))
            user = await self._executor.authorize(self.service)
        except ExecutionError as error:
            return f"cannot_execute: {error}"
        except NotAuthorizedError as error:
            return f"not_authorized: {error}"
        caution = "" if digest.action == "rollback" else digest.summary
        action = Redactor(self._settings.keys.redact)(action)
        self._proposal = Proposal(digest.run_id, current, target, action, user, caution)
        return ""

    async def _proposed(self, _: ToolCall) -> Proposal | None:
        return self._proposal

    async def _ask(self, call: ToolCall) -> tuple[Answer, str]:
        assert self._approver
        answer, detail = await self._approver(call.argument)
        # A person may take any time to answer, and an approval is for the world as it was shown.
        if answer is Event.APPROVED and (objection := await self._objection()):
            return Event.DECLINED, objection
        return answer, detail

    async def _execute(self, call: ToolCall) -> None:
        proposal: Proposal = call.argument
        entry = _entry(proposal, call.key)
        try:
            write_entry(entry)
        except RecordingError as error:
            raise ToolError(f"nothing was done, since it could not be written down first: {error}") from error
        try:
            await self._executor.execute(self.service, proposal.current, proposal.target, call.key)
            self._executed = True
        except ExecutionError as error:
            if not await self._executor.happened(self.service, proposal.target, call.key):
                self._note(entry.model_copy(update={"state": "failed"}))
                raise ToolError(f"{error}. It is not tried again") from error
        self._settle(entry)

    async def _watched(self, _: ToolCall) -> tuple[bool | None, str]:
        return await watch_errors(self._facts, self._setup, self._watch)

    def _settle(self, entry: Entry) -> None:
        self._note(entry.model_copy(update={"state": "done"}))
        with suppress(RecordingError):
            store.amend(self._path, rolled_back=_in_words(entry))

    def _note(self, entry: Entry) -> None:
        # If this is lost, the entry stays `started`, and the next run asks the executor.
        self._entry = entry
        with suppress(RecordingError):
            write_entry(entry)


def _entry(proposal: Proposal, key: str) -> Entry:
    return Entry(
        key=key,
        state="started",
        run_id=proposal.run_id,
        service=proposal.current.service,
        from_version=proposal.current.version,
        to_version=proposal.target.version,
        action=proposal.action,
        approved_by=proposal.user,
        approved_at=datetime.now(UTC),
    )


def _in_words(entry: Entry) -> str:
    return (
        f"rolled back to {entry.to_version}, approved by {entry.approved_by} at {entry.approved_at:%H:%M} UTC"
    )
