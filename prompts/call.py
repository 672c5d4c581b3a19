"""One bounded, typed call to a model: a schema goes in; a value or a failure comes out, with its record."""

import asyncio
import importlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Generic, TypeVar

from prompts.exchange import Endpoint, Exchange, Failure, Question, Reply
from prompts.settings import ModelSettings
from rules.domain.findings import ModelCall

T = TypeVar("T")

_PAUSE = 0.3
_PASSING = {"overloaded", "rate_limited", "server_error", "unreachable"}
_FINAL = {"refusal", "input_truncated", "key_rejected", "unknown_model", "request_rejected", "bad_address"}


@dataclass(frozen=True)
class Answer(Generic[Reply]):
    value: Reply | Failure
    record: ModelCall


async def call_model(question: Question[Reply], settings: ModelSettings, endpoint: Endpoint) -> Answer[Reply]:
    """At most two requests within `settings.timeout`. Nothing that the model or its server does raises."""
    began = time.monotonic()
    exchanges: list[Exchange[Reply]] = []
    try:
        async with asyncio.timeout(settings.timeout):
            await _in_thread(lambda: importlib.import_module("prompts.sdk"))
            value = await _request(question, endpoint, began + settings.timeout, exchanges)
            if isinstance(value, Failure) and value.code not in _FINAL:
                if value.code in _PASSING:
                    await asyncio.sleep(_PAUSE)
                else:
                    question = question.again(value)
                value = await _request(question, endpoint, began + settings.timeout, exchanges)
    except TimeoutError:
        value = Failure("timeout")
    return Answer(value, _record(question, settings, exchanges, value, time.monotonic() - began))


async def _request(
    question: Question[Reply], endpoint: Endpoint, deadline: float, exchanges: list[Exchange[Reply]]
) -> Reply | Failure:
    from prompts.sdk import send

    # Counted before it is sent, so that a request which hangs is on the record too.
    exchanges.append(Exchange(Failure("timeout")))
    # The SDK's own timeout only frees the thread, a moment after the caller has stopped waiting.
    exchanges[-1] = await _in_thread(lambda: send(question, endpoint, deadline - time.monotonic() + 1))
    return exchanges[-1].value


def _record(
    question: Question[Reply],
    settings: ModelSettings,
    exchanges: list[Exchange[Reply]],
    value: Reply | Failure,
    seconds: float,
) -> ModelCall:
    read = sum(exchange.input_tokens for exchange in exchanges)
    written = sum(exchange.output_tokens for exchange in exchanges)
    price = settings.price(question.model)
    return ModelCall(
        model=question.model,
        prompt_revision=question.prompt.revision,
        input_tokens=read,
        output_tokens=written,
        cost_usd=round((read * price.input + written * price.output) / 1e6, 8) if price else None,
        latency_ms=round(seconds * 1000, 1),
        retries=max(len(exchanges) - 1, 0),
        validation=value.code if isinstance(value, Failure) else "valid",
        fallback=isinstance(value, Failure),
    )


async def _in_thread(work: Callable[[], T]) -> T:
    """On a daemon thread: the SDK takes seconds to load, and neither the loop nor an exit may wait for it.

    `adapters` has its like, but neither layer may import the other, and `rules` may not start threads.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 (raised again in the caller)
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
