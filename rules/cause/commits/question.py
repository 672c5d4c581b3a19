"""What is asked of a repository: the release, and the errors that its commits are ranked against."""

from collections.abc import Sequence
from typing import NamedTuple

from rules.domain.logs import LogGroup
from rules.domain.stacks import Frame
from rules.logs.classify.signatures import categorize
from rules.logs.classify.unusual import Unusual
from rules.logs.group.masking import template_of

MAX_ERRORS = 5
_OUTSIDE_CAUSES = ("database", "dependency", "timeout", "resource", "auth")


class LoggedError(NamedTuple):
    message: str
    frames: tuple[Frame, ...]
    is_new: bool
    may_be_outage: bool
    """Whether correct code fails like this too, when something that it calls is down."""
    share: float
    """How often it occurred, as a share of the commonest error."""


class CommitQuestion(NamedTuple):
    service: str
    previous: str
    current: str
    errors: Sequence[LoggedError]
    endpoints: Sequence[str] = ()
    """Those that got worse."""


def errors_of(unusual: Sequence[Unusual], old: Sequence[LogGroup] = ()) -> list[LoggedError]:
    """The most relevant errors, those with a stack trace first. `old` occurred before the release."""
    # A renamed function puts an old exception into a new group.
    known = {template_of(_message_of(group)) for group in old}
    chosen = sorted(unusual, key=lambda item: not item.group.exception)[:MAX_ERRORS]
    most = max((item.during for item in chosen), default=1)
    return [_error(item, known, item.during / max(most, 1)) for item in chosen]


def _error(item: Unusual, known: set[str], share: float) -> LoggedError:
    exception = item.group.exception
    message = _message_of(item.group)
    return LoggedError(
        message=message,
        frames=exception.frames if exception else (),
        is_new=template_of(message) not in known,
        may_be_outage=categorize(message) in _OUTSIDE_CAUSES,
        share=share,
    )


def _message_of(group: LogGroup) -> str:
    return str(group.exception) if group.exception else group.example
