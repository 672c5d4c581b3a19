"""Decides whether a result is news, and posts it to Slack at most once."""

import asyncio
import time

import httpx

from adapters.notify.slack import MaybePostedError, NotPostedError, Slack
from diagnose.server.jobs import JobResult
from diagnose.server.state import OpenIncident, Post, ServerState
from diagnose.server.telemetry import POSTS, log, log_warning


class Announcer:
    def __init__(self, state: ServerState, slack: Slack | None, client: httpx.AsyncClient) -> None:
        self._state, self._slack, self._client = state, slack, client
        self._turn = asyncio.Lock()
        self._paused_until = 0.0

    async def announce(self, incident: OpenIncident, result: JobResult) -> float | None:
        """Posts the result if it is news. Returns the seconds until another attempt, if one is needed."""
        if self._slack is None:
            return None
        async with self._turn:
            service, origin = result.service, _origin_of(result)
            if service != incident.service:
                self._state.join(service, incident)
            last = self._state.last_post(service)
            related = (
                self._state.post_that_blames(origin, incident._replace(service=service)) if origin else None
            )
            post = Post(_verdict_of(result), origin, last.thread or (related.thread if related else ""))
            # A source that fails now takes nothing back: it only ends an all-clear.
            is_repeat = post.verdict == last.verdict or (result.lacks_evidence and last.origin)
            is_symptom = related and origin != service and not last.verdict
            if is_repeat or is_symptom:
                POSTS.labels("suppressed").inc()
                return None
            if (pause := self._paused_until - time.monotonic()) > 0:
                return pause
            return await self._post(self._slack, result, post, last)

    async def wait_for_post(self) -> None:
        """Returns when no post is under way."""
        async with self._turn:
            pass

    async def _post(self, slack: Slack, result: JobResult, post: Post, last: Post) -> float | None:
        about = {"service": result.service, "run_id": result.run_id}
        self._state.set_post(result.service, post)  # First, so that a crash cannot cause a second message.
        try:
            thread = await slack.post(self._client, result.message, post.thread)
        except NotPostedError as error:
            self._state.set_post(result.service, last)
            self._paused_until = time.monotonic() + (error.retry_after or 0)
            POSTS.labels("failed").inc()
            log_warning("not posted", cause=str(error), **about)
            return error.retry_after
        except MaybePostedError as error:
            POSTS.labels("unknown").inc()
            log_warning("may not have been posted, and is not repeated", cause=str(error), **about)
            return None
        self._state.set_post(result.service, post._replace(thread=thread))
        POSTS.labels("posted").inc()
        log("posted", **about)
        return None


def _verdict_of(result: JobResult) -> str:
    """Returns text that changes only when people must hear of it."""
    if result.lacks_evidence:
        return f"lacks evidence {result.reason}"
    if result.verdict == "rollback":
        return f"rollback {result.version}"
    return result.verdict if result.settled else f"{result.verdict} for now"


def _origin_of(result: JobResult) -> str:
    """Returns the service at fault. It is empty for a hold and for a lack of evidence, which blame none."""
    if result.verdict == "hold" or result.lacks_evidence:
        return ""
    return result.suspect if result.verdict == "escalate" and result.suspect else result.service
