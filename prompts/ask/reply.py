"""The schema of one turn of the agent. Its classes have no docstrings, which would be sent too."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from rules.domain.base import Frozen
from rules.domain.verdict import Action

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=253)]


def _lowered(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _one_line(value: object) -> object:
    if isinstance(value, str) and not (value := " ".join(value.split())).isprintable():
        raise ValueError("an explanation holds no control characters")
    return value


class ProposedCall(Frozen):
    # Any name parses, because the run's grant decides what may be called.
    tool: _Name
    service_id: _Name
    start_time: Annotated[str, StringConstraints(strip_whitespace=True, max_length=60)] | None = None


class Explanation(Frozen):
    service_id: _Name
    action: Annotated[Action, BeforeValidator(_lowered)]
    text: Annotated[str, StringConstraints(min_length=1, max_length=400), BeforeValidator(_one_line)]
    evidence_ids: list[_Name] = Field(min_length=1, max_length=6)


class Turn(Frozen):
    call: ProposedCall | None = None
    explanation: Explanation | None = None

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        if self.call and self.explanation:
            raise ValueError("a turn is a call or an explanation")
        return self
