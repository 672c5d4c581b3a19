"""Finding the counter that holds a service's requests, and making sure that it is one service's alone."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from adapters.metrics import promql
from adapters.metrics.conventions import ERROR_TYPE, PLACE_LABELS, STATUSES, Convention, Rule
from adapters.metrics.prometheus_api import Api, Sample, together
from adapters.metrics.promql import Labels, Matcher, Matchers
from adapters.source import SourceError

LIVE = 300
"""A counter with a sample in the last so many seconds is preferred to one that was given up."""
NAMES_PER_QUERY = 25

Place = dict[str, Matcher]
"""Where a series comes from: its namespace, cluster and so on."""


@dataclass(frozen=True)
class Counted:
    """The series in which one service's requests are counted, and how to read them."""

    convention: Convention
    label: str
    values: tuple[str, ...]
    """What the service is called in that label."""
    place: Place
    """What all its series have in common."""
    rules: tuple[Rule, ...]


@dataclass(frozen=True)
class Catalogue:
    """The kinds of request series that some services have: a row for each, however many pods there are."""

    conventions: Sequence[Convention]
    rows: list[Sample]
    live: list[Sample]

    def find(self, name: str, selector: Matchers, near: Place | None = None) -> Counted | None:
        """The best counter of a service. Of several places, the one `near` is taken."""
        found = [(convention, *_named(self.rows, convention, name)) for convention in self.conventions]
        for kind, home in (near or {}).items():
            found = _narrowed(found, kind, home)
        found = [(convention, label, rows) for convention, label, rows in found if rows]
        _require_one_place(name, found, selector)
        found.sort(key=lambda each: not _named(self.live, each[0], name)[1])
        for convention, label, rows in found:
            if rules := _rules(convention, rows):
                values = tuple(sorted({row[label] for row in rows}))
                return Counted(convention, label, values, _shared_place(rows), rules)
        if found:
            raise SourceError(_no_status(found[0][0], found[0][2]))
        return None


async def survey(
    api: Api, conventions: Sequence[Convention], names: Sequence[str], selector: Matchers
) -> Catalogue:
    labels = [
        "__name__",
        *_service_labels(conventions),
        *(label for labels in PLACE_LABELS.values() for label in labels),
        *(status.label for status in STATUSES),
        *(matcher.label for each in conventions for matcher in (*each.only, *each.errors)),
    ]

    def count(batch: Sequence[str], seconds: int) -> str:
        selectors = (
            promql.select("", (_metrics(conventions, label), _naming(label, batch), *selector))
            for label in _service_labels(conventions)
        )
        return promql.series_count(selectors, labels, seconds)

    queries = ([count(batch, seconds) for batch in batches(names)] for seconds in (api.span, LIVE))
    return Catalogue(conventions, *await together(*map(api.instant, queries)))


def batches(names: Sequence[str]) -> list[Sequence[str]]:
    """A query repeats its names several times, and must stay short enough for the server."""
    return [names[first : first + NAMES_PER_QUERY] for first in range(0, len(names), NAMES_PER_QUERY)]


async def service_names(api: Api, conventions: Sequence[Convention], selector: Matchers) -> list[str]:
    """From the index alone, so that no sample is read."""

    async def named_by(label: str) -> list[str]:
        values = await api.label_values(label, promql.select("", (_metrics(conventions, label), *selector)))
        return [value.rpartition("/")[2] if label == "job" else value for value in values]

    lists = await together(*map(named_by, _service_labels(conventions)))
    return sorted({name for names in lists for name in names} - {"", "unknown"})


def _service_labels(conventions: Iterable[Convention]) -> list[str]:
    return list(dict.fromkeys(label for convention in conventions for label in convention.service_labels))


_NAMESPACES = ("namespaces", "jobs")
_Candidates = list[tuple[Convention, str, list[Labels]]]


def _metrics(conventions: Iterable[Convention], service_label: str) -> Matcher:
    names = (each.metric for each in conventions if service_label in each.service_labels)
    return Matcher("__name__", "=~", promql.any_of(names))


def _naming(label: str, names: Iterable[str]) -> Matcher:
    # OTLP and PodMonitors make `job` of a namespace and a name.
    prefix = "(.+/)?" if label == "job" else ""
    return Matcher(label, "=~", f"{prefix}({promql.any_of(names)})")


def _named(samples: list[Sample], convention: Convention, name: str) -> tuple[str, list[Labels]]:
    """The label that gives this name to most series, and their rows: a canary often has a job of its own."""

    def has_name(labels: Labels, label: str) -> bool:
        value = labels.get(label, "")
        return value == name or (label == "job" and value.endswith(f"/{name}"))

    ours = [sample for sample in samples if sample.labels.get("__name__") == convention.metric]
    by_label = {
        label: [
            sample
            for sample in ours
            if has_name(sample.labels, label) and all(each.holds(sample.labels) for each in convention.only)
        ]
        for label in convention.service_labels
    }
    best = max(by_label, key=lambda label: sum(sample.value for sample in by_label[label]))
    return best, [sample.labels for sample in by_label[best]]


def _place(row: Labels) -> Place:
    place = {
        kind: Matcher(label, "=", row[label])
        for kind, labels in PLACE_LABELS.items()
        for label in reversed(labels)
        if label in row
    }
    if "/" in row.get("job", ""):
        place["jobs"] = Matcher("job", "=", row["job"])
    return place


def _area(matcher: Matcher | None) -> str:
    """What two series in the same place have in common. Of a job, that is the part before the name."""
    if matcher is None:
        return ""
    return matcher.value.rpartition("/")[0] if matcher.label == "job" else matcher.value


def _shared_place(rows: list[Labels]) -> Place:
    first, *others = map(_place, rows)
    return {kind: at for kind, at in first.items() if all(other.get(kind) == at for other in others)}


def _narrowed(found: _Candidates, kind: str, home: Matcher) -> _Candidates:
    # A job's prefix is a namespace by another name.
    kinds = _NAMESPACES if kind in _NAMESPACES else (kind,)
    there = [
        (
            convention,
            label,
            [row for row in rows if _area(home) in (_area(_place(row).get(k)) for k in kinds)],
        )
        for convention, label, rows in found
    ]
    return there if any(rows for _, _, rows in there) else found


def _require_one_place(name: str, found: _Candidates, selector: Matchers) -> None:
    """Staging must not dilute production. Places that the selector itself joins are the user's choice."""
    chosen = {matcher.label for matcher in selector}
    for kind in (*PLACE_LABELS, "jobs"):
        places = {at for _, _, rows in found for at in _places(kind, rows) if at.label not in chosen}
        if len(set(map(_area, places))) > 1:
            options = sorted(places, key=lambda at: ("prod" not in at.value, at))
            more = f" and {len(options) - 8} more" if len(options) > 8 else ""
            raise SourceError(
                f"{name} is in several {kind} ({', '.join(map(str, options[:8]))}{more}); "
                f"choose with --selector, or set selector = '{promql.written((*selector, options[0]))}'"
            )


def _places(kind: str, rows: list[Labels]) -> set[Matcher]:
    """Within one counter, to lack a label that other series have is to be somewhere else."""
    places = [_place(row).get(kind) for row in rows]
    label = next((at.label for at in places if at), None)
    return {
        at or Matcher(label, "=", row.get(label, "")) for at, row in zip(places, rows, strict=True) if label
    }


def _rules(convention: Convention, rows: list[Labels]) -> tuple[Rule, ...]:
    """How to tell an error in these rows. None at all if that cannot be told."""
    rules = [
        rule
        for status in STATUSES
        if status in convention.implied
        or any(re.fullmatch(status.known, row.get(status.label, "")) for row in rows)
        for rule in status.rules()
    ]
    if not convention.errors:
        return tuple(rules)
    if _absent_labels(convention, rows):
        return ()
    return (Rule("errors", convention.errors), *(rule for rule in rules if rule.outcome == "rejected"))


def _absent_labels(convention: Convention, rows: list[Labels]) -> list[str]:
    present = {label for row in rows for label in row} | {ERROR_TYPE.label}
    return [matcher.label for matcher in convention.errors if matcher.label not in present]


def _no_status(convention: Convention, rows: list[Labels]) -> str:
    if absent := _absent_labels(convention, rows):
        return f"{convention.metric} has no label {absent[0]}; correct the setting errors"
    seen = {Matcher(s.label, "=", row[s.label]) for row in rows for s in STATUSES if s.label in row}
    example = f" (it has {promql.written(sorted(seen)[:3])})" if seen else ""
    return (
        f"{convention.metric} has no status label that tells errors apart{example}; "
        "say which are errors, as in errors = 'result=\"failure\"'"
    )
