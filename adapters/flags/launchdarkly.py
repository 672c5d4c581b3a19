"""Flag changes from LaunchDarkly's audit log."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar
from urllib.parse import quote

from pydantic import Field

from adapters.flags.history import PAGING_SHARE, SEGMENT, FlagHistory, mark_edited
from adapters.source import Query, SourceError
from adapters.transport.http.batch import read_each
from adapters.transport.http.client import Client, StatusError
from adapters.transport.http.source import WebAddress
from adapters.transport.json_models import ApiModel, Milliseconds, Text
from rules.domain.changes import FlagChange, FlagChanges
from rules.domain.results import Available
from rules.domain.window import Window
from rules.text.times import rfc3339

AUDIT_LOG = "/api/v2/auditlog"
PAGE = 20
MAX_PAGES = 25
MAX_DETAILS = 20
"""Old and new values cost a request each, out of a rate limit that the whole account shares."""
HARMLESS = frozenset(
    {"createFlag", "updateName", "updateDescription", "updateTags", "updateMaintainer", "updateTemporary"}
)
"""Any other action, known or not, may change behaviour."""

Key = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]
"""Nothing that has a meaning in a resource specifier or a path."""


class _Access(ApiModel):
    action: Text
    resource: Text


class _Entry(ApiModel):
    id: Text = Field(alias="_id")
    date: Milliseconds
    name: Text = ""
    title_verb: Text = "changed"
    accesses: list[_Access] = Field(default_factory=list)

    def flag(self) -> str:
        """The key. `name` is only what the web page shows."""
        for access in self.accesses:
            kind, _, key = access.resource.rpartition(":")[2].partition(";")[0].partition("/")
            if kind in ("flag", "segment"):
                return key if kind == "flag" else SEGMENT + key
        return f"({self.name})"

    def is_harmless(self) -> bool:
        return bool(self.accesses) and all(access.action in HARMLESS for access in self.accesses)


class _Page(ApiModel):
    items: list[_Entry]
    links: dict[str, Any] = Field(alias="_links", default_factory=dict)


class _Share(ApiModel):
    variation: int = 0
    weight: int = 0
    """In thousandths of a percent."""


class _Rollout(ApiModel):
    variations: list[_Share]


class _Fallthrough(ApiModel):
    variation: int | None = None
    rollout: _Rollout | None = None


class _Targeting(ApiModel):
    on: bool
    fallthrough: _Fallthrough = Field(default_factory=_Fallthrough)


class _Variation(ApiModel):
    name: Text | None = None
    value: Any = None


class _Flag(ApiModel):
    """Targets and rules hold users' keys, so they are not read."""

    variations: list[_Variation] = Field(default_factory=list)
    environments: dict[str, _Targeting] = Field(default_factory=dict)

    def summary(self, environment: str) -> str:
        targeting = self.environments.get(environment)
        if not targeting or not targeting.on:
            return "off" if targeting else ""
        rollout, variation = targeting.fallthrough.rollout, targeting.fallthrough.variation
        if rollout:
            return self._shares({share.variation: share.weight / 1000 for share in rollout.variations})
        return "on" if variation is None else self._shares({variation: 100})

    def _shares(self, percents: dict[int, float]) -> str:
        values = [variation.value for variation in self.variations]
        if values and all(isinstance(value, bool) for value in values):
            return f"{sum(percents.get(number, 0) for number, value in enumerate(values) if value):g}%"
        # Names, not values: a value can be a whole configuration.
        names = {number: variation.name for number, variation in enumerate(self.variations)}
        return ", ".join(
            f"{percent:g}% {names.get(number) or f'variation {number + 1}'}"
            for number, percent in percents.items()
            if percent
        )


class _Flags(ApiModel):
    items: list[_Flag]


class _Detail(ApiModel):
    previous_version: _Flag | None = None
    current_version: _Flag | None = None


class LaunchDarkly(FlagHistory):
    token_variable: ClassVar[str] = "LAUNCHDARKLY_TOKEN"
    token_prefix: ClassVar[str] = ""

    url: WebAddress = "https://app.launchdarkly.com"
    project: Key
    environment: Key = "production"

    def backend_headers(self) -> dict[str, str]:
        return {"LD-API-Version": "20240415"}

    async def read(self, query: Query) -> Available[FlagChanges]:
        scope = f"proj/{self.project}:env/{self.environment}"
        async with self.connect() as client:
            await self._check_names(client)
            flags, gap = await self._entries(client, f"{scope}:flag/*", query.window)
            segments, segment_gap = await self._segment_entries(client, scope, query.window)
            own = (entry for entry in flags if self.concerns(entry.flag(), query.service))
            details, failure = await self._details(client, own)
        entries = reversed([*flags, *segments])
        changes, note = self.select((self._change(each, details.get(each.id)) for each in entries), query)
        page = f"/projects/{self.project}/flags?env={self.environment}"
        return Available(
            changes,
            gap=gap or segment_gap,
            query=f"GET {AUDIT_LOG}?spec={scope}:flag/*",
            note=f"{note}; some old and new values were not read: {failure}" if failure else note,
            link=self.web_url + page if self.web_url else "",
        )

    async def _check_names(self, client: Client) -> None:
        """Raise `SourceError` for a misspelt project or environment, whose audit log is merely empty."""
        problem = (
            f"LaunchDarkly has no flags in project {self.project}, environment {self.environment}; "
            "check project and environment, which are keys and not display names"
        )
        try:
            reply = await client.get(f"/api/v2/flags/{self.project}", {"env": self.environment, "limit": 1})
        except StatusError as error:
            if error.reply.status in (400, 404):
                raise SourceError(problem) from error
            raise
        if not any(self.environment in flag.environments for flag in (await reply.parse(_Flags)).items):
            raise SourceError(problem)

    async def _entries(self, client: Client, spec: str, window: Window) -> tuple[list[_Entry], str]:
        """The entries that may change behaviour, newest first, and the gap if some were not read."""
        entries: dict[str, _Entry] = {}
        # Both bounds are strict.
        search = {"spec": spec, "limit": str(PAGE), "after": str(int(window.since * 1000) - 1)}
        before, gap = int(window.end * 1000) + 1, ""
        for number in range(1, MAX_PAGES + 1):
            page = await (await client.get(AUDIT_LOG, {**search, "before": before})).parse(_Page)
            entries |= {entry.id: entry for entry in page.items}
            if not page.items or (len(page.items) < PAGE and "next" not in page.links):
                break
            oldest = int(min(entry.date for entry in page.items))
            if number == MAX_PAGES or client.time_left < self.timeout * PAGING_SHARE:
                gap = f"changes before {rfc3339(oldest / 1000)} were not read; see the audit log"
                break
            # The server's own next link would skip the rest of the oldest millisecond.
            stuck = oldest + 1 >= before
            if stuck and len(page.items) >= PAGE:
                gap = f"not all the changes at {rfc3339(oldest / 1000)} could be read; see the audit log"
            before = oldest if stuck else oldest + 1
        return [entry for entry in entries.values() if not entry.is_harmless()], gap

    async def _segment_entries(self, client: Client, scope: str, window: Window) -> tuple[list[_Entry], str]:
        try:
            return await self._entries(client, f"{scope}:segment/*", window)
        except SourceError as error:
            return [], f"changes to segments were not read: {error}"

    async def _details(self, client: Client, entries: Iterable[_Entry]) -> tuple[dict[str, _Detail], str]:
        async def detail(entry_id: str) -> _Detail:
            return await (await client.get(f"{AUDIT_LOG}/{quote(entry_id, safe='')}")).parse(_Detail)

        return await read_each(client, detail, [entry.id for entry in entries][:MAX_DETAILS])

    def _change(self, entry: _Entry, detail: _Detail | None) -> FlagChange:
        versions = (detail.previous_version, detail.current_version) if detail else (None, None)
        old, new = (version.summary(self.environment) if version else "" for version in versions)
        return FlagChange(entry.date / 1000, entry.flag(), "", *mark_edited(old, new or entry.title_verb))
