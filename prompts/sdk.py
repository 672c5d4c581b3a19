"""One request through instructor and anthropic, and the one place where a reply's text is parsed.

Importing this takes seconds, so only `prompts.call` does, on a thread, when a request is due.
"""

import logging
from typing import Annotated

import anthropic
import httpx2
import instructor
from instructor.core import IncompleteOutputException, InstructorRetryException
from pydantic import BaseModel, Field, ValidationError

from prompts.exchange import Endpoint, Exchange, Failure, FailureCode, Question, Reply

# instructor logs each failure at ERROR, which would reach the screen. The call's record says it instead.
logging.getLogger("instructor").setLevel(logging.CRITICAL)

_LARGE_PROMPT = 4000
_BY_STATUS: dict[int, FailureCode] = {
    401: "key_rejected",
    403: "key_rejected",
    404: "unknown_model",
    429: "rate_limited",
    529: "overloaded",
}
_BY_FAULT: dict[str, FailureCode] = {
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
    """What a reply says of itself. The SDK does not check it."""

    stop_reason: str | None = None
    usage: _Usage


def send(question: Question[Reply], endpoint: Endpoint, timeout: float) -> Exchange[Reply]:
    """Exactly one blocking request."""
    try:
        client = anthropic.Anthropic(
            api_key=endpoint.api_key,
            base_url=endpoint.base_url,
            max_retries=0,
            timeout=timeout,
            # A redirect would be a further request, and would carry the key to another host.
            http_client=anthropic.DefaultHttpxClient(follow_redirects=False),
        )
    except (httpx2.InvalidURL, ValueError, OSError, ImportError):  # The last three: proxy and CA variables.
        return Exchange(Failure("bad_address"))
    messages: list[object] = []
    with client:
        value = _parsed(question, client, messages)
    return _judged(question, value, messages[0]) if messages else Exchange(value)


def _parsed(
    question: Question[Reply], client: anthropic.Anthropic, messages: list[object]
) -> Reply | Failure:
    # The default mode forces a tool call, which newer models reject.
    typed = instructor.from_anthropic(client, mode=instructor.Mode.JSON_SCHEMA)
    typed.on("completion:response", messages.append)
    try:
        # No `context=`: with one, instructor runs the messages through Jinja.
        reply = typed.create(
            model=question.model,
            system=question.prompt.text,
            messages=[{"role": "user", "content": question.text}],
            response_model=question.schema,
            max_tokens=question.max_tokens,
            max_retries=0,
        )
    except IncompleteOutputException:
        return Failure("cut_off")
    except InstructorRetryException as error:
        return Failure(_code(error.__cause__))
    # instructor's own instance carries the raw response.
    return question.schema.model_validate(reply.model_dump())


def _code(error: BaseException | None) -> FailureCode:
    match error:
        case ValidationError():
            return _BY_FAULT.get(error.errors()[0]["type"], "wrong_shape")
        case anthropic.APIStatusError(status_code=status):
            return _BY_STATUS.get(status, "server_error" if status >= 500 else "request_rejected")
        case anthropic.APIConnectionError():
            return "unreachable"
        case _:
            return "not_a_message"


def _judged(question: Question[Reply], value: Reply | Failure, message: object) -> Exchange[Reply]:
    """A reply that parses may still be a refusal, or an answer to a prompt that the server cut short."""
    try:
        envelope = _Envelope.model_validate(message, from_attributes=True)
    except ValidationError:
        return Exchange(Failure("not_a_message"))
    if envelope.stop_reason == "refusal":
        value = Failure("refusal")
    elif envelope.usage.read < _fewest_tokens(len(question.prompt.text) + len(question.text)):
        value = Failure("input_truncated")
    elif not isinstance(value, Failure):
        value = question.check(value) or value
    return Exchange(value, envelope.usage.read, envelope.usage.output_tokens)


def _fewest_tokens(characters: int) -> int:
    """Text takes a token for every 3 to 5 characters, so fewer than one in 8 means that much was dropped.

    A small prompt fits any context window, so there only a count near nothing is held against the server.
    """
    return characters // (8 if characters > _LARGE_PROMPT else 50)
