"""Extra errors and extra waiting, followed down the call graph to where no callee accounts for them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from rules.cause.clue import Clue, clearness
from rules.cause.rises import Rise, error_rise, latency_rise
from rules.cause.scene import Scene
from rules.domain.citations import EvidenceItem
from rules.text.times import moment


class _Link(NamedTuple):
    blame: float
    victims: tuple[str, ...]


def metric_clues(scene: Scene) -> Iterator[Clue]:
    chain = [scene.service, *scene.graph.dependencies(scene.service)]
    for measure in (error_rise, latency_rise):
        measured = {service: measure(scene.traffic[service]) for service in chain if service in scene.traffic}
        rises = {service: rise for service, rise in measured.items() if rise}
        if scene.service in rises and rises[scene.service].deviations > 1:
            yield from _follow(scene, chain, rises)


def outage_clues(scene: Scene) -> Iterator[Clue]:
    """A dependency that hangs or is down has no errors to follow, but its other callers have."""
    for dependency, sign in scene.outages:
        traffic = scene.traffic.get(dependency)
        rise = error_rise(traffic) if traffic else None
        if not (rise and clearness(rise.deviations)):
            item = EvidenceItem(source="metrics", service=dependency, text=f"{dependency} {sign}")
            yield Clue(dependency, 0.75, f"it {sign}", (item,), (scene.service,))


def _follow(scene: Scene, chain: list[str], rises: dict[str, Rise]) -> Iterator[Clue]:
    whole = rises[scene.service]
    # Someone asked about this service, so its own rise needs less proof than a callee's.
    certainty = clearness(whole.deviations + 1)
    reached = {scene.service: _Link(1.0, ())}
    for caller in filter(reached.__contains__, chain):
        link, rise, callees = reached[caller], rises.get(caller), scene.graph.callees(caller)
        shares = {callee: _share(rises[callee], rise or whole) for callee in callees if callee in rises}
        for callee in callees:
            # A chain is as strong as its weakest link. It passes through a service without metrics.
            passed = min(link.blame, shares.get(callee, 1.0))
            if passed > reached.get(callee, _Link(0.0, ())).blame:
                reached[callee] = _Link(passed, (caller,) if rise else link.victims)
        kept = certainty * link.blame * (1 - max(shares.values(), default=0))
        if rise and caller != scene.service:
            yield Clue(caller, kept, rise.text, (_item(scene, caller, rise),), link.victims)
        elif rise and scene.measured:
            yield _own_clue(scene, rise, kept, len(shares) == len(callees) > 0 and not any(shares.values()))


def _own_clue(scene: Scene, rise: Rise, strength: float, callees_are_well: bool) -> Clue:
    """The service's own rise is only the symptom, unless all its callees were seen to have none."""
    weight, text = (0.5, f"{rise.text}, but its callees are well") if callees_are_well else (0.25, rise.text)
    return Clue(scene.service, weight * strength, text, (_item(scene, scene.service, rise),))


def _item(scene: Scene, service: str, rise: Rise) -> EvidenceItem:
    time = moment(scene.onset)
    return EvidenceItem(source="metrics", service=service, text=rise.text, time=time, values=rise.values)


def _share(callee: Rise, caller: Rise) -> float:
    """How well a callee accounts for its caller's rise. Leniently: retries and queues multiply it."""
    clear = clearness(callee.deviations)
    return clear and clear * math.sqrt(min(1.0, callee.excess / caller.excess))
