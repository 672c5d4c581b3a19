"""Request counts per interval, as every metrics source gives them."""

from dataclasses import dataclass
from typing import NamedTuple


class Point(NamedTuple):
    """Counts in the interval that starts at `time`. They may be fractional, and are never negative."""

    time: float
    requests: float
    errors: float
    latency_ms: float | None = None
    rejected: float = 0.0
    """Requests answered with a 4xx, where the source can tell."""


@dataclass(frozen=True)
class Series:
    points: tuple[Point, ...]
    """In time order. An interval that was not measured has no point; one without traffic has zeros."""
    endpoint: str = ""
    version: str = ""


@dataclass(frozen=True)
class Traffic:
    """One service's requests. Its series do not overlap, so their sum is the whole."""

    service: str
    step: float
    series: tuple[Series, ...]
    shows_rejected: bool = False
    """Whether the source would have counted a 4xx."""


Metrics = tuple[Traffic, ...]
"""The service that was asked about, and any others that the source knows."""
