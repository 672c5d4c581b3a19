"""The server's HTTP endpoints."""

import asyncio
import hmac
import sqlite3
from collections.abc import Awaitable, Callable
from functools import partial

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from adapters.transport.threads import in_thread
from diagnose.errors import SettingsError
from diagnose.pipeline.alert import parse_webhook
from diagnose.server.alerts import AlertQueue
from diagnose.server.jobs import JobResult, Jobs, is_service_name, no_verdict
from diagnose.server.telemetry import BUSY_GATES, REGISTRY, REQUESTS, log, log_warning
from rules.domain.verdict import Action

MAX_ALERT_BYTES = 4 * 2**20
MAX_HOOK_BYTES = 64 * 2**10
BODY_SECONDS = 10.0
MAX_VERSION = 256

Handler = Callable[[Request], Awaitable[Response]]


class FlaggerHook(BaseModel):
    name: str = ""
    metadata: dict[str, str] | None = None


def create_app(token: str, queue: AlertQueue, jobs: Jobs) -> Starlette:
    endpoints = _Endpoints(token, queue, jobs)
    routes: list[tuple[str, str, Handler]] = [
        ("POST", "/alerts", endpoints.alerts),
        ("GET", "/gate/{service}", endpoints.gate),
        ("POST", "/flagger/confirm-promotion", partial(endpoints.flagger, "hold")),
        ("POST", "/flagger/rollback", partial(endpoints.flagger, "rollback")),
        ("GET", "/healthz", _healthz),
        ("GET", "/metrics", _metrics),
    ]
    return Starlette(
        routes=[Route(path, _counted(path, handler), methods=[method]) for method, path, handler in routes]
    )


class _Endpoints:
    def __init__(self, token: str, queue: AlertQueue, jobs: Jobs) -> None:
        self._token, self._queue, self._jobs = token, queue, jobs
        self._gate_slots = asyncio.Semaphore(jobs.settings.gate_workers)

    async def alerts(self, request: Request) -> Response:
        self._authorize(request)
        content = await _body(request, MAX_ALERT_BYTES)
        try:
            alerts = await in_thread(lambda: self._queue.alerts_in(parse_webhook(content, "the body")))
            if alerts and self._queue.is_full:
                raise HTTPException(503, "the queue is full; try again", {"Retry-After": "10"})
            self._queue.accept(alerts)
        except SettingsError as error:
            raise HTTPException(400, str(error)) from error
        except sqlite3.Error as error:
            raise HTTPException(503, f"the alerts could not be saved ({error}); try again") from error
        log("accepted", alerts=len(alerts))
        return JSONResponse({"accepted": len(alerts)}, 202)

    async def gate(self, request: Request) -> Response:
        self._authorize(request)
        result = await self._judge(request.path_params["service"], request.query_params.get("version", ""))
        return JSONResponse(
            {key: getattr(result, key) for key in ("verdict", "settled", "summary", "run_id")}
        )

    async def flagger(self, passing: Action, request: Request) -> Response:
        """Flagger reads only the status, and keeps the text of a 4xx."""
        try:
            hook = FlaggerHook.model_validate_json(await _body(request, MAX_HOOK_BYTES))
        except ValidationError as error:
            self._authorize(request)
            raise HTTPException(400, "the body is not a Flagger webhook") from error
        metadata = hook.metadata or {}
        self._authorize(request, metadata.get("token", ""))
        result = await self._judge(metadata.get("service") or hook.name, metadata.get("version", ""))
        return PlainTextResponse(result.summary, 200 if result.verdict == passing and result.settled else 409)

    async def _judge(self, service: str, version: str) -> JobResult:
        if not is_service_name(service):
            raise HTTPException(
                400, "a service's name has only letters, digits, dots, dashes and underscores"
            )
        if len(version) > MAX_VERSION or not version.isprintable() or version.startswith("-"):
            raise HTTPException(400, "that cannot be a version")
        if self._gate_slots.locked():
            BUSY_GATES.inc()
            return no_verdict(service, "too many gates are being checked; ask again, or raise gate_workers")
        async with self._gate_slots:
            # Argo Rollouts does not encode its arguments, so the + of 1.2+build arrives as a space.
            return await self._jobs.gate(service, version.strip().replace(" ", "+"))

    def _authorize(self, request: Request, token_in_body: str = "") -> None:
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        offered = (bearer if scheme.lower() == "bearer" else "", token_in_body)
        if not any(hmac.compare_digest(one.strip().encode(), self._token.encode()) for one in offered):
            raise HTTPException(
                401, "send DIAGNOSE_SERVE_TOKEN as a bearer token", {"WWW-Authenticate": "Bearer"}
            )


async def _healthz(request: Request) -> Response:
    return PlainTextResponse("ok")


async def _metrics(request: Request) -> Response:
    return Response(generate_latest(REGISTRY), media_type=CONTENT_TYPE_LATEST)


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"the body is over {limit // 1024} KiB")
    if int(request.headers.get("Content-Length", 0)) > limit:
        raise too_large
    content = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                content += chunk
                if len(content) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, "the body did not arrive") from error
    return bytes(content)


def _counted(route: str, handler: Handler) -> Handler:
    """Counts and logs by the route's pattern, since a caller's own path or query could hold a token."""

    async def handle(request: Request) -> Response:
        try:
            response = await handler(request)
        except HTTPException as error:
            log_warning("refused", route=route, status=error.status_code, cause=error.detail)
            response = PlainTextResponse(error.detail, error.status_code, error.headers)
        REQUESTS.labels(route, response.status_code).inc()
        return response

    return handle
