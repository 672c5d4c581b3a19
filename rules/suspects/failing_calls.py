"""Traced calls that fail in a service although none of its own calls did."""

from collections.abc import Iterator

from rules.spans import MIN_ERRORS, fails_more
from rules.suspects.clue import Clue, saturating, short
from rules.suspects.scene import Scene
from rules.suspects.trace_items import cite_call


def failing_call_clues(scene: Scene) -> Iterator[Clue]:
    traces = scene.traces
    for (caller, callee), calls in traces.by_edge().items():
        before, since = (side._replace(errors=side.own_errors) for side in traces.around(scene.onset, calls))
        if not (fails_more(before, since) if before.calls else since.errors >= MIN_ERRORS):
            continue
        worst = max(calls, key=lambda call: traces.around(scene.onset, [call])[1].own_errors)
        origin = f" from {short(caller, 24)}" if caller else ""
        was = f"was {before.errors:,} of {before.calls:,}" if before.calls else "no baseline"
        item = cite_call(
            worst,
            worst.message or "failed",
            worst.failed_trace,
            errors=since.errors,
            calls=since.calls,
            errors_before=before.errors,
            calls_before=before.calls,
        )
        strength = (0.9 if before.calls else 0.6) * saturating(since.errors, 2)
        text = f"{since.errors:,} of {since.calls:,} calls{origin} fail here ({was})"
        yield Clue(callee, strength, text, (item,), (caller,) if caller else ())
