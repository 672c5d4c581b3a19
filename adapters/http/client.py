"""Reads over HTTP, bounded in size and time, and retried only on named errors."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    stop_before_delay,
)

from adapters.source import SourceError
from rules.redaction import MASK

MAX_REPLY_BYTES = 64 * 2**20
MAX_REDIRECTS = 3
ATTEMPTS = 3
PASSING_STATUSES = frozenset({429, 500, 502, 503, 504})

Fields = Mapping[str, str | int | float | Sequence[str]]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    text: str
    next_page: str = ""
    """From the `Link` header."""

    def json(self) -> Any:
        if not self.text.strip():
            raise SourceError("the reply was empty; check the URL and any proxy in front of it")
        if self.text.lstrip().startswith("<"):
            raise SourceError("the reply was a web page, not JSON; check the URL, or log in with a token")
        try:
            return json.loads(self.text)
        except ValueError as error:
            raise SourceError(
                "the reply was cut short or is not JSON; check the URL and try again"
            ) from error
        except RecursionError as error:
            raise SourceError("the reply is nested too deeply; check the URL") from error


class StatusError(SourceError):
    """The server answered, but not with success."""

    def __init__(self, cause: str, reply: Reply) -> None:
        super().__init__(cause)
        self.reply = reply


class PassingError(SourceError):
    """A failure that may be over in a moment."""

    def __init__(self, cause: str, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.wait = wait


class Client:
    """Talks to one origin and no other, because its credentials go along."""

    def __init__(
        self, session: httpx.AsyncClient, base: str, timeout: float, secrets: Sequence[str], login_advice: str
    ) -> None:
        self._session = session
        self._base = base
        self._deadline = time.monotonic() + timeout
        self._secrets = secrets
        self._login_advice = login_advice

    @property
    def time_left(self) -> float:
        """For a reader that pages: it stops in time to report the part that it covered."""
        return self._deadline - time.monotonic()

    async def get(self, path: str, params: Fields | None = None) -> Reply:
        """`path` follows the base URL, or is a whole URL that the server gave."""
        return await self._send(self._session.build_request("GET", self._address(path), params=params))

    async def post(
        self, path: str, params: Fields | None = None, *, form: Fields | None = None, body: object = None
    ) -> Reply:
        """For queries too long for a URL. It is retried, so it must only read."""
        url = self._address(path)
        return await self._send(self._session.build_request("POST", url, params=params, data=form, json=body))

    def _address(self, path: str) -> str:
        return self._base + path if path.startswith("/") else path

    async def _send(self, request: httpx.Request) -> Reply:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(PassingError),
            wait=_pause,
            stop=stop_after_attempt(ATTEMPTS) | stop_before_delay(self.time_left),
            reraise=True,
        )
        reply: Reply = await retrying(self._attempt, request)
        return reply

    async def _attempt(self, request: httpx.Request) -> Reply:
        try:
            reply = await self._follow(request)
        except httpx.ConnectError as error:
            if "SSL" in str(error):
                raise SourceError(f"no secure connection ({error}); for a private CA, set ca_file") from error
            raise PassingError(f"cannot connect to {self._base}; check the URL and that it is up") from error
        except httpx.RequestError as error:
            raise PassingError(f"the reply from {self._base} was cut short; try again") from error
        return self._checked(reply)

    async def _follow(self, request: httpx.Request) -> Reply:
        for _ in range(MAX_REDIRECTS + 1):
            if _origin(request.url) != _origin(httpx.URL(self._base)):
                raise SourceError(f"sent on to {_origin(request.url)}, which is not followed; check the URL")
            response = await self._session.send(request, stream=True)
            try:
                if response.next_request is None:
                    return await self._read(response)
                request = response.next_request
            finally:
                await response.aclose()
        raise SourceError("too many redirects; check the URL, or log in with a token")

    async def _read(self, response: httpx.Response) -> Reply:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise SourceError(f"the reply is over {MAX_REPLY_BYTES >> 20} MiB; narrow the query")
        text = body.decode(errors="replace")
        if not response.is_success:
            # Servers and proxies echo the credentials that they reject.
            for secret in self._secrets:
                text = text.replace(secret, MASK)
        return Reply(
            response.status_code, response.headers, text, response.links.get("next", {}).get("url", "")
        )

    def _checked(self, reply: Reply) -> Reply:
        if httpx.codes.is_success(reply.status):
            return reply
        said = _explanation(reply)
        # GitHub says 403 for a rate limit.
        limited = reply.status == 429 or (reply.status == 403 and _retry_after(reply) > 0)
        if limited:
            wait = _retry_after(reply)
            raise PassingError(
                f"rate limited ({said}); try again {f'in {wait:.0f} s' if wait else 'later'}", wait
            )
        if reply.status in PASSING_STATUSES:
            raise PassingError(f"{said}; check the server and try again", _retry_after(reply))
        advice = (
            self._login_advice if reply.status in (401, 403) else "check the URL and the source's settings"
        )
        raise StatusError(f"{said}; {advice}", reply)


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(0.1 * state.attempt_number, error.wait if isinstance(error, PassingError) else 0.0)


def _retry_after(reply: Reply) -> float:
    asked = reply.headers.get("retry-after", "").strip()
    try:
        if asked:
            return float(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
        if reply.headers.get("x-ratelimit-remaining") == "0":
            return max(1.0, int(reply.headers.get("x-ratelimit-reset", "")) - time.time())
    except (ValueError, OverflowError):
        pass
    return 0.0


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _explanation(reply: Reply) -> str:
    """The status, with the server's own words where it gave some."""
    try:
        words = _message(reply.json())
    except SourceError:
        words = "" if reply.text.lstrip().startswith("<") else reply.text.strip().partition("\n")[0]
    return f"HTTP {reply.status}: {words}" if words else f"HTTP {reply.status}"


def _message(body: object, depth: int = 5) -> str:
    if isinstance(body, list) and body and depth:
        return _message(body[0], depth - 1)
    if isinstance(body, dict) and depth:
        keys = ("root_cause", "message", "error", "errors", "reason", "msg")
        return next((words for key in keys if (words := _message(body.get(key), depth - 1))), "")
    return body if isinstance(body, str) else ""
