"""Which fields of an index hold what, since many indices do not follow the Elastic Common Schema."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adapters.source import SourceError
from adapters.transport.json_models import ApiModel

JsonObject = dict[str, Any]

EXACT_TYPES = frozenset({"keyword", "constant_keyword", "wildcard"})
TEXT_TYPES = frozenset({"text", "match_only_text"})
DATE_TYPES = frozenset({"date", "date_nanos"})


class _Capability(ApiModel):
    indices: list[str] | None = None
    """Listed only where indices disagree on the field's type."""


class Capabilities(ApiModel):
    """The reply of `_field_caps`: each field's types."""

    fields: dict[str, dict[str, _Capability]]

    def having(self, names: Iterable[str], types: frozenset[str]) -> list[str]:
        return [name for name in names if types & self.fields.get(name, {}).keys()]

    def required(self, setting: str, names: Sequence[str], types: frozenset[str]) -> list[str]:
        if found := self.having(names, types):
            return found
        kind = "date" if types == DATE_TYPES else "keyword" if types == EXACT_TYPES else "text"
        shown = ", ".join(dict.fromkeys(name.removesuffix(".keyword") for name in names))
        raise SourceError(f"the index has no {kind} field {shown}; set {setting} or index")

    def equals(self, names: Iterable[str], value: str) -> JsonObject:
        """A query for exactly this value. In a text field, `checkout` would match `checkout-api` too."""
        choices = []
        for name in self.having(with_keywords(names), EXACT_TYPES):
            inexact = (each for kind, each in self.fields[name].items() if kind not in EXACT_TYPES)
            others = [index for each in inexact for index in each.indices or ()]
            choices.append(
                {"bool": {"filter": {"term": {name: value}}, "must_not": {"terms": {"_index": others}}}}
            )
        return any_of(choices)


@dataclass(frozen=True)
class Layout:
    """The fields that exist, the likeliest first."""

    time: str
    services: list[str]
    messages: list[str]
    levels: list[str]
    stacks: list[str]


def with_keywords(names: Iterable[str]) -> list[str]:
    """The fields with their `.keyword` copies, which dynamic mapping adds beside a text field."""
    return [each for name in names for each in (name, f"{name}.keyword")]


def any_of(choices: Iterable[JsonObject]) -> JsonObject:
    return {"bool": {"should": list(choices), "minimum_should_match": 1}}
