"""Request counts per interval, as every metrics source gives them."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field

LARGEST = 1e100
"""Beyond any real figure, and small enough that no product of two overflows."""

Amount = Annotated[float, Field(ge=0, le=LARGEST)]


class Point(NamedTuple):
    """Counts in the interval that starts at `time`. They may be fractional, and are never negative."""

    time: float
    requests: Amount
    errors: Amount
    latency_ms: Amount | None = None
    rejected: Amount = 0.0
    """Requests answered with a 4xx, where the source can tell."""


@dataclass(frozen=True)
class Series:
    """The requests to one endpoint of one version. Either may be unnamed."""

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
