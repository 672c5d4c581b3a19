"""A file at the deployed version: where its functions are, and where a commit's changes ended up in it.

Lines are matched by their text, not by `git blame`, so this needs no clone and sees deleted lines too.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from rules.cause.commits.diffs import FileDiff, Hunk, normalized
from rules.cause.commits.names import defined_name, names_in_code, short_name
from rules.cause.commits.paths import is_compiled
from rules.domain.stacks import Frame

_NEIGHBOURS = 3
_MAX_REPEATS = 50
"""A line that a file holds more often, such as `}`, says nothing about where a hunk is."""
_DISTINCT_CHARS = 12
_MIN_LIKENESS = 0.8
_MAX_HELPER_LINES = 50
_DEFINITION = re.compile(
    r"\b(?:defp?|func|function|fn|fun)\b|=> *\{?$"
    r"|^\s*(?!(?:if|else|for|foreach|while|switch|catch|try|using|return|with|elif|except|class)\b)"
    r"[\w<>\[\],.? ]+\(.*(?:\{|\))\s*$"
)


class ChangedLines(NamedTuple):
    """Line numbers at the deployed version."""

    written: set[int]
    """Lines that the commit added, and that still stand or were changed only a little."""
    touched: set[int]
    """Those, and the places where it removed or moved lines."""


class SourceFile:
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        self._keys = [normalized(line) for line in self._lines]
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for index, key in enumerate(self._keys):
            self._places[key].append(index)

    def line(self, number: int | None) -> str:
        return self._lines[number - 1][:500] if number and number <= len(self._lines) else ""

    def function_at(self, number: int, name: str) -> range:
        """The numbers of the lines of the function around a line, going by indentation."""
        enclosing, depth = [], _indent(self.line(number))
        for above in range(number - 1, 0, -1):
            if not _is_filler(text := self.line(above)) and _indent(text) < depth:
                enclosing.append(above)
                depth = _indent(text)
        named = [at for at in enclosing if name and re.search(rf"\b{re.escape(name)}\b", self.line(at))]
        defining = [at for at in enclosing if _DEFINITION.search(self.line(at))]
        starts = [at for at in named if at in defining] or named or defining
        return self._block(starts[0]) if starts else range(number, number + 1)

    def function_named(self, name: str) -> range:
        """The same, for a frame whose line number is missing or is that of compiled code."""
        return self._block(self._definitions[name]) if name in self._definitions else range(0)

    def names_in(self, numbers: Iterable[int]) -> set[str]:
        return names_in_code(map(self.line, numbers))

    def changes_of(self, diffs: Iterable[FileDiff], removed: Container[str]) -> ChangedLines:
        """`removed` holds the normalized lines that the commit removed anywhere, to tell moved code."""
        changes = ChangedLines(set(), set())
        for hunk in (hunk for diff in diffs for hunk in diff.hunks):
            kept = [normalized(line.text) for line in hunk.lines if line.sign != "-"]
            places = [self._place_of(kept, at, hunk) for at in range(len(kept))]
            at = 0
            for line in hunk.lines:
                if line.sign != " " and (place := _nearest(places, at)) is not None:
                    changes.touched.add(place + 1)
                    if line.sign == "+" and kept[at] not in removed:
                        changes.written.update(
                            [place + 1] if places[at] is not None else self._like(kept[at], place)
                        )
                at += line.sign != "-"
        return changes

    @cached_property
    def _definitions(self) -> dict[str, int]:
        """The first line that defines each name."""
        return {name: at for at in range(len(self._lines), 0, -1) if (name := defined_name(self.line(at)))}

    def _place_of(self, keys: list[str], at: int, hunk: Hunk) -> int | None:
        """Of the lines with this text, the index of the one whose neighbours agree best with the hunk's."""
        candidates = self._places.get(keys[at], [])
        if not keys[at] or not 0 < len(candidates) <= _MAX_REPEATS:
            return None
        steps = range(-min(at, _NEIGHBOURS), min(len(keys) - at, _NEIGHBOURS + 1))

        def agreement(place: int) -> int:
            near = (step for step in steps if 0 <= place + step < len(self._keys))
            return sum(
                len(keys[at + step]) > 3 and self._keys[place + step] == keys[at + step] for step in near
            )

        best = max(candidates, key=lambda place: (agreement(place), -abs(place + 1 - hunk.start - at)))
        is_distinct = len(candidates) == 1 and len(keys[at]) >= _DISTINCT_CHARS
        return best if is_distinct or agreement(best) >= min(2, len(keys)) else None

    def _like(self, key: str, place: int) -> list[int]:
        """The number of the line near a place that a later commit made of this one, if there is one."""
        near = range(max(place - _NEIGHBOURS, 0), min(place + _NEIGHBOURS + 1, len(self._keys)))
        likeness, index = max((SequenceMatcher(None, key, self._keys[at]).ratio(), at) for at in near)
        return [index + 1] if likeness >= _MIN_LIKENESS else []

    def _block(self, start: int) -> range:
        depth, last = _indent(self.line(start)), start
        for number in range(start + 1, len(self._lines) + 1):
            if not _is_filler(text := self.line(number)):
                if _indent(text) <= depth and not text.lstrip().startswith(("rescue", "ensure")):
                    break
                last = number
        return range(start, last + 2)


class Site(NamedTuple):
    """A frame, found in the repository."""

    path: str
    line: int | None
    function: str
    span: range
    """The lines of the function."""
    source: SourceFile
    uses: dict[str, int]
    """The names that it uses, by distance: 0 on the line, 1 earlier in the function, 2 in a helper."""


def site_of(frame: Frame, path: str, source: SourceFile) -> Site:
    function = short_name(frame.function)
    line = frame.line if not is_compiled(frame.path, path) and source.line(frame.line).strip() else None
    span = source.function_at(line, function) if line else source.function_named(function)
    earlier = source.names_in(at for at in span if at <= (line or at))
    helpers = (source.function_named(name) for name in earlier - {function})
    in_helpers = source.names_in(
        at for helper in helpers if len(helper) <= _MAX_HELPER_LINES for at in helper
    )
    on_line = source.names_in([line or 0])
    uses = dict.fromkeys(in_helpers, 2) | dict.fromkeys(earlier, 1) | dict.fromkeys(on_line, 0)
    return Site(path, line, function, span, source, uses)


def _nearest(places: list[int | None], at: int) -> int | None:
    """The place of this line of a hunk, or else that of a close neighbour."""
    steps = sorted(range(-_NEIGHBOURS, _NEIGHBOURS + 1), key=abs)
    near = (places[at + step] for step in steps if 0 <= at + step < len(places))
    return next((place for place in near if place is not None), None)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _is_filler(line: str) -> bool:
    """Whether its indentation says nothing: a blank line, a comment, or the end of a long signature."""
    return line.lstrip()[:1] in ("", ")", "{", "#", "/", "*")
