"""Calls that a service stopped or began to make while it serves the same requests."""

from collections import defaultdict
from collections.abc import Iterator

from rules.cause.context import RankingContext
from rules.cause.indication import Indication, saturating
from rules.cause.signals.trace_items import cite_call

MIN_REQUESTS = 8
"""On each side of the onset. With fewer, a call may be missing by chance."""
ROUTINE = 0.8
"""Calls per request. A rarer call comes and goes with what the requests ask for."""


def changed_call_indications(context: RankingContext) -> Iterator[Indication]:
    traces = context.traces
    served, made = defaultdict(list), defaultdict(list)
    for call in traces.calls:
        served[call.callee, call.operation].append(call)
        made[call.caller, call.within, call.callee].append(call)
    requests = {key: traces.around(context.onset, calls) for key, calls in served.items()}
    for (caller, within, callee), calls in made.items():
        if (caller, within) not in requests:
            continue
        asked_before, asked = (side.calls for side in requests[caller, within])
        before, since = (side.calls for side in traces.around(context.onset, calls))
        if min(asked_before, asked) < MIN_REQUESTS:
            continue
        if not since and before >= ROUTINE * asked_before:
            text = f"stopped calling {callee}"
        elif not before and since >= ROUTINE * asked:
            text = f"began calling {callee}"
        else:
            continue
        counts = f"{since:,} calls in {asked:,} requests; before, {before:,} in {asked_before:,}"
        item = cite_call(calls[0], counts, calls[0].slowest_trace, calls=since, calls_before=before)
        yield Indication(
            "changed_calls", caller, saturating(min(asked_before, asked), MIN_REQUESTS), text, (item,)
        )
