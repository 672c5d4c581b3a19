"""The runtime: it moves a run through the workflow, and holds it to its grant and its budget."""

import asyncio
import math
import os
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from diagnose.errors import DiagnoseError
from diagnose.runtime.workflow import Event, State, next_state
from rules.domain.findings import ModelCall
from rules.domain.steps import Step

T = TypeVar("T")


class ToolCall(NamedTuple):
    service: str
    argument: Any
    key: str
    """The same for the same call in the same run, unless the caller gave its own."""


Answer = Literal[Event.APPROVED, Event.DECLINED, Event.TAKEN_OVER]


class Tool(NamedTuple):
    name: str
    work: Callable[[ToolCall], Awaitable[Any]]
    deny: Callable[[ToolCall], Awaitable[str]] | None = None
    """Gives the rule that forbids a call, or nothing."""
    has_effect: bool = False


class Grant(NamedTuple):
    """All that a run can reach. It holds the tools themselves, so there is no other way to one."""

    tools: Sequence[Tool]
    services: Collection[str] | None
    """None is any service."""


class Budget(NamedTuple):
    seconds: float
    steps: int
    tokens: float = math.inf
    dollars: float = math.inf


class ToolError(Exception):
    """A tool could not do its work. It is never tried again by the runtime."""


class RunEndedError(DiagnoseError):
    """An ordinary, early end. The run has the state and the rule; the caller keeps what it has so far."""

    status = 1


class Run:
    def __init__(
        self,
        grant: Grant,
        budget: Budget,
        person: Callable[[ToolCall], Awaitable[tuple[Answer, str]]] | None = None,
    ) -> None:
        """`person` is asked before any effect, and gives an answer with who said so, or why nobody did."""
        self.id = os.urandom(4).hex()
        self.state = State.PLANNING
        self.steps: list[Step] = []
        self.model_calls: list[ModelCall] = []
        self._grant, self._budget, self._person = grant, budget, person
        self._began = time.monotonic()
        self._calls = 0

    @property
    def time_left(self) -> float:
        return self._budget.seconds - (time.monotonic() - self._began)

    @property
    def rule(self) -> str:
        """Why the run is in its state."""
        return self.steps[-1].detail if self.steps else ""

    async def call(self, name: str, service: str, argument: object = None, key: str = "") -> Any:
        self._check_budget()
        tool = self._granted(name, service)
        call = ToolCall(service, argument, key or f"{self.id}-{self._calls}")
        self._calls += 1
        self._move(Event.PROPOSED, f"{name} for {service}")
        await self._authorize(tool, call)
        try:
            async with asyncio.timeout(self.time_left):
                result = await tool.work(call)
        except TimeoutError:
            self._end(Event.BROKE, "budget: wall clock")
        except ToolError as error:
            self._end(Event.BROKE, str(error))
        self._move(Event.RETURNED, name)
        return result

    async def plan(self, think: Callable[[], Awaitable[T]]) -> T:
        """Let a model think about the next call, if there is budget left for one."""
        self._check_budget()
        try:
            async with asyncio.timeout(self.time_left):
                return await think()
        except TimeoutError:
            self._end(Event.OUT_OF_BUDGET, "budget: wall clock")

    def spend(self, calls: Sequence[ModelCall]) -> None:
        for call in calls:
            self.model_calls.append(call)
            self._record(f"a model answered: {call.validation}", "", call)

    def finish(self, needs_person: bool, detail: str = "") -> None:
        self._move(Event.NEEDS_PERSON if needs_person else Event.CONCLUDED, detail)

    def _check_budget(self) -> None:
        budget, calls = self._budget, self.model_calls
        left = {
            "steps": budget.steps - self._calls,
            "tokens": budget.tokens - sum(call.input_tokens + call.output_tokens for call in calls),
            "money": budget.dollars - sum(call.cost_usd or 0.0 for call in calls),
            "wall clock": self.time_left,
        }
        if spent := [name for name, amount in left.items() if amount <= 0]:
            self._end(Event.OUT_OF_BUDGET, f"budget: {spent[0]}")

    def _granted(self, name: str, service: str) -> Tool:
        tool = next((tool for tool in self._grant.tools if tool.name == name), None)
        if tool is None:
            self._end(Event.OUTSIDE_GRANT, f"grant: this run may not use {name}")
        if self._grant.services is not None and service not in self._grant.services:
            self._end(Event.OUTSIDE_GRANT, f"grant: this run may not touch {service}")
        return tool

    async def _authorize(self, tool: Tool, call: ToolCall) -> None:
        if tool.deny and (rule := await tool.deny(call)):
            self._end(Event.DENIED, rule)
        if not tool.has_effect:
            self._move(Event.AUTHORIZED, f"key {call.key}")
            return
        self._move(Event.HAS_EFFECT, f"key {call.key}")
        asked = time.monotonic()
        answer, detail = (
            await self._person(call) if self._person else (Event.DECLINED, "no one is there to approve")
        )
        # The time that a person takes is not the run's.
        self._budget = self._budget._replace(seconds=self._budget.seconds + time.monotonic() - asked)
        if answer is not Event.APPROVED:
            self._end(answer, detail)
        self._move(answer, detail)

    def _end(self, event: Event, rule: str) -> NoReturn:
        self._move(event, rule)
        raise RunEndedError(rule)

    def _move(self, event: Event, detail: str) -> None:
        self.state = next_state(self.state, event)
        self._record(event.value, detail)

    def _record(self, event: str, detail: str, call: ModelCall | None = None) -> None:
        self.steps.append(
            Step(
                run_id=self.id,
                seconds=round(time.monotonic() - self._began, 3),
                event=event,
                state=self.state.value,
                detail=detail,
                model=call.model if call else None,
                prompt_revision=call.prompt_revision if call else None,
            )
        )
