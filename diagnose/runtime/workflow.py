"""The one transition table that every run follows. A move that is not listed here cannot be made."""

from enum import StrEnum
from typing import NamedTuple


class State(StrEnum):
    PLANNING = "planning"
    AWAITING_TOOL = "awaiting_tool"
    AWAITING_HUMAN = "awaiting_human"
    EXECUTING = "executing"
    SUCCEEDED = "succeeded"
    ESCALATED = "escalated"
    REFUSED = "refused"
    FAILED = "failed"


class Event(StrEnum):
    PROPOSED = "a call is proposed"
    OUTSIDE_GRANT = "a call outside the grant is proposed"
    AUTHORIZED = "valid and authorized"
    HAS_EFFECT = "the call has an effect"
    DENIED = "policy denies"
    RETURNED = "the tool returned"
    TOOL_FAILED = "the tool failed, or the deadline passed"
    OUT_OF_BUDGET = "a budget ran out"
    CONCLUDED = "a final result parses"
    NEEDS_PERSON = "the final result asks for a person"
    APPROVED = "a person approves"
    TAKEN_OVER = "a person takes over"
    DECLINED = "declined, or no one there"


class Transition(NamedTuple):
    state: State
    event: Event
    to: State


TRANSITIONS = (
    Transition(State.PLANNING, Event.PROPOSED, State.AWAITING_TOOL),
    Transition(State.PLANNING, Event.OUTSIDE_GRANT, State.REFUSED),
    Transition(State.PLANNING, Event.OUT_OF_BUDGET, State.FAILED),
    Transition(State.PLANNING, Event.CONCLUDED, State.SUCCEEDED),
    Transition(State.PLANNING, Event.NEEDS_PERSON, State.ESCALATED),
    Transition(State.AWAITING_TOOL, Event.AUTHORIZED, State.EXECUTING),
    Transition(State.AWAITING_TOOL, Event.HAS_EFFECT, State.AWAITING_HUMAN),
    Transition(State.AWAITING_TOOL, Event.DENIED, State.REFUSED),
    Transition(State.AWAITING_HUMAN, Event.APPROVED, State.EXECUTING),
    Transition(State.AWAITING_HUMAN, Event.TAKEN_OVER, State.ESCALATED),
    Transition(State.AWAITING_HUMAN, Event.DECLINED, State.REFUSED),
    Transition(State.EXECUTING, Event.RETURNED, State.PLANNING),
    Transition(State.EXECUTING, Event.TOOL_FAILED, State.FAILED),
)

TERMINAL = frozenset(State) - {transition.state for transition in TRANSITIONS}


class ForbiddenTransitionError(RuntimeError):
    """A bug in the caller, never an ordinary end."""


def next_state(state: State, event: Event) -> State:
    for transition in TRANSITIONS:
        if (transition.state, transition.event) == (state, event):
            return transition.to
    raise ForbiddenTransitionError(f"{state} cannot take: {event}")
