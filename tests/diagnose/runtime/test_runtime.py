import asyncio

import pytest

from diagnose.runtime.run import Budget, Grant, Run, RunEndedError, Tool, ToolError
from diagnose.runtime.workflow import TERMINAL, Event, ForbiddenTransitionError, State, next_state
from rules.domain.findings import ModelCall

AMPLE = Budget(seconds=60, steps=9)


@pytest.mark.parametrize(
    ("state", "forbidden"),
    [
        (State.PLANNING, State.EXECUTING),
        (State.AWAITING_HUMAN, State.SUCCEEDED),
        (State.EXECUTING, State.EXECUTING),
        (State.FAILED, State.PLANNING),
        (State.REFUSED, State.PLANNING),
    ],
)
def test_no_event_makes_a_forbidden_transition(state, forbidden):
    for event in Event:
        try:
            assert next_state(state, event) is not forbidden
        except ForbiddenTransitionError:
            continue


def test_there_are_four_ways_to_end():
    assert {state.value for state in TERMINAL} == {"succeeded", "escalated", "refused", "failed"}


class Spy:
    def __init__(self, work=None):
        self.keys, self.work = [], work

    async def __call__(self, call):
        self.keys.append(call.key)
        return await self.work() if self.work else "result"


def run_with(spy, budget=AMPLE, person=None, **how):
    tool = Tool("collect", spy, **how)
    run = Run(Grant([tool], ["checkout"]), budget, person)
    run.only_tool = tool
    return run


def call(run, tool=None, service="checkout"):
    return asyncio.run(run.call(tool or run.only_tool, service, None))


def ended(run, *arguments):
    with pytest.raises(RunEndedError):
        call(run, *arguments)
    return run.state, run.rule


def test_every_step_carries_the_run_s_id_and_a_call_its_key():
    run = run_with(spy := Spy())
    assert call(run) == "result"
    run.finish(needs_person=False)
    assert [step.state for step in run.steps] == ["awaiting_tool", "executing", "planning", "succeeded"]
    assert {step.run_id for step in run.steps} == {run.id}
    assert spy.keys[0] in run.steps[1].detail


@pytest.mark.parametrize("arguments", [(Tool("collect", Spy()), "checkout"), (None, "ledger")])
def test_a_call_outside_the_grant_is_refused_and_the_run_cannot_go_on(arguments):
    run = run_with(spy := Spy())
    assert ended(run, *arguments)[0] is State.REFUSED
    with pytest.raises(ForbiddenTransitionError):
        call(run)
    assert not spy.keys


@pytest.mark.parametrize(
    ("limit", "name"), [({"steps": 1}, "steps"), ({"tokens": 150}, "tokens"), ({"dollars": 0.5}, "money")]
)
def test_a_budget_that_runs_out_ends_the_run(limit, name):
    run = run_with(spy := Spy(), Budget(**{"seconds": 60, "steps": 9} | limit))
    call(run)
    spent = {"input_tokens": 100, "output_tokens": 50, "cost_usd": 0.5}
    run.spend([ModelCall(model="m", prompt_revision="r", validation="valid", **spent)])
    assert (run.steps[-1].model, run.steps[-1].prompt_revision) == ("m", "r")
    assert (*ended(run), len(spy.keys)) == (State.FAILED, f"budget: {name}", 1)


def test_the_wall_clock_ends_a_tool_that_hangs():
    run = run_with(Spy(asyncio.Event().wait), Budget(seconds=0.05, steps=9))
    assert ended(run) == (State.FAILED, "budget: wall clock")


def test_the_wall_clock_ends_a_model_that_hangs():
    run = run_with(Spy(), Budget(seconds=0.05, steps=9))
    with pytest.raises(RunEndedError):
        asyncio.run(run.plan(asyncio.Event().wait))
    assert run.state is State.FAILED


def test_a_denial_records_its_rule():
    async def deny(_):
        return "too late"

    assert ended(run_with(Spy(), deny=deny)) == (State.REFUSED, "too late")


def answering(event):
    async def person(_):
        return event, "said so"

    return person


@pytest.mark.parametrize(
    ("person", "state"),
    [
        (None, State.REFUSED),
        (answering(Event.DECLINED), State.REFUSED),
        (answering(Event.TAKEN_OVER), State.ESCALATED),
    ],
)
def test_there_is_no_effect_without_approval(person, state):
    assert ended(run_with(spy := Spy(), person=person, has_effect=True))[0] is state
    assert not spy.keys


def test_an_effect_that_fails_is_not_tried_again():
    async def fail():
        raise ToolError("it broke")

    run = run_with(spy := Spy(fail), person=answering(Event.APPROVED), has_effect=True)
    assert (*ended(run), len(spy.keys)) == (State.FAILED, "it broke", 1)
