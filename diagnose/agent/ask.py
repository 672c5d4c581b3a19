"""A question in words: a model proposes the calls and explains, and code picks the verdict."""

import asyncio
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from diagnose.agent.advice import disagreement
from diagnose.agent.answer import Answer
from diagnose.agent.question import services_in, time_in
from diagnose.agent.tool import TOOL, Assess, Catalogue
from diagnose.config.schema import AskBudget
from diagnose.errors import SettingsError
from diagnose.pipeline.categorize import model_connection
from diagnose.runtime.run import Budget, Grant, Run, RunEndedError, Tool, ToolCall
from prompts.ask.reply import Explanation, ProposedCall, Turn
from prompts.ask.turn import ToolResult, TurnInput, cancelled_call, next_turn
from prompts.brief import brief_of
from prompts.client.request import ModelFailure
from prompts.settings import ModelSettings
from rules.domain.assessment import IncidentAssessment
from rules.text.redaction import Redactor
from rules.text.times import moment

MOST_LISTED = 200
"""Of the known services, to the model. Those that the question names come first."""


@dataclass(frozen=True)
class AskContext:
    """What a question is answered with."""

    assess: Assess
    catalogue: Catalogue
    budget: Budget
    model: ModelSettings | None
    redact: Redactor
    source_options: str = ""


def budget_of(thresholds: AskBudget, spent: float = 0.0) -> Budget:
    return Budget(thresholds.deadline - spent, thresholds.steps, thresholds.tokens, thresholds.dollars)


async def ask(question: str, means: AskContext, say: Callable[[str], None] = lambda text: None) -> Answer:
    """Raises `SettingsError` if code's own call cannot be made. Whatever a model does ends in an answer."""
    return await _Inquiry(means.redact(question), means, say).answer()


class _Inquiry:
    def __init__(self, question: str, means: AskContext, say: Callable[[str], None]) -> None:
        self._question, self._means, self._say = question, means, say
        self._named = services_in(question, means.catalogue.services)
        self._grant = Grant([Tool(TOOL, self._assess)], means.catalogue.services)
        self._run = Run(self._grant, means.budget)
        self._found: list[IncidentAssessment] = []
        self._proposed: list[ProposedCall] = []
        self._results: dict[ProposedCall, ToolResult] = {}

    async def answer(self) -> Answer:
        run, said, second = self._run, None, None
        try:
            said = await self._converse(self._means.model) if self._means.model else None
            await self._assess_the_named(run)
        except RunEndedError:
            # An ended run stays ended. What the user asked about is still owed, in the time that is left.
            said = said or (run.rule if self._means.model else None)
            second = Run(self._grant, Budget(run.time_left, self._means.budget.steps))
            await self._make_up_for_the_model(second)
        else:
            self._finish(run)
        return self._report(said, second)

    async def _converse(self, model: ModelSettings) -> Explanation | str:
        """The explanation, or why there is none."""
        while True:
            self._say("the model is thinking")
            turn = await self._run.plan(lambda: self._think(model))
            if isinstance(turn, ModelFailure):
                return f"the model gave no usable answer ({turn.code.replace('_', ' ')})"
            if turn.call is None:
                return turn.explanation or "the model gave none"
            call = self._cleaned(turn.call)
            self._proposed.append(call)
            await self._run.call(call.tool, call.service_id, call)

    async def _think(self, model: ModelSettings) -> Turn | ModelFailure:
        catalogue, began = self._means.catalogue, time.monotonic()
        situation = TurnInput(
            question=self._question,
            now=moment(catalogue.now),
            named_services=self._named,
            known_services=list(dict.fromkeys([*self._named, *catalogue.services]))[:MOST_LISTED],
            results=list(self._results.values()),
        )
        try:
            reply = await next_turn(situation, model, model_connection())
        except asyncio.CancelledError:
            self._run.spend([cancelled_call(model, time.monotonic() - began)])
            raise
        said = reply.value.explanation if isinstance(reply.value, Turn) else None
        self._run.spend(
            [reply.record.model_copy(update={"event_ids": tuple(said.evidence_ids if said else ())})]
        )
        return reply.value

    def _cleaned(self, call: ProposedCall) -> ProposedCall:
        """In the sources' spelling, and redacted like all outside text."""
        redact, wanted = self._means.redact, call.service_id.casefold()
        known = (name for name in self._means.catalogue.services if name.casefold() == wanted)
        return call.model_copy(
            update={
                "tool": redact(call.tool),
                "service_id": next(known, redact(call.service_id)),
                "start_time": redact(call.start_time) if call.start_time else None,
            }
        )

    async def _assess(self, call: ToolCall) -> None:
        """Its argument is the model's call, or None for one of code's own."""
        self._say(f"assessing {call.service}")
        if call.argument is None:
            self._found.append(await self._means.assess(call.service, time_in(self._question), False))
        elif call.argument not in self._results:
            self._results[call.argument] = await self._result_of(call.argument)

    async def _result_of(self, call: ProposedCall) -> ToolResult:
        try:
            assessment = await self._means.assess(call.service_id, call.start_time, True)
        except SettingsError as error:
            return ToolResult(call=call, error=self._means.redact(str(error)))  # It may mend its time.
        self._found.append(assessment)
        self._run.spend(assessment.model_calls)
        return ToolResult(call=call, assessment=brief_of(assessment))

    def _passed_over(self) -> list[str]:
        return [name for name in self._named if all(one.service_id != name for one in self._found)]

    async def _assess_the_named(self, run: Run) -> None:
        for service in self._passed_over():
            await run.call(TOOL, service)

    async def _make_up_for_the_model(self, run: Run) -> None:
        if self._passed_over() and run.time_left > 0:
            with suppress(RunEndedError):
                await self._assess_the_named(run)
                self._finish(run)

    def _verdict(self) -> IncidentAssessment | None:
        """Trouble goes before health, so that a model cannot look again until it likes the answer.

        A hold needs every named service to hold. That a guessed service is well answers nothing.
        """
        asked = self._named or [one.service_id for one in self._found[:1]]
        about = [one for name in asked for one in self._found if one.service_id == name]
        holds = about[0] if self._named and not self._passed_over() else None
        return next((one for one in about if one.recommended_action != "hold"), holds)

    def _finish(self, run: Run) -> None:
        if verdict := self._verdict():
            run.finish(verdict.recommended_action == "escalate", verdict.reason)
        else:
            run.finish(True, "the question names no known service")

    def _report(self, said: Explanation | str | None, second: Run | None) -> Answer:
        run, verdict = self._run, self._verdict()
        if isinstance(said, Explanation):
            fault = disagreement(said, verdict) if verdict else "there is no verdict to explain"
            said = fault or said.model_copy(update={"text": self._means.redact(said.text)})
        return Answer(
            run_id=run.id,
            outcome=run.state.value,
            rule=run.rule,
            question=self._question,
            named_services=tuple(self._named),
            assessment=verdict,
            other_assessments=tuple(one for one in self._found if one is not verdict),
            explanation=said if isinstance(said, Explanation) else None,
            explanation_dropped=said if isinstance(said, str) else None,
            command=None if verdict else self._command(),
            proposed_calls=tuple(self._proposed),
            model_calls=tuple(run.model_calls),
            steps=(*run.steps, *(second.steps if second else ())),
        )

    def _command(self) -> str:
        start = time_in(self._question)
        words = [next(iter(self._passed_over()), "SERVICE"), *(["--start-time", start] if start else [])]
        return self._means.redact(
            f"diagnose incident {shlex.join(words)} {self._means.source_options}".strip()
        )
