"""From spans to the calls between services that they show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Span(NamedTuple):
    trace_id: str
    span_id: str
    parent_id: str
    """Empty for a root."""
    service: str
    name: str
    start: float
    end: float
    error: bool = False
    message: str = ""
    peer: str = ""
    """For a client span, whom it called. It names the callee when that has no span of its own."""


class Step(NamedTuple):
    """One call that a service answered. Durations are seconds."""

    caller: str
    within: str
    callee: str
    span: Span
    error: bool
    own_error: bool
    message: str
    total: float
    own: float
    transit: float


def steps_of(spans: Iterable[Span]) -> Iterator[Step]:
    traces: defaultdict[str, dict[str, Span]] = defaultdict(dict)
    for span in spans:
        traces[span.trace_id][span.span_id] = span
    for trace in traces.values():
        yield from _Tree(trace).steps()


class _Tree:
    """One trace, walked down from its roots, so that spans whose parents form a loop are never reached."""

    def __init__(self, spans: dict[str, Span]) -> None:
        self._roots = [span for span in spans.values() if span.parent_id not in spans]
        self._children: defaultdict[str, list[Span]] = defaultdict(list)
        for span in spans.values():
            self._children[span.parent_id].append(span)

    def steps(self) -> Iterator[Step]:
        entries: list[tuple[Span, Span | None, str]] = [(root, None, "") for root in self._roots]
        for entry, client, within in entries:
            answered, unanswered = self._calls_from(entry)
            entries += [(callee, parent, entry.name) for parent, callee in answered]
            waits = [parent if self._is_client(parent, entry) else callee for parent, callee in answered]
            explained = any(span.error for span in (*waits, *unanswered, *(callee for _, callee in answered)))
            own = _duration(entry) - _covered(entry, waits + unanswered)
            yield self._step(entry, client, within, own, explained)
            for span in unanswered:
                took, failed = _duration(span), span.error
                yield Step(
                    span.service, entry.name, span.peer, span, failed, failed, span.message, took, took, 0
                )

    def _calls_from(self, entry: Span) -> tuple[list[tuple[Span, Span]], list[Span]]:
        """Spans of other services with their parents, and client spans that no span answers."""
        inside, answered, unanswered = [entry], [], []
        for span in inside:
            children = self._children.get(span.span_id, [])
            if span.peer and span.peer != span.service and not children:
                unanswered.append(span)
            for child in children:
                if child.service == span.service:
                    inside.append(child)
                else:
                    answered.append((span, child))
        return answered, unanswered

    def _is_client(self, span: Span, entry: Span | None = None) -> bool:
        """Whether a span does nothing but wait for its one child."""
        return span is not entry and len(self._children[span.span_id]) == 1

    def _step(self, entry: Span, parent: Span | None, within: str, own: float, explained: bool) -> Step:
        client = parent if parent and self._is_client(parent) and parent.name != within else entry
        error = entry.error or client.error
        total = max(_duration(entry), _duration(client))
        return Step(
            caller=parent.service if parent else "",
            within=within,
            callee=entry.service,
            span=entry,
            error=error,
            own_error=error and not explained,
            message=entry.message or client.message,
            total=total,
            own=own,
            transit=total - _duration(entry),
        )


def _duration(span: Span) -> float:
    return max(0.0, span.end - span.start)


def _covered(span: Span, others: list[Span]) -> float:
    """How much of `span` the others cover. Parallel calls count once."""
    covered, reached = 0.0, span.start
    for start, end in sorted((other.start, min(other.end, span.end)) for other in others):
        covered += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return covered
