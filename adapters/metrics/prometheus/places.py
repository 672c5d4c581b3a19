"""Where a series comes from: its namespace, cluster and environment. Staging must not dilute production."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from adapters.metrics.prometheus import labels
from adapters.metrics.prometheus.promql import Matcher, Matchers, RawLabels, written
from adapters.source import SourceError
from rules.text.strings import first_few

MAX_LISTED = 8


class Area(NamedTuple):
    """One namespace, cluster or environment."""

    name: str
    matcher: Matcher


Place = dict[str, Area]
"""By the kinds in `labels.PLACE`. The area in a name such as `prod/feed` is of the kind `jobs` or `names`."""

_NAMESPACES = ("namespaces", "jobs", "names")


def place_of(row: RawLabels, service_label: str, area: str) -> Place:
    place = {
        kind: Area(row[label], Matcher(label, "=", row[label]))
        for kind, names in labels.PLACE.items()
        for label in reversed(names)
        if label in row
    }
    if area and not service_label.endswith("job"):
        place["names"] = Area(area, Matcher(service_label, "=", row[service_label]))
    job = "exported_job" if "exported_job" in row else "job"
    # Beside a namespace, the first part of a job is only where its PodMonitor is kept.
    if "/" in row.get(job, "") and "namespaces" not in place:
        place["jobs"] = Area(row[job].rpartition("/")[0], Matcher(job, "=", row[job]))
    return place


def shared(places: Sequence[Place]) -> Place:
    return {kind: area for kind, area in places[0].items() if all(each.get(kind) == area for each in places)}


def is_in(place: Place, kind: str, area: Area) -> bool:
    kinds = _NAMESPACES if kind in _NAMESPACES else (kind,)
    return any(each in place and place[each].name == area.name for each in kinds)


def require_one_place(name: str, counters: Iterable[Sequence[Place]], selector: Matchers) -> None:
    """Raise `SourceError` if the series are in several places, unless the selector joins them."""
    chosen, counters = {matcher.label for matcher in selector}, list(counters)
    for kind in (*labels.PLACE, "jobs", "names"):
        areas = {area for each in counters for area in _areas(kind, each) if area.matcher.label not in chosen}
        if len({area.name for area in areas}) > 1:
            options = sorted({area.matcher for area in areas}, key=lambda at: ("prod" not in at.value, at))
            raise SourceError(
                f"{name} is in several {kind} ({first_few(list(map(str, options)), MAX_LISTED)}); "
                f"choose with --selector, or set selector = '{written((*selector, options[0]))}'"
            )


def _areas(kind: str, places: Sequence[Place]) -> set[Area]:
    """Within one counter, to lack a label that other series have is to be somewhere else."""
    areas = {place[kind] for place in places if kind in place}
    if areas and kind in labels.PLACE and not all(kind in place for place in places):
        areas.add(Area("", Matcher(min(areas).matcher.label, "=", "")))
    return areas
