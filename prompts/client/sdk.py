"""Sends one request through instructor and anthropic. This is the only place that parses a reply.

Importing this takes seconds, so only `prompts.client.call` does, on a thread.
"""

import logging
import re
from typing import Annotated

import anthropic
import httpx2
import instructor
from instructor.core import IncompleteOutputException, InstructorRetryException
from pydantic import BaseModel, Field, ValidationError

from prompts.client.request import Attempt, Connection, FailureCode, ModelFailure, ModelRequest, ReplyT

# instructor logs each failure at ERROR, which would reach the screen. The call's record says it instead.
logging.getLogger("instructor").setLevel(logging.CRITICAL)

_LARGE_PROMPT = 4000
# From version 5, Claude thinks by default. Most of these models cannot turn that off, but all take an effort,
# which some older ones reject: https://platform.claude.com/docs/en/build-with-claude/thinking
_THINKS_BY_DEFAULT = re.compile(r"claude-[a-z]+-(?:[5-9]|\d\d)\b")
_BY_STATUS: dict[int, FailureCode] = {
    401: "key_rejected",
    403: "key_rejected",
    404: "unknown_model",
    429: "rate_limited",
    529: "overloaded",
}
_BY_VALIDATION_ERROR: dict[str, FailureCode] = {
    "json_invalid": "not_json",
    "missing": "missing_field",
    "too_short": "missing_field",
    "string_too_short": "missing_field",
    "extra_forbidden": "extra_field",
    "literal_error": "unknown_value",
    "too_long": "too_long",
    "string_too_long": "too_long",
}

_Tokens = Annotated[int, Field(ge=0, le=10**9)]


class _Usage(BaseModel):
    input_tokens: _Tokens
    output_tokens: _Tokens
    cache_read_input_tokens: _Tokens | None = None
    cache_creation_input_tokens: _Tokens | None = None

    @property
    def read(self) -> int:
        return (
            self.input_tokens + (self.cache_read_input_tokens or 0) + (self.cache_creation_input_tokens or 0)
        )


class _Envelope(BaseModel):
    """A reply's metadata, which the SDK does not validate."""

    stop_reason: str | None = None
    usage: _Usage


def send(request: ModelRequest[ReplyT], connection: Connection, timeout: float) -> Attempt[ReplyT]:
    """Make exactly one blocking request, and return its result."""
    try:
        client = anthropic.Anthropic(
            api_key=connection.api_key,
            base_url=connection.base_url,
            max_retries=0,
            timeout=timeout,
            # A redirect would be a further request, and would carry the key to another host.
            http_client=anthropic.DefaultHttpxClient(follow_redirects=False),
        )
    except (httpx2.InvalidURL, ValueError, OSError, ImportError):  # The last three: proxy and CA variables.
        return Attempt(ModelFailure("bad_address"))
    messages: list[object] = []
    with client:
        value = _parsed(request, client, messages)
    return _validated(request, value, messages[0]) if messages else Attempt(value)


def _parsed(
    request: ModelRequest[ReplyT], client: anthropic.Anthropic, messages: list[object]
) -> ReplyT | ModelFailure:
    # The default mode forces a tool call, which newer models reject.
    typed = instructor.from_anthropic(client, mode=instructor.Mode.JSON_SCHEMA)
    typed.on("completion:response", messages.append)
    try:
        # No `context=`: with one, instructor runs the messages through Jinja.
        reply = typed.create(
            model=request.model,
            system=request.prompt.text,
            messages=[{"role": "user", "content": request.text}],
            response_model=request.schema,
            max_tokens=request.max_tokens,
            max_retries=0,
            output_config={"effort": "low"} if _THINKS_BY_DEFAULT.search(request.model) else None,
        )
    except IncompleteOutputException:
        return ModelFailure("cut_off")
    except InstructorRetryException as error:
        return ModelFailure(_failure_code(error.__cause__))
    # instructor's own instance carries the raw response.
    return request.schema.model_validate(reply.model_dump())


def _failure_code(error: BaseException | None) -> FailureCode:
    match error:
        case ValidationError():
            return _BY_VALIDATION_ERROR.get(error.errors()[0]["type"], "wrong_shape")
        case anthropic.APIStatusError(status_code=status):
            return _BY_STATUS.get(status, "server_error" if status >= 500 else "request_rejected")
        case anthropic.APIConnectionError():
            return "unreachable"
        case _:
            return "not_a_message"


def _validated(
    request: ModelRequest[ReplyT], value: ReplyT | ModelFailure, message: object
) -> Attempt[ReplyT]:
    """Reject a refusal, and an answer to a prompt that the server truncated, even if they parse."""
    try:
        envelope = _Envelope.model_validate(message, from_attributes=True)
    except ValidationError:
        return Attempt(ModelFailure("not_a_message"))
    if envelope.stop_reason == "refusal":
        value = ModelFailure("refusal")
    elif envelope.usage.read < _min_input_tokens(len(request.prompt.text) + len(request.text)):
        value = ModelFailure("input_truncated")
    elif not isinstance(value, ModelFailure):
        value = request.check(value) or value
    return Attempt(value, envelope.usage.read, envelope.usage.output_tokens)


def _min_input_tokens(characters: int) -> int:
    """Return the token count below which the server must have dropped part of the prompt.

    Text takes a token for every 3 to 5 characters. A small prompt fits any context window, so for one of
    those only a count near zero is suspect.
    """
    return characters // (8 if characters > _LARGE_PROMPT else 50)
