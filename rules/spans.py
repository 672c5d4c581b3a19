"""Traces as evidence: spans summed per call and interval."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from rules.calls import Call
from rules.span_tree import Span, Step, steps_of
from rules.window import Window

__all__ = ["CallPoint", "Span", "TracedCall", "Traces", "began_to_fail", "call_graph", "summarize"]

MAX_OPERATIONS = 200
"""Per service. Further names, which are mostly ids in disguise, are summed as `OTHER`."""
OTHER = "(other)"
MAX_TEXT = 500
MIN_ERRORS = 5


class CallPoint(NamedTuple):
    """Sums over the calls that began in the interval that starts at `time`."""

    time: float
    calls: int
    errors: int
    own_errors: int
    """Errors that no failed call to another service explains."""
    total_ms: float
    own_ms: float
    """Time in the callee, less its waiting for other services."""
    transit_ms: float
    """Time that the caller waited beyond the callee's span: the network, a queue, a proxy."""


@dataclass(frozen=True)
class TracedCall:
    caller: str
    """Empty for a request from outside."""
    callee: str
    operation: str
    points: tuple[CallPoint, ...]
    within: str = ""
    """The operation that the caller was serving."""
    message: str = ""
    """What the latest failed call said."""
    failed_trace: str = ""
    slowest_trace: str = ""


@dataclass(frozen=True)
class Traces:
    calls: tuple[TracedCall, ...]


def summarize(spans: Iterable[Span], window: Window) -> Traces:
    """Spans may come in any order and more than once. Those outside the window are left out."""
    names = _Operations()
    sums: defaultdict[tuple[str, str, str, str], _Sum] = defaultdict(_Sum)
    for step in steps_of(spans):
        if window.since <= step.span.start <= window.end:
            within = names.of(step.caller, step.within)
            key = (step.caller, step.callee, names.of(step.callee, step.span.name), within)
            sums[key].add(step, window.interval_of(step.span.start))
    return Traces(tuple(sums[key].traced_call(*key) for key in sorted(sums)))


def call_graph(traces: Traces) -> tuple[Call, ...]:
    return tuple(sorted({Call(call.caller, call.callee) for call in traces.calls if call.caller}))


def began_to_fail(traces: Traces, onset: float) -> tuple[Call, ...]:
    """The edges whose calls clearly fail more since the onset. One not seen before it has not "begun"."""
    edges: defaultdict[Call, list[CallPoint]] = defaultdict(list)
    for call in traces.calls:
        if call.caller:
            edges[Call(call.caller, call.callee)] += call.points
    return tuple(edge for edge in sorted(edges) if fails_more(*split(edges[edge], onset)))


def split(points: Iterable[CallPoint], onset: float) -> tuple[CallPoint, CallPoint]:
    """The sums before the onset, and since."""
    sides: tuple[list[CallPoint], list[CallPoint]] = ([], [])
    for point in points:
        sides[point.time >= onset].append(point)
    return _total(sides[0], onset), _total(sides[1], onset)


def fails_more(before: CallPoint, since: CallPoint) -> bool:
    """Twice the earlier share of failures, and three standard errors above it."""
    if since.errors < MIN_ERRORS or not before.calls:
        return False
    was, now = before.errors / before.calls, since.errors / since.calls
    pooled = (before.errors + since.errors) / (before.calls + since.calls)
    variance = pooled * (1 - pooled) * (1 / before.calls + 1 / since.calls)
    return now > 2 * was and (now - was) ** 2 > 9 * variance


def _total(points: list[CallPoint], time: float) -> CallPoint:
    return CallPoint._make([time, *(sum(point[i] for point in points) for i in range(1, 7))])


class _Operations:
    def __init__(self) -> None:
        self._known: defaultdict[str, set[str]] = defaultdict(set)

    def of(self, service: str, name: str) -> str:
        known, route = self._known[service], _route(name) if len(name) <= MAX_TEXT else OTHER
        if len(known) < MAX_OPERATIONS:
            known.add(route)
        return route if route in known else OTHER


@lru_cache(maxsize=4096)
def _route(name: str) -> str:
    """Whole path segments are masked, so that no secret is cut into pieces that redaction would miss."""
    first, *segments = name.split("/")
    return "/".join([first, *("*" if re.search(r"^\d|\d\d", part) else part for part in segments)])


@dataclass
class _Sum:
    points: dict[float, list[float]] = field(default_factory=dict)
    failed: Step | None = None
    slowest: Step | None = None

    def add(self, step: Step, interval: float) -> None:
        values = (1, step.error, step.own_error, step.total, step.own, step.transit)
        sums = self.points.setdefault(interval, [0.0] * len(values))
        for index, value in enumerate(values):
            sums[index] += value
        if step.error and (not self.failed or step.span.start > self.failed.span.start):
            self.failed = step
        if not self.slowest or step.total > self.slowest.total:
            self.slowest = step

    def traced_call(self, caller: str, callee: str, operation: str, within: str) -> TracedCall:
        points = tuple(
            CallPoint._make([time, *map(int, sums[:3]), *(round(seconds * 1000, 3) for seconds in sums[3:])])
            for time, sums in sorted(self.points.items())
        )
        # Whole lines only: a secret that was cut in two would no longer be recognized and redacted.
        message = self.failed.message.partition("\n")[0] if self.failed else ""
        return TracedCall(
            caller,
            callee,
            operation,
            points,
            within,
            message=message if len(message) <= MAX_TEXT else "",
            failed_trace=self.failed.span.trace_id if self.failed else "",
            slowest_trace=self.slowest.span.trace_id if self.slowest else "",
        )
