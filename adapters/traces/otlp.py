"""OTLP JSON, as files, Tempo and Jaeger's v3 API spell it."""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from sys import intern
from typing import Any

from adapters.source import Query, SourceError
from rules.domain.results import Available
from rules.traces.summary import Span, Traces, summarize

MAX_SPANS = 500_000
MAX_DOCUMENT = 64 * 2**20
"""Characters in one line, or in a document that is spread over many."""
_MARGIN = 300
"""Seconds around the window in which spans are kept, so that a trace on its edge stays whole."""
_LAST_TIME = 2**64

_ERROR = (2, "2", "STATUS_CODE_ERROR")
_CLIENT = (3, "3", "SPAN_KIND_CLIENT", 4, "4", "SPAN_KIND_PRODUCER")
_PEER_KEYS = (
    "peer.service",
    "service.peer.name",
    "server.address",
    "net.peer.name",
    "http.host",
    "db.system.name",
    "db.system",
    "messaging.system",
)


def spans_in(document: object) -> Iterator[Span]:
    """Raises `ValueError` on a document that is not OTLP traces."""
    try:
        for batch in _batches(document):
            resource = _attributes(batch.get("resource") or {})
            service = intern(resource.get("service.name") or "unknown_service")
            for scope in batch.get("scopeSpans") or batch.get("instrumentationLibrarySpans") or ():
                for span in scope.get("spans") or ():
                    yield _span(span, service)
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise ValueError("not OTLP traces") from error


def peer_in(attributes: Mapping[str, object]) -> str:
    """Whom a client span with these attributes called."""
    return next((str(attributes[key]) for key in _PEER_KEYS if attributes.get(key)), "")


def read_otlp(lines: Iterable[str], name: str, query: Query) -> Available[Traces]:
    """JSON lines, or one pretty-printed document. `name` is what messages call them."""
    reader, window = _OtlpLines(lines), query.window
    near = (span for span in reader if window.since - _MARGIN <= span.start <= window.end + _MARGIN)
    traces = summarize(islice(near, MAX_SPANS), window)
    if reader.unreadable and not reader.readable:
        raise SourceError(f"{name} is not OTLP JSON; export traces with the collector's file exporter", name)
    gap = ""
    if next(near, None):
        gap = f"only the first {MAX_SPANS:,} spans of {name} were read; export a sample"
    elif reader.unreadable:
        gap = f"{reader.unreadable:,} of the lines of {name} are not OTLP JSON; export it again"
    return Available(traces, gap=gap, query=name)


class _OtlpLines:
    """The spans in lines of text, and how many lines could be read."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = lines
        self.readable = 0
        self.unreadable = 0

    def __iter__(self) -> Iterator[Span]:
        for text in _documents(self._lines):
            try:
                spans = list(spans_in(json.loads(text)))
            except (ValueError, RecursionError):
                self.unreadable += 1
            else:
                self.readable += 1
                yield from spans


def _documents(lines: Iterable[str]) -> Iterator[str]:
    filled = (line for line in lines if line and not line.isspace())
    first = next(filled, "")
    if first.strip() != "{":
        yield from chain([first] if first else [], filled)
        return
    parts, size = [first], 0
    for line in filled:
        parts.append(line)
        size += len(line)
        if size > MAX_DOCUMENT:
            raise SourceError(f"a trace document is over {MAX_DOCUMENT >> 20} MiB; write one batch a line")
        if line.rstrip() == "}":
            yield "".join(parts)
            parts, size = [], 0
    if parts:
        yield "".join(parts)


def _batches(document: Any) -> Any:
    inner = document.get("result", document.get("trace", document))
    if inner == {}:
        # Protobuf's JSON leaves out an empty list.
        return ()
    return inner["batches" if "batches" in inner else "resourceSpans"] or ()


def _span(span: Any, service: str) -> Span:
    status = span.get("status") or {}
    error = status.get("code") in _ERROR
    start = _seconds(span["startTimeUnixNano"])
    return Span(
        # Every span is held until its trace is whole, so they share the strings that repeat.
        intern(_identifier(span["traceId"]).zfill(32)),
        _identifier(span["spanId"]),
        _identifier(span.get("parentSpanId") or ""),
        service,
        intern(_text(span.get("name", ""))),
        start,
        _seconds(span.get("endTimeUnixNano", 0)) or start,
        error,
        (_text(status.get("message", "")) or _exception(span)) if error else "",
        peer_in(_attributes(span)) if span.get("kind") in _CLIENT else "",
    )


def _seconds(nanoseconds: Any) -> float:
    if not 0 <= (number := int(nanoseconds)) < _LAST_TIME:
        raise ValueError("not a time")
    return number / 1e9


def _identifier(text: str) -> str:
    # Hex is valid base64 too, but never ends in padding.
    digits = base64.b64decode(text).hex() if text.endswith("=") else text.lower()
    if len(digits) > 32:
        raise ValueError("not an id")
    return digits if digits.strip("0") else ""


def _text(value: Any) -> str:
    """JSON can spell half a surrogate pair, which no encoder would write out again."""
    text: str = value if value.isascii() else value.encode(errors="replace").decode()
    return text


def _attributes(holder: Any) -> dict[str, str]:
    pairs = ((pair["key"], pair.get("value") or {}) for pair in holder.get("attributes") or ())
    return {key: _text(value["stringValue"]) for key, value in pairs if "stringValue" in value}


def _exception(span: Any) -> str:
    for event in span.get("events") or ():
        if event.get("name") == "exception":
            said = _attributes(event)
            return ": ".join(filter(None, (said.get("exception.type"), said.get("exception.message"))))
    return ""
