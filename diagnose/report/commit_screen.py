"""Prints the ranking of `diagnose commits`."""

import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence

from diagnose.report.output import emit, printable
from rules.cause.commits.question import LoggedError
from rules.domain.commits import Commit, CommitReport
from rules.text.strings import count_of

_LABEL_WIDTH = 10


def show_commits(report: CommitReport, errors: Sequence[LoggedError]) -> None:
    width = max(shutil.get_terminal_size().columns, 40)
    for label, text in _rows(report, errors):
        first, later = label.ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH
        wrapper = textwrap.TextWrapper(width, first, later, break_long_words=False, break_on_hyphens=False)
        emit(wrapper.fill(printable(text)))


def _rows(report: CommitReport, errors: Sequence[LoggedError]) -> Iterator[tuple[str, str]]:
    for error in errors[:1]:
        yield "error", error.message
        yield from [("", f"at {frame}") for frame in error.frames if frame.own][:1]
    if not errors:
        yield "error", "none was found in the log"
    if not (release := report.release):
        return
    count = count_of(release.commit_count or 0, "commit")
    tied = "" if report.suspect_commits else ", and none is tied to an error"
    versions = re.sub(r"\b([0-9a-f]{7})[0-9a-f]{33,57}\b", r"\1", f"{release.previous}..{release.current}")
    yield "release", f"{versions} has {count}{tied}"
    for suspect in report.suspect_commits:
        yield "", ""
        yield suspect.confidence, _title(suspect)
        yield from (("", text) for text in (*suspect.reasons, suspect.link) if text)
    if not report.suspect_commits:
        yield from (("", _title(commit)) for commit in release.commits)
    if release.gap:
        yield "MISSING", release.gap


def _title(commit: Commit) -> str:
    number = f"#{commit.pull_request}" if commit.pull_request else ""
    details = [commit.author, "" if number in commit.subject else number]
    return " · ".join(filter(None, [f"{commit.sha[:7]}  {commit.subject}", *details]))
