"""A request to a model, and what may come back. No type here can hold a raw reply."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Generic, Literal, Protocol, Self, TypeVar

from pydantic import BaseModel

from prompts.client.prompt import Prompt

ReplyT = TypeVar("ReplyT", bound=BaseModel)
T = TypeVar("T")

_RETRY_TOKEN_FACTOR = 4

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
class ModelFailure:
    code: FailureCode


class ThreadRunner(Protocol):
    """Runs blocking work on a thread that neither a deadline nor the process's exit waits for."""

    def __call__(self, work: Callable[[], T]) -> Awaitable[T]: ...


@dataclass(frozen=True)
class Connection:
    """How to reach the API."""

    api_key: str = field(repr=False)
    base_url: str | None
    in_thread: ThreadRunner


@dataclass(frozen=True)
class ModelRequest(Generic[ReplyT]):
    model: str
    prompt: Prompt
    text: str
    """Outside text. It is sent as it is, and never as a template."""
    schema: type[ReplyT]
    check: Callable[[ReplyT], ModelFailure | None]
    """Validates what a schema cannot know, such as which ids were sent."""
    max_tokens: int
    """For the reply and the model's thinking together."""

    def corrected(self, failure: ModelFailure) -> Self:
        """Return the request for a retry. It does not quote the bad reply, whose size has no limit."""
        if failure.code == "cut_off":
            return replace(self, max_tokens=self.max_tokens * _RETRY_TOKEN_FACTOR)
        note = f"Your last reply was rejected ({failure.code}). Follow the reply format exactly."
        return replace(self, prompt=replace(self.prompt, text=f"{self.prompt.text}\n\n{note}"))


@dataclass(frozen=True)
class Attempt(Generic[ReplyT]):
    """The result of one HTTP request."""

    value: ReplyT | ModelFailure
    input_tokens: int = 0
    output_tokens: int = 0
