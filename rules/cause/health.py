"""Evidence for the defence: services that are seen to go on answering as before."""

from collections import defaultdict

from rules.cause.clue import clearness
from rules.cause.rises import Sides, error_rise, latency_rise
from rules.cause.scene import Scene
from rules.measure.counts import total
from rules.traces.summary import CallPoint, fails_more

MIN_CALLS = 10
HIGH_ERROR_RATE = 0.05
TRAFFIC_LEFT = 0.25


def answering_well(scene: Scene) -> set[str]:
    """By its metrics, or without any, by its traced calls."""
    served = defaultdict(list)
    for call in scene.traces.calls:
        served[call.callee].append(call)
    traced = {name for name, calls in served.items() if answered(*scene.traces.around(scene.onset, calls))}
    measured = {name for name, sides in scene.traffic.items() if looks_well(sides)}
    return measured | (traced - scene.traffic.keys())


def answered(before: CallPoint, since: CallPoint) -> bool:
    few_errors = since.errors < HIGH_ERROR_RATE * since.calls and not fails_more(before, since)
    return since.calls >= MIN_CALLS and few_errors


def looks_well(sides: Sides) -> bool:
    if not sides.before or not sides.since:
        return False
    requests, errors = total(sides.since)
    usual = total(sides.before).requests / len(sides.before) * len(sides.since)
    risen = any(rise and clearness(rise.deviations) for rise in (error_rise(sides), latency_rise(sides)))
    return not risen and requests > TRAFFIC_LEFT * usual and errors < HIGH_ERROR_RATE * requests
