"""One call to a model: a request goes in; a typed value or a failure comes out, with a record of the call."""

import asyncio
import importlib
import time
from dataclasses import dataclass
from typing import Generic

from prompts.client.request import Attempt, Connection, ModelFailure, ModelRequest, ReplyT
from prompts.settings import ModelSettings
from rules.domain.findings import ModelCall

_RETRY_PAUSE = 0.3
_TRANSIENT = {"overloaded", "rate_limited", "server_error", "unreachable"}
_FINAL = {"refusal", "input_truncated", "key_rejected", "unknown_model", "request_rejected", "bad_address"}


@dataclass(frozen=True)
class ModelResult(Generic[ReplyT]):
    value: ReplyT | ModelFailure
    record: ModelCall


def load_sdk() -> None:
    """Import the SDK. That takes seconds, so call it on a thread."""
    importlib.import_module("prompts.client.sdk")


async def call_model(
    request: ModelRequest[ReplyT], settings: ModelSettings, connection: Connection
) -> ModelResult[ReplyT]:
    """Return the reply or the failure, after at most two attempts within `settings.timeout`."""
    began = time.monotonic()
    attempts: list[Attempt[ReplyT]] = []
    try:
        async with asyncio.timeout(settings.timeout):
            await connection.in_thread(load_sdk)
            value = await _attempt(request, connection, began + settings.timeout, attempts)
            if isinstance(value, ModelFailure) and value.code not in _FINAL:
                if value.code in _TRANSIENT:
                    await asyncio.sleep(_RETRY_PAUSE)
                else:
                    request = request.corrected(value)
                value = await _attempt(request, connection, began + settings.timeout, attempts)
    except TimeoutError:
        value = ModelFailure("timeout")
    return ModelResult(value, _record(request, settings, attempts, value, time.monotonic() - began))


async def _attempt(
    request: ModelRequest[ReplyT], connection: Connection, deadline: float, attempts: list[Attempt[ReplyT]]
) -> ReplyT | ModelFailure:
    from prompts.client.sdk import send

    # Counted before it is sent, so that a request which hangs is on the record too.
    attempts.append(Attempt(ModelFailure("timeout")))
    # The SDK's own timeout only frees the thread, a moment after the caller has stopped waiting.
    timeout = deadline - time.monotonic() + 1
    attempts[-1] = await connection.in_thread(lambda: send(request, connection, timeout))
    return attempts[-1].value


def _record(
    request: ModelRequest[ReplyT],
    settings: ModelSettings,
    attempts: list[Attempt[ReplyT]],
    value: ReplyT | ModelFailure,
    seconds: float,
) -> ModelCall:
    read = sum(attempt.input_tokens for attempt in attempts)
    written = sum(attempt.output_tokens for attempt in attempts)
    price = settings.price(request.model)
    return ModelCall(
        model=request.model,
        prompt_revision=request.prompt.revision,
        input_tokens=read,
        output_tokens=written,
        cost_usd=round((read * price.input + written * price.output) / 1e6, 8) if price else None,
        latency_ms=round(seconds * 1000, 1),
        retries=max(len(attempts) - 1, 0),
        validation=value.code if isinstance(value, ModelFailure) else "valid",
        fallback=isinstance(value, ModelFailure),
    )
