"""A service's metrics, spans and log, set up the way that a team would."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from prometheus_client import CollectorRegistry, Counter, Histogram

_TRACER = trace.get_tracer("shop")
REGISTRY = CollectorRegistry()
_LABELS = ("handler", "method", "code", "version")
REQUESTS = Counter("http_requests_total", "Requests answered.", _LABELS, registry=REGISTRY)
DURATION = Histogram(
    "http_request_duration_seconds",
    "Time taken to answer.",
    _LABELS,
    registry=REGISTRY,
    buckets=(0.1, 0.25, 0.5, 1, 2.5),
)


class _PortableFormatter(logging.Formatter):
    """Recordings are published, so stack traces name files from their import root."""

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for root in sorted(sys.path, key=len, reverse=True):
            text = text.replace(f'File "{root}/', 'File "')
        return text.replace('File "evals/lab/', 'File "').replace("evals.lab.", "")


def set_up(service: str, version: str) -> None:
    output = logging.FileHandler(f"evidence/logs/{service}.{version}.log")
    output.setFormatter(_PortableFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.INFO, handlers=[output])

    spans = FileSpanExporter("evidence/traces.jsonl")
    provider = TracerProvider(resource=Resource({"service.name": service, "service.version": version}))
    provider.add_span_processor(BatchSpanProcessor(spans, schedule_delay_millis=1000))
    trace.set_tracer_provider(provider)


@contextmanager
def span(
    name: str, kind: trace.SpanKind, attributes: dict[str, str], parent: Context | None = None
) -> Iterator[trace.Span]:
    """An exception sets the span's status. Its stack trace, which holds whole paths, is left to the log."""
    with _TRACER.start_as_current_span(name, parent, kind, attributes, record_exception=False) as started:
        yield started
