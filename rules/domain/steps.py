"""The record of one step of a run."""

from rules.domain.base import Frozen


class Step(Frozen):
    run_id: str
    seconds: float
    """Since the run began."""
    event: str
    state: str
    """The state that it led to."""
    detail: str = ""
    model: str | None = None
    prompt_revision: str | None = None
