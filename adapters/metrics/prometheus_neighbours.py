"""The traffic of a service's dependencies and of their other callers, where a rival cause would show."""

import asyncio
from typing import NamedTuple

from adapters.metrics.conventions import CONVENTIONS, PLACE_LABELS
from adapters.metrics.counters import Tally
from adapters.metrics.discovery import Counted, survey
from adapters.metrics.prometheus_traffic import Reader
from adapters.metrics.promql import Matchers
from adapters.source import Query, SourceError
from rules.traces.call_graph import CallGraph

MAX_NEIGHBOURS = 200


class Neighbours(NamedTuple):
    tallies: tuple[Tally, ...] = ()
    notes: tuple[str, ...] = ()
    gap: str = ""


async def read_neighbours(
    reader: Reader, query: Query, own: Counted, template: str, selector: Matchers
) -> Neighbours:
    """A failure here is a gap, and comes early enough for the service's own figures to be returned."""
    services = _related(query)
    if not services:
        return Neighbours()
    template = template if "{service}" in template else "{service}"
    names = {service: template.replace("{service}", service) for service in services[:MAX_NEIGHBOURS]}
    try:
        async with asyncio.timeout(0.9 * reader.api.client.time_left):
            neighbours = await _totals(reader, names, own, selector)
    except TimeoutError:
        return Neighbours(gap="the dependencies' metrics did not come in time; raise timeout")
    except SourceError as error:
        return Neighbours(gap=f"the dependencies' metrics could not be read: {error}")
    if len(services) > len(names):
        return neighbours._replace(
            gap=f"only the nearest {len(names)} of {len(services):,} neighbours were read"
        )
    return neighbours


def _related(query: Query) -> list[str]:
    graph = CallGraph(query.calls)
    dependencies = graph.dependencies(query.service)
    callers = [caller for dependency in dependencies for caller in graph.callers(dependency)]
    return [service for service in dict.fromkeys(dependencies + callers) if service != query.service]


async def _totals(reader: Reader, names: dict[str, str], own: Counted, selector: Matchers) -> Neighbours:
    # A dependency may live in another namespace and follow another convention, but it shares the
    # service's clusters and environments.
    shared = PLACE_LABELS["clusters"] + PLACE_LABELS["environments"]
    selector = tuple(matcher for matcher in selector if matcher.label in shared)
    conventions = list(dict.fromkeys([own.convention, *CONVENTIONS]))
    catalogue = await survey(reader.api, conventions, list(names.values()), selector)
    found, unclear = {}, []
    for service, name in names.items():
        try:
            if counted := catalogue.find(name, selector, near=own.place):
                found[service] = counted
        except SourceError:
            unclear.append(service)
    tallies = await reader.totals(found, selector) if found else []
    measured = {each.traffic.service: each for each in tallies if each.traffic.series or each.unreadable}
    absent = [service for service in names if service not in measured and service not in unclear]
    notes = (
        *_listing("no metrics for", absent),
        *_listing("left out for having no status label or several places:", unclear),
    )
    return Neighbours(tuple(measured.values()), notes)


def _listing(words: str, services: list[str]) -> list[str]:
    more = f" and {len(services) - 5} more" if len(services) > 5 else ""
    return [f"{words} {', '.join(services[:5])}{more}"] if services else []
