"""Runbooks as evidence."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunbookSection:
    place: str
    """Such as `runbooks/checkout.md#rollback`."""
    title: str
    text: str


Runbooks = tuple[RunbookSection, ...]
