"""What goes to a model and what may come back. No type here can hold a raw reply."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, Self, TypeVar

from pydantic import BaseModel

from prompts.prompt import Prompt

Reply = TypeVar("Reply", bound=BaseModel)

FailureCode = Literal[
    "timeout",
    "unreachable",
    "bad_address",
    "overloaded",
    "rate_limited",
    "server_error",
    "key_rejected",
    "unknown_model",
    "request_rejected",
    "not_a_message",
    "refusal",
    "input_truncated",
    "cut_off",
    "not_json",
    "missing_field",
    "extra_field",
    "unknown_value",
    "too_long",
    "wrong_shape",
    "unknown_id",
]


@dataclass(frozen=True)
class Failure:
    code: FailureCode


@dataclass(frozen=True)
class Endpoint:
    api_key: str = field(repr=False)
    base_url: str | None = None


@dataclass(frozen=True)
class Question(Generic[Reply]):
    model: str
    prompt: Prompt
    text: str
    """Outside text. It is sent as it is, and never as a template."""
    schema: type[Reply]
    check: Callable[[Reply], Failure | None]
    """What a schema cannot know, such as which ids were sent."""
    max_tokens: int

    def again(self, failure: Failure) -> Self:
        """The retry names the fault but does not quote the reply, whose size nothing bounds."""
        note = f"Your last reply was rejected ({failure.code}). Follow the reply format exactly."
        return replace(self, prompt=replace(self.prompt, text=f"{self.prompt.text}\n\n{note}"))


@dataclass(frozen=True)
class Exchange(Generic[Reply]):
    """What came of one request."""

    value: Reply | Failure
    input_tokens: int = 0
    output_tokens: int = 0
