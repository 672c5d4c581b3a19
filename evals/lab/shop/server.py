"""One process of one service: `python -m evals.lab.shop.server SERVICE VERSION PORT [DEFECT]`."""

import itertools
import json
import logging
import random
import signal
import socket
import sys
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import cast

from opentelemetry.propagate import extract
from opentelemetry.trace import SpanKind, StatusCode
from prometheus_client import generate_latest

from evals.lab.shop import telemetry
from evals.lab.shop.request import Refusal, ShopRequest
from evals.lab.shop.services import SERVICES
from evals.lab.shop.world import Defect, World

log = logging.getLogger()


class ShopService(ThreadingHTTPServer):
    allow_reuse_port = True  # The lab holds the port, so that nothing else takes it between releases.
    request_queue_size = socket.SOMAXCONN

    def __init__(self, name: str, version: str, port: int, defect: Defect | None) -> None:
        super().__init__(("127.0.0.1", port), Exchange)
        self.version, self.defect = version, defect
        self.handlers = SERVICES[name]
        self.numbers = {endpoint: itertools.count(1) for endpoint in self.handlers}

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would also look up the host's name, which can take seconds.

    def answer(self, endpoint: str, token: str) -> tuple[int, object]:
        number = next(self.numbers[endpoint])
        dice = random.Random(f"{self.version} {endpoint} {number}")
        request = ShopRequest(number, token, self.defect, World.load(Path()), dice)
        try:
            return 200, self.handlers[endpoint](request)
        except Refusal as refusal:
            level = logging.ERROR if refusal.code >= 500 else logging.WARNING
            log.log(level, "%s refused: %s", endpoint, refusal)
            return refusal.code, {"error": str(refusal)}
        except Exception as error:  # What any web framework does with a handler's bug.
            log.exception("%s failed: %s: %s", endpoint, type(error).__name__, error)
            return 500, {"error": "internal error"}


class Exchange(BaseHTTPRequestHandler):
    server: ShopService

    def do_GET(self) -> None:
        if self.path == "/metrics":
            self.reply(200, "text/plain; version=0.0.4", generate_latest(telemetry.REGISTRY))
        elif f"{self.command} {self.path}" in self.server.handlers:
            code, body = self.observed_answer(f"{self.command} {self.path}")
            self.reply(code, "application/json", json.dumps(body).encode())
        else:
            self.reply(404, "text/plain", b"not found")

    do_POST = do_GET

    def observed_answer(self, endpoint: str) -> tuple[int, object]:
        began = time.monotonic()
        attributes = {"http.request.method": self.command, "http.route": self.path}
        with telemetry.span(endpoint, SpanKind.SERVER, attributes, extract(self.headers)) as span:
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            code, body = self.server.answer(endpoint, token)
            span.set_attribute("http.response.status_code", code)
            if code >= 500:
                span.set_status(StatusCode.ERROR)
        seconds = time.monotonic() - began
        labels = (self.path, self.command, code, self.server.version)
        telemetry.REQUESTS.labels(*labels).inc()
        telemetry.DURATION.labels(*labels).observe(seconds)
        log.info("%s status=%d duration_ms=%.0f", endpoint, code, seconds * 1000)
        return code, body

    def reply(self, code: int, content_type: str, body: bytes) -> None:
        with suppress(ConnectionError):  # The caller may have given up.
            self.send_response_only(code)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)


def serve(name: str, version: str, port: str, defect: str | None = None) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # An orderly exit writes the last spans.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the lab, which then stops its processes.
    telemetry.set_up(name, version)
    log.info("starting %s %s", name, version)
    if defect == "crash-at-start":
        log.critical("cannot start: required environment variable DATABASE_URL is not set")
        sys.exit(1)
    ShopService(name, version, int(port), cast(Defect | None, defect)).serve_forever()


if __name__ == "__main__":
    serve(*sys.argv[1:])
