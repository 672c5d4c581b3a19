"""The evidence items that an assessment's claims cite."""

from datetime import datetime

from pydantic import Field

from rules.domain.base import Frozen
from rules.domain.results import Role
from rules.domain.stacks import RootException


class EvidenceItem(Frozen):
    """One redacted observation, with enough to check it by hand."""

    source: Role
    service: str
    text: str
    time: datetime | None = None
    place: str = ""
    """Where to find it again: a file and line, a trace id."""
    values: dict[str, float | str | None] = Field(default_factory=dict)
    exception: RootException | None = None
