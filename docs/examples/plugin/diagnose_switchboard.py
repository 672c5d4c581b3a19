"""A plug-in that reads flag changes from a made-up service."""

from typing import ClassVar

from pydantic import AwareDatetime, BaseModel

from diagnose.plugins import Available, Backend, FlagChange, FlagChanges, HttpSource, Option, Query


class Event(BaseModel):
    at: AwareDatetime
    flag: str
    value: str


class Page(BaseModel):
    events: list[Event]
    more: bool


class Switchboard(HttpSource[FlagChanges]):
    token_variable: ClassVar[str] = "SWITCHBOARD_TOKEN"

    async def read(self, query: Query) -> Available[FlagChanges]:
        async with self.connect() as client:
            reply = await client.get("/events", {"service": query.service, "since": query.window.since})
            page = await reply.parse(Page)
        changes = tuple(FlagChange(one.at.timestamp(), one.flag, new=one.value) for one in page.events)
        gap = "only the first page was read" if page.more else ""
        return Available(changes, gap=gap, query="GET /events")


BACKEND = Backend(
    "flags",
    "switchboard",
    "diagnose_switchboard:Switchboard",
    options=(Option("--switchboard", "URL", "url", "Flags."),),
    hints=('timeout = "30s"',),
)
