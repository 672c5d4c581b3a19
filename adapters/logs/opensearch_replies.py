"""The reply to a search, and the many ways in which an HTTP 200 is not a whole answer."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from pydantic import Field

from adapters.source import SourceError
from adapters.transport.json_models import ApiModel, Text

T = TypeVar("T")


class Hit(ApiModel):
    index: Text = Field(alias="_index")
    id: Text = Field(alias="_id")
    fields: dict[str, list[Text | Any]]

    def first(self, names: Iterable[str]) -> str:
        """The text of the first of these fields that the document has."""
        return next(("\n".join(map(str, self.fields[name])) for name in names if self.fields.get(name)), "")

    def time(self, name: str) -> float:
        try:
            return float(self.fields[name][0]) / 1000
        except (LookupError, TypeError, ValueError) as error:
            raise SourceError(f"a line of {self.index} has no time in {name}; set time_field") from error


class _Hits(ApiModel):
    hits: list[Hit]


class _TopHits(ApiModel):
    hits: _Hits


class _Interval(ApiModel):
    key: float
    doc_count: int = Field(alias="doc_count")
    sample: _TopHits


class _Name(ApiModel):
    key: Text


class _Buckets(ApiModel, Generic[T]):
    buckets: list[T] = Field(default_factory=list)


class _Aggregations(ApiModel):
    times: _Buckets[_Interval] = Field(default_factory=_Buckets[_Interval])
    names: _Buckets[_Name] = Field(default_factory=_Buckets[_Name])


class _Reason(ApiModel):
    reason: Text | None = None


class _Failure(ApiModel):
    reason: _Reason


class _Parts(ApiModel):
    """Shards, or clusters."""

    total: int = 0
    failed: int = 0
    skipped: int = 0
    partial: int = 0
    failures: list[_Failure] = Field(default_factory=list)


class SearchReply(ApiModel):
    hits: _Hits
    aggregations: _Aggregations = Field(default_factory=_Aggregations)
    timed_out: bool = Field(alias="timed_out")
    terminated_early: bool = Field(alias="terminated_early", default=False)
    shards: _Parts = Field(alias="_shards")
    clusters: _Parts = Field(alias="_clusters", default_factory=_Parts)

    def gap(self) -> str:
        shards, clusters = self.shards, self.clusters
        if shards.failed:
            why = f" ({shards.failures[0].reason.reason})" if shards.failures else ""
            return f"{shards.failed} of {shards.total} shards failed{why}; check the cluster, or narrow index"
        # A skipped shard merely holds nothing of the window, but a skipped cluster could not be reached.
        if clusters.failed or clusters.skipped or clusters.partial:
            return "a remote cluster did not answer in full; check it and try again"
        if self.timed_out or self.terminated_early:
            return "the search stopped early; narrow index, or raise timeout"
        return ""
