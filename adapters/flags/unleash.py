"""Flag changes from Unleash's event log."""

from typing import Any, ClassVar
from urllib.parse import urlencode

from pydantic import AwareDatetime

from adapters.flags.history import PAGING_SHARE, SEGMENT, FlagHistory, mark_edited
from adapters.source import Query, SourceError, parse_as, suggest
from adapters.transport.http.client import Client
from adapters.transport.json_models import ApiModel, Text
from rules.domain.changes import FlagChange, FlagChanges
from rules.domain.results import Available
from rules.domain.window import Window
from rules.text.times import moment, rfc3339

SEARCH = "/api/admin/search/events"
PAGE = 1000
MAX_PAGES = 20
DAY = 86400

STRATEGY_EVENTS = ("feature-strategy-add", "feature-strategy-update", "feature-strategy-remove")
OTHER_EVENTS = {
    "feature-environment-enabled": ("off", "on"),
    "feature-environment-disabled": ("on", "off"),
    "feature-archived": ("", "archived"),
    "feature-revived": ("archived", "revived"),
    "feature-variants-updated": ("", "variants edited"),
    "feature-environment-variants-updated": ("", "variants edited"),
    "feature-dependency-added": ("", "parent flag added"),
    "feature-dependency-removed": ("", "parent flag removed"),
    "feature-dependencies-removed": ("", "parent flags removed"),
    "strategy-order-changed": ("", "strategies reordered"),
    "release-plan-added": ("", "release plan added"),
    "release-plan-removed": ("", "release plan removed"),
    "release-plan-milestone-started": ("", "next milestone"),
    "segment-updated": ("", "edited"),
    "change-request-applied": ("", "applied"),
    "features-imported": ("", "imported"),
}
"""The other events that can change behaviour, each with the old and new state that its type implies."""


class _Strategy(ApiModel):
    """All that decides whom a strategy serves. Its title does not."""

    name: Text = "strategy"
    disabled: bool | None = None
    parameters: dict[str, Any] | None = None
    constraints: list[Any] | None = None
    segments: list[Any] | None = None
    variants: list[Any] | None = None

    def summary(self) -> str:
        if self.disabled:
            return "strategy disabled"
        percent = str((self.parameters or {}).get("rollout", 100 if self.name == "default" else ""))
        share = f"{percent}%" if percent.isdecimal() else self.name
        return f"{share} of a chosen group" if self.constraints or self.segments else share


class _Event(ApiModel):
    id: int
    type: Text
    created_at: AwareDatetime
    feature_name: Text | None = None
    project: str | None = None
    environment: str | None = None
    pre_data: Any = None
    data: Any = None


class _Page(ApiModel):
    total: int
    events: list[_Event]


class _Named(ApiModel):
    name: Text = ""


class _Project(ApiModel):
    id: Text


class _Environments(ApiModel):
    environments: list[_Named]


class _Projects(ApiModel):
    projects: list[_Project]


class Unleash(FlagHistory):
    token_variable: ClassVar[str] = "UNLEASH_TOKEN"
    token_prefix: ClassVar[str] = ""

    project: str = ""
    """Empty means every project."""

    async def read(self, query: Query) -> Available[FlagChanges]:
        async with self.connect() as client:
            await self._check_names(client)
            events, gap = await self._events(client, query.window)
        found = (_change(event) for event in events if self._applies(event))
        changes, note = self.select(filter(None, found), query)
        days = urlencode(_days(query.window), safe=":")
        link = f"{self.web_url}/history?{days}" if self.web_url else ""
        return Available(changes, gap=gap, query=f"GET {SEARCH}?{days}", note=note, link=link)

    async def _check_names(self, client: Client) -> None:
        """Raise `SourceError` for a misspelt environment or project, which would look like no changes."""
        listed = await (await client.get("/api/admin/environments")).parse(_Environments)
        _require("environment", self.environment, [each.name for each in listed.environments])
        if self.project:
            projects = await (await client.get("/api/admin/projects")).parse(_Projects)
            _require("project", self.project, [each.id for each in projects.projects])

    async def _events(self, client: Client, window: Window) -> tuple[list[_Event], str]:
        """The events, oldest first, and the gap if they do not reach back to the start of the window."""
        search = {**_days(window), "type": "IS_ANY_OF:" + ",".join([*STRATEGY_EVENTS, *OTHER_EVENTS])}
        # By id, because a new event shifts the pages.
        events: dict[int, _Event] = {}
        offset, reached, gap = 0, window.end, ""
        for _ in range(MAX_PAGES):
            page = await (await client.get(SEARCH, {**search, "limit": PAGE, "offset": offset})).parse(_Page)
            events |= {event.id: event for event in page.events}
            offset += len(page.events)
            reached = min([reached, *(event.created_at.timestamp() for event in page.events)])
            if offset >= page.total or reached < window.since:
                gap = ""
                break
            gap = f"changes before {rfc3339(reached)} were not read; raise timeout, or see the event log"
            if client.time_left < self.timeout * PAGING_SHARE:
                break
        return [events[number] for number in sorted(events)], gap

    def _applies(self, event: _Event) -> bool:
        # The server's own filters would drop the events that have no environment or no project.
        in_project = not self.project or event.project in (None, self.project)
        return in_project and event.environment in (None, self.environment)


def _require(setting: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise SourceError(f"Unleash has no {setting} {name} ({suggest(name, known)}); set {setting}")


def _days(window: Window) -> dict[str, str]:
    """The search takes whole days, in a time zone that it does not name."""
    first, last = moment(window.since - DAY).date(), moment(window.end + DAY).date()
    return {"from": f"IS:{first}", "to": f"IS:{last}"}


def _change(event: _Event) -> FlagChange | None:
    states = _strategy_states(event) if event.type in STRATEGY_EVENTS else OTHER_EVENTS.get(event.type)
    return FlagChange(event.created_at.timestamp(), _flag(event), "", *states) if states else None


def _flag(event: _Event) -> str:
    if event.type == "segment-updated":
        return SEGMENT + parse_as(_Named, event.data or {}).name
    return event.feature_name or f"({event.type})"


def _strategy_states(event: _Event) -> tuple[str, str] | None:
    before, after = (parse_as(_Strategy, data) if data else None for data in (event.pre_data, event.data))
    if before and before == after:
        return None
    old = before.summary() if before else "strategy absent"
    return mark_edited(old, after.summary() if after else "strategy removed")
