"""Posts a message to Slack, through an incoming webhook or as a bot. It makes one attempt."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx

TIMEOUT = 10.0
RETRY_SECONDS = 10.0
MAX_RETRY_SECONDS = 600.0
API_URL = "https://slack.com/api"

_PARTIAL_FAILURES = ("internal_error", "fatal_error", "request_timeout", "service_unavailable")


class NotPostedError(Exception):
    """Slack certainly did not post the message."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        """Seconds to wait. None if another attempt would fail too."""


class MaybePostedError(Exception):
    """Slack may have posted the message. It has no idempotency key, so another attempt could repeat it."""


@dataclass(frozen=True)
class Slack:
    url: str = field(repr=False)
    """A webhook's URL is a secret, so no message quotes it."""
    token: str = field(default="", repr=False)
    channel: str = ""

    async def post(self, client: httpx.AsyncClient, message: Mapping[str, Any], thread: str = "") -> str:
        """Returns the id of the message's thread. A webhook has no threads, and gives an empty id."""
        if not self.token:
            await self._send(client, message, {})
            return ""
        # A reply is a changed verdict, which those who left the thread must see too.
        reply = {"thread_ts": thread, "reply_broadcast": True} if thread else {}
        response = await self._send(
            client, {**message, "channel": self.channel, **reply}, {"Authorization": f"Bearer {self.token}"}
        )
        posted = _id_of_posted(response)
        return thread or posted

    async def _send(
        self, client: httpx.AsyncClient, body: Mapping[str, Any], headers: dict[str, str]
    ) -> httpx.Response:
        try:
            response = await client.post(self.url, json=body, headers=headers, timeout=TIMEOUT)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise NotPostedError("cannot connect to Slack", RETRY_SECONDS) from error
        except httpx.HTTPError as error:
            raise MaybePostedError(f"no whole reply from Slack ({type(error).__name__})") from error
        if response.status_code == 429:
            wait = response.headers.get("Retry-After", "")
            seconds = min(float(wait), MAX_RETRY_SECONDS) if wait.isdecimal() else RETRY_SECONDS
            raise NotPostedError("Slack's rate limit was reached", seconds)
        if not response.is_success:
            kind = MaybePostedError if response.is_server_error else NotPostedError
            raise kind(f"Slack answered {response.status_code} {_error_code(response.text)}".strip())
        return response


def slack_from(environment: Mapping[str, str]) -> Slack | None:
    """Returns the bot if a channel is set, else the webhook, else None. Raises `ValueError`."""
    webhook, token, channel, api = (
        environment.get(f"SLACK_{name}", "").strip()
        for name in ("WEBHOOK_URL", "BOT_TOKEN", "CHANNEL", "API_URL")
    )
    if token and channel:
        if not re.fullmatch(r"[!-~]+", token):
            raise ValueError("SLACK_BOT_TOKEN has a space or another character that no token has")
        return Slack(
            f"{_checked(api or API_URL, 'SLACK_API_URL').rstrip('/')}/chat.postMessage", token, channel
        )
    if webhook:
        return Slack(_checked(webhook, "SLACK_WEBHOOK_URL"))
    if token or channel:
        raise ValueError("to post as a bot, set both SLACK_BOT_TOKEN and SLACK_CHANNEL")
    return None


def _checked(url: str, variable: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise ValueError(f"{variable} is not a URL; it begins with https://")
    return url


def _id_of_posted(response: httpx.Response) -> str:
    """Returns the message's id, or raises: the Web API reports a failure with status 200."""
    try:
        reply = response.json()
        if reply["ok"]:
            return str(reply["ts"])
        code = _error_code(str(reply["error"]))
    except (ValueError, LookupError, TypeError) as error:
        raise MaybePostedError("Slack's reply cannot be read; check SLACK_API_URL") from error
    raise (MaybePostedError if code in _PARTIAL_FAILURES else NotPostedError)(f"Slack answered {code}")


def _error_code(text: str) -> str:
    """Returns Slack's one-word error. A proxy's page could quote the secret URL, so it is left out."""
    return text if re.fullmatch(r"[a-z_]{1,60}", text) else ""
