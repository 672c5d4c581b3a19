import asyncio
from datetime import UTC, datetime

from adapters.source import Query
from rules.domain.window import Window
from rules.text.redaction import Redactor

START = datetime(2026, 3, 1, 10, 0, tzinfo=UTC).timestamp()


def query(service="checkout", start=START, minutes=15, resolution=60, calls=()):
    """A query with the default three hours of history before `start`."""
    window = Window(since=start - 3 * 3600, start=start, end=start + minutes * 60, resolution=resolution)
    return Query(service, window, Redactor(), UTC, tuple(calls))


def read(source, asked=None):
    return asyncio.run(source.read(asked or query()))
