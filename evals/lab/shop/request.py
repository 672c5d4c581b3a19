"""One request, and the ways in which its handler reaches other services."""

import random
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from opentelemetry.propagate import inject
from opentelemetry.trace import SpanKind

from evals.lab.shop.telemetry import span
from evals.lab.shop.world import Defect, World

TOKEN = "made-up-service-token"


class Refusal(Exception):
    """An answer other than 200 that a handler gives on purpose."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class UpstreamError(Exception):
    """Another service answered with an error."""


@dataclass(frozen=True)
class ShopRequest:
    number: int
    """Counted per endpoint and process. Faults follow it, which keeps their rates steady."""
    token: str
    defect: Defect | None
    world: World
    dice: random.Random

    def one_in(self, count: int) -> bool:
        return self.number % count == 0

    def work(self, seconds: float) -> None:
        """Sleeping costs no CPU, and outweighs the delays that a busy machine adds."""
        time.sleep(seconds * self.dice.uniform(0.85, 1.15))

    def call(self, service: str, endpoint: str, token: str = TOKEN, timeout: float = 10) -> None:
        method, path = endpoint.split()
        headers = {"Authorization": f"Bearer {token}"}
        with (
            span(endpoint, SpanKind.CLIENT, {"peer.service": service, "http.request.method": method}) as call,
            closing(self.world.connect(service, self.dice, timeout)) as connection,
        ):
            inject(headers)
            try:
                connection.request(method, path, headers=headers)
                reply = connection.getresponse()
                reply.read()
            except OSError as error:
                raise UpstreamError(f"{method} http://{service}{path} failed: {error}") from error
            call.set_attribute("http.response.status_code", reply.status)
            if reply.status >= 400:
                raise UpstreamError(f"{method} http://{service}{path} answered {reply.status} {reply.reason}")


ShopHandler = Callable[[ShopRequest], object]
