"""Suspects, best first: the signals' clues are added up, and blame passes from callers to callees."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from rules.cause.changed_calls import changed_call_clues
from rules.cause.changes import crash_clues, deployment_clues, flag_clues
from rules.cause.clue import Clue, short
from rules.cause.complaints import complaint_clues
from rules.cause.failing_calls import failing_call_clues
from rules.cause.health import looks_well
from rules.cause.lost_lines import lost_line_clues
from rules.cause.metrics import metric_clues, outage_clues
from rules.cause.scene import Scene
from rules.cause.silence import silence_clues
from rules.cause.slow_calls import slow_call_clues
from rules.cause.startup import startup_clues
from rules.cause.suspect import Reason, Suspect
from rules.domain.citations import EvidenceItem
from rules.domain.evidence import Evidence
from rules.domain.thresholds import Thresholds
from rules.logs.classify.unusual import Unusual
from rules.policy.neighbours import Suspicion
from rules.traces.call_graph import Call, CallGraph

MAX_SUSPECTS = 5
MAX_REASONS = 4
WIDTH = 70
FAINTEST = 0.1

Signal = Callable[[Scene], Iterable[Clue]]

DIRECT: tuple[Signal, ...] = (failing_call_clues, slow_call_clues)
"""These have already set apart what a service's callees did."""
CIRCUMSTANTIAL: tuple[Signal, ...] = (
    metric_clues,
    outage_clues,
    complaint_clues,
    startup_clues,
    silence_clues,
    lost_line_clues,
    changed_call_clues,
    crash_clues,
)
"""These count for less against a service whose callee is itself suspect."""
CHANGES: tuple[Signal, ...] = (deployment_clues, flag_clues)
"""Circumstantial too, and no clue at all unless something went wrong that the service has a part in."""


class Ranking(NamedTuple):
    suspects: tuple[Suspect, ...]
    items: dict[str, EvidenceItem]
    """Everything cited, except log groups and deployments, which have ids of their own."""


def rank_suspects(
    evidence: Evidence,
    onset: float | None,
    unusual: Sequence[Unusual],
    thresholds: Thresholds,
    outages: Sequence[Suspicion] = (),
) -> Ranking:
    """`onset` is that of the service's errors or latency, if metrics show one."""
    scene = Scene(evidence, onset, unusual, thresholds, outages)
    if onset is None and scene.service in scene.traffic and looks_well(scene.traffic[scene.service]):
        return Ranking((), {})
    direct, circumstantial = _clues(DIRECT, scene), _clues(CIRCUMSTANTIAL, scene)
    troubled = {clue.service for clue in direct + circumstantial if clue.strength >= FAINTEST}
    if troubled or scene.measured:
        involved = {scene.service, *scene.graph.dependencies(scene.service), *troubled}
        changes = [clue for clue in _clues(CHANGES, scene) if clue.service in involved]
        doubted = _on_hearsay(direct + circumstantial, changes, scene)
        direct, circumstantial = _halved(direct, doubted), _halved(circumstantial, doubted) + changes
    clues = direct + _excused(circumstantial, direct + circumstantial)
    return _ranking(_by_relevance(clues, scene))


def _clues(signals: Iterable[Signal], scene: Scene) -> list[Clue]:
    """Only a signal's strongest clue counts, per service and witness: the rest mostly repeat it."""
    best = {
        (signal, clue.service, clue.victims): clue
        for signal in signals
        for clue in sorted(signal(scene), key=lambda clue: (clue.strength, clue.text))
    }
    return list(best.values())


def _together(clues: Iterable[Clue]) -> float:
    return 1 - math.prod(1 - clue.strength for clue in clues)


def _on_hearsay(clues: list[Clue], changes: list[Clue], scene: Scene) -> set[str]:
    """Callees without telemetry whose only accuser has just changed, and so may be misusing them."""
    witnesses: defaultdict[str, set[str]] = defaultdict(set)
    for clue in clues:
        witnesses[clue.service].update(clue.victims)
    changed = {clue.service for clue in changes}
    alone = {name for name, callers in witnesses.items() if len(callers) == 1 and callers <= changed}
    return alone - scene.speaking


def _halved(clues: list[Clue], services: set[str]) -> list[Clue]:
    return [clue._replace(strength=clue.strength / 2) if clue.service in services else clue for clue in clues]


def _excused(clues: list[Clue], every: list[Clue]) -> list[Clue]:
    """Squared, so that a faint suspicion of a callee excuses next to nothing."""
    excuses: defaultdict[str, float] = defaultdict(float)
    for clue in every:
        for victim in clue.victims:
            excuses[victim] = max(excuses[victim], clue.strength)
    return [clue._replace(strength=clue.strength * (1 - excuses[clue.service] ** 2)) for clue in clues]


def _by_relevance(clues: list[Clue], scene: Scene) -> list[Clue]:
    """Trouble that the call graph puts elsewhere hardly counts; where the graph is silent, it counts less."""
    blamed = [Call(victim, clue.service) for clue in clues for victim in clue.victims]
    near = {scene.service, *CallGraph([*scene.calls, *blamed]).dependencies(scene.service)}

    def relevance(name: str) -> float:
        return 1.0 if name in near else 0.1 if {name, scene.service} <= scene.mapped else 0.6

    return [clue._replace(strength=clue.strength * relevance(clue.service)) for clue in clues]


def _ranking(clues: list[Clue]) -> Ranking:
    against = defaultdict(list)
    for clue in sorted(clues, key=lambda clue: (-clue.strength, clue.service, clue.text)):
        if clue.strength >= FAINTEST:
            against[clue.service].append(clue)
    items: dict[str, EvidenceItem] = {}
    numbers: Counter[str] = Counter()

    def cite(cited: str | EvidenceItem) -> str:
        if isinstance(cited, str):
            return cited
        prefix = "trace" if cited.source == "traces" else "service"
        numbers[prefix] += 1
        items[name := f"{prefix}-{numbers[prefix]}"] = cited
        return name

    def reason(clue: Clue) -> Reason:
        return Reason(text=short(clue.text, WIDTH), evidence_ids=tuple(map(cite, clue.cites)))

    ranked = sorted(against, key=lambda service: -_together(against[service]))[:MAX_SUSPECTS]
    suspects = [
        Suspect(service=name, reasons=tuple(map(reason, against[name][:MAX_REASONS]))) for name in ranked
    ]
    return Ranking(tuple(suspects), items)
