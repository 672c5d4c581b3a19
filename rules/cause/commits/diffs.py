"""What the commits of a release changed, as a repository's reader hands it over."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from rules.domain.commits import Commit

_HUNK_HEADER = re.compile(r"@@ -\S+ \+(\d+)\S* @@ ?(.*)")
_COMMENT = re.compile(r"\s*(?:$|#(?:[ #]|$)|//|/\*|\*(?:[ /]|$)|-- )")
_LAYOUT = re.compile(r""" (?:#|//) .*|[\s"'`,;()\\]""")
_ANNOTATION = re.compile(r"""(?:(?<=\w):| ->) [\w."]+(?:\[.*?\]+"?(?=[,):]| =|$))?(?: \| \w+)*""")
_MAX_LINE_CHARS = 500


def normalized(line: str) -> str:
    """The line without its comment, and without what a formatter may change."""
    return _LAYOUT.sub("", line[:_MAX_LINE_CHARS])


class DiffLine(NamedTuple):
    sign: str
    """`+`, `-`, or a space for a line whose code is unchanged."""
    text: str


class Hunk(NamedTuple):
    start: int
    """Its first line in the file after the commit."""
    heading: str
    """The definition above it, as git guesses it."""
    lines: tuple[DiffLine, ...]


@dataclass(frozen=True)
class FileDiff:
    path: str
    patch: str
    """In the unified format. Empty for a file that was only renamed, or not read."""
    renamed_from: str = ""

    @cached_property
    def hunks(self) -> tuple[Hunk, ...]:
        """Those that change code. Comments, formatting and new type annotations count as unchanged."""
        hunks = (_hunk(text) for text in re.split(r"(?m)^(?=@@ )", self.patch))
        return tuple(hunk for hunk in hunks if hunk and any(line.sign != " " for line in hunk.lines))

    def changed(self, sign: str) -> list[str]:
        return [line.text for hunk in self.hunks for line in hunk.lines if line.sign == sign]

    def location(self, word: str = "") -> str:
        """`path:line` of the first changed line with this word, or else of the first change."""
        changes = []
        for hunk in self.hunks:
            number = max(hunk.start, 1)
            for line in hunk.lines:
                if line.sign != " ":
                    changes.append((word not in line.text, number))
                number += line.sign != "-"
        return f"{self.path}:{min(changes)[1]}"


class CommitDiff(NamedTuple):
    commit: Commit
    files: tuple[FileDiff, ...]


class ReleaseDiff(NamedTuple):
    """Its text is unredacted, and is never stored."""

    commits: tuple[CommitDiff, ...]
    """Newest first, without merges."""
    commit_count: int
    paths: tuple[str, ...]
    """The service's files at the deployed version, from the repository's root."""
    link: str = ""
    gap: str = ""
    is_complete: bool = True
    """False if some of its commits are missing."""


def _hunk(text: str) -> Hunk | None:
    first, *rest = text.split("\n")
    if not (header := _HUNK_HEADER.match(first)):
        return None
    lines = [DiffLine(line[0], line[1:_MAX_LINE_CHARS]) for line in rest if line[:1] in ("+", "-", " ")]
    blocks = groupby(lines, key=lambda line: line.sign == " ")
    return Hunk(int(header[1]), header[2], tuple(line for _, block in blocks for line in _code(list(block))))


def _code(block: list[DiffLine]) -> Iterator[DiffLine]:
    """The lines of a block, with changes to comments and formatting undone."""
    code = [line for line in block if not _COMMENT.match(line.text)]
    old, new = ("".join(normalized(line.text) for line in code if line.sign == sign) for sign in "-+")
    untyped = "".join(normalized(_ANNOTATION.sub("", line.text)) for line in code if line.sign == "+")
    for line in block:
        if old not in (new, untyped) and not _COMMENT.match(line.text):
            yield line
        elif line.sign != "-":
            yield DiffLine(" ", line.text)
