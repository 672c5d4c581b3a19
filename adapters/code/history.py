"""Describes the commits of a range: their subjects, pull requests and links."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rules.domain.commits import Commit

_SQUASHED = re.compile(r"\(#(\d{1,9})\)$")
_MERGED = re.compile(r"^Merge pull request #(\d{1,9})|^See merge request \S*!(\d{1,9})$", re.MULTILINE)


class LogEntry(NamedTuple):
    sha: str
    parents: Sequence[str]
    author: str
    message: str


def commits_of(log: Sequence[LogEntry], web: str) -> list[Commit]:
    """The commits that are not merges. `log` is newest first, and `web` is the repository's page."""
    merged_in = _pull_requests(log)
    commits = []
    for sha, parents, author, message in log:
        subject = message.strip().partition("\n")[0].strip()
        number = int(squashed[1]) if (squashed := _SQUASHED.search(subject)) else merged_in.get(sha)
        if len(parents) < 2:
            link = web and f"{web}/commit/{sha}"
            commits.append(Commit(sha=sha, subject=subject, author=author, pull_request=number, link=link))
    return commits


def web_address(remote: str) -> str:
    """The page of the repository at a remote's URL, without any login. Empty for a local path."""
    found = re.fullmatch(
        r"(?:https?://(?:[^/]*@)?([\w.:-]+)/|(?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/]))([\w./-]+?)(?:\.git)?/?",
        remote.strip(),
    )
    return f"https://{found[1] or found[2]}/{found[3]}" if found else ""


def _pull_requests(log: Sequence[LogEntry]) -> dict[str, int]:
    """For each commit that a merge brought in, the number of the earliest such pull request."""
    parents = {entry.sha: entry.parents for entry in log}

    def ancestors(sha: str) -> set[str]:
        found: set[str] = set()
        waiting = [sha]
        while waiting:
            if (one := waiting.pop()) in parents and one not in found:
                found.add(one)
                waiting += parents[one]
        return found

    numbers: dict[str, int] = {}
    for entry in log:
        if len(entry.parents) == 2 and (merge := _MERGED.search(entry.message)):
            brought = ancestors(entry.parents[1]) - ancestors(entry.parents[0])
            numbers |= dict.fromkeys(brought, int(merge[1] or merge[2]))
    return numbers
