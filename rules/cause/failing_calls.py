"""Traced calls that fail in a service although none of its own calls did."""

from collections.abc import Iterator

from rules.cause.clue import Clue, saturating, short
from rules.cause.health import answered
from rules.cause.scene import Scene
from rules.cause.trace_items import cite_call
from rules.domain.citations import EvidenceItem
from rules.traces.summary import MIN_ERRORS, CallPoint, TracedCall, fails_more


def failing_call_clues(scene: Scene) -> Iterator[Clue]:
    edges = scene.traces.by_edge()
    sides = {edge: scene.traces.around(scene.onset, calls) for edge, calls in edges.items()}
    serving = {edge.callee for edge in edges if answered(*sides[edge])}
    for edge, calls in edges.items():
        before, since = (side._replace(errors=side.own_errors) for side in sides[edge])
        if not (fails_more(before, since) if before.calls else since.errors >= MIN_ERRORS):
            continue
        strength = (0.9 if before.calls else 0.6) * saturating(since.errors, 2)
        # If it serves another caller well, the fault may as well lie in what this one sends.
        strength /= 2 if edge.callee in serving else 1
        origin = f" from {short(edge.caller, 24)}" if edge.caller else ""
        text = f"{since.errors:,} of {since.calls:,} traced calls{origin} fail here"
        item = _item(scene, calls, before, since)
        yield Clue(edge.callee, strength, text, (item,), (edge.caller,) if edge.caller else ())


def _item(scene: Scene, calls: list[TracedCall], before: CallPoint, since: CallPoint) -> EvidenceItem:
    worst = max(calls, key=lambda call: scene.traces.around(scene.onset, [call])[1].own_errors)
    return cite_call(
        worst,
        worst.message or "failed",
        worst.failed_trace,
        errors=since.errors,
        calls=since.calls,
        errors_before=before.errors,
        calls_before=before.calls,
    )
