"""Traces as evidence: spans summed per call and interval."""

from dataclasses import dataclass
from typing import NamedTuple


class CallPoint(NamedTuple):
    time: float
    calls: int
    errors: int
    total_ms: float
    own_ms: float


@dataclass(frozen=True)
class TracedCall:
    caller: str
    callee: str
    operation: str
    points: tuple[CallPoint, ...]


@dataclass(frozen=True)
class Traces:
    calls: tuple[TracedCall, ...]
