"""The ways in which a commit can be tied to an error, with all their weights."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from rules.cause.commits.diffs import CommitDiff, FileDiff, normalized
from rules.cause.commits.names import names_in_code, names_in_message, phrases_in, short_name
from rules.cause.commits.paths import installed, lists_dependencies
from rules.cause.commits.question import LoggedError
from rules.cause.commits.source import SourceFile
from rules.domain.commits import Commit
from rules.domain.stacks import Frame

Kind = Literal["line", "function", "file", "message", "name", "callee", "dependency", "route"]

WEIGHTS: dict[Kind, float] = {
    "line": 10,  # It wrote a line of the stack trace.
    "message": 7,  # It wrote the text of the error.
    "dependency": 6,  # It changed the version of a package that the error came from.
    "function": 5,  # It changed a function of the stack trace.
    "name": 4,  # It added or removed a name that the message holds.
    "callee": 3,  # It changed the definition of something that the failing line uses.
    "route": 3,  # It changed code at the route of an affected endpoint.
    "file": 1,  # It changed a file of the stack trace.
}
"""For the innermost frame, and for a match that no other commit shares."""
_DEPTH_DECAY = 0.5
_NEAR_LINES = 15
_LARGE_COMMIT_LINES = 300
"""A commit of this size holds many names by chance, so that each counts half."""


class Match(NamedTuple):
    kind: Kind
    weight: float
    reason: str
    location: str
    depth: int = 0
    """Of its frame, among those in the repository. The innermost has 0."""


class Site(NamedTuple):
    """A frame, found in the repository."""

    path: str
    line: int | None
    function: str
    span: range
    """The lines of the function."""
    source: SourceFile


class Candidate:
    """A commit, with what is derived from its diff."""

    def __init__(self, diff: CommitDiff) -> None:
        self.commit: Commit = diff.commit
        self.files = [file for file in diff.files if file.hunks]
        self.code = [file for file in self.files if not lists_dependencies(file.path)]

    @cached_property
    def removed(self) -> Counter[str]:
        return Counter(normalized(line) for file in self.code for line in file.changed("-"))

    @cached_property
    def names(self) -> dict[str, str]:
        """The file for each name that the commit added to a hunk or removed from it."""
        return {
            name: file.path
            for file in self.code
            for hunk in file.hunks
            for name in names_in_code(line.text for line in hunk.lines if line.sign == "+")
            ^ names_in_code(line.text for line in hunk.lines if line.sign == "-")
        }

    @cached_property
    def definitions(self) -> dict[str, str]:
        """The file for each function or constant whose definition the commit changed."""
        return {name: file.path for file in self.code for name in _changed_definitions(file)}

    @cached_property
    def focus(self) -> float:
        """From 1 for a small commit towards 0 for a huge one."""
        size = sum(len(file.changed("+")) + len(file.changed("-")) for file in self.code)
        return _LARGE_COMMIT_LINES / (_LARGE_COMMIT_LINES + size)


def frame_matches(candidate: Candidate, sites: Sequence[Site]) -> Iterator[Match]:
    files = {file.path: file for file in candidate.code}
    sources = {site.path: site.source for site in sites if site.path in files}
    changes = {path: source.changes_of(files[path], candidate.removed) for path, source in sources.items()}
    for depth, site in enumerate(sites):
        if site.path not in changes:
            continue
        written, touched = changes[site.path]
        decay = 1 / (1 + _DEPTH_DECAY * depth)
        inside = sorted(touched.intersection(site.span), key=lambda line: abs(line - (site.line or 0)))
        if site.line in written:
            place = f"{site.path}:{site.line}"
            yield Match("line", WEIGHTS["line"] * decay, f"it wrote {place}", place, depth)
        elif inside:
            is_near = not site.line or abs(inside[0] - site.line) <= _NEAR_LINES
            weight = WEIGHTS["function"] * decay * (1 if is_near else 0.6)
            reason = f"it changed {site.function or 'the code'} in {site.path}, which is in the stack trace"
            yield Match("function", weight, reason, f"{site.path}:{inside[0]}", depth)
        else:
            reason = f"it changed {site.path}, which is in the stack trace"
            yield Match("file", WEIGHTS["file"] * decay, reason, _first_change(files[site.path]), depth)


def text_matches(candidate: Candidate, error: LoggedError, sites: Sequence[Site]) -> Iterator[Match]:
    """Matches by name. Each is weighed as if no other commit had it."""
    files = {file.path: file for file in candidate.code}
    for name in sorted(names_in_message(error.message) & candidate.names.keys()):
        reason = f"it added or removed `{name}`, which the error names"
        yield Match(
            "name", WEIGHTS["name"] * candidate.focus, reason, _mention(files[candidate.names[name]], name)
        )
    used = names_in_code(site.source.line(site.line) for site in sites[:1])
    for name in sorted((used - {site.function for site in sites}) & candidate.definitions.keys()):
        reason = f"it changed `{name}`, which the failing line uses"
        place = _mention(files[candidate.definitions[name]], name)
        yield Match("callee", WEIGHTS["callee"] * candidate.focus, reason, place)
    phrases = phrases_in([error.message])
    words = {phrase[0] for phrase in phrases}
    for file in candidate.code:
        added, removed = ([line for line in file.changed(sign) if _has_any(line, words)] for sign in "+-")
        if new := (phrases & phrases_in(added)) - phrases_in(removed):
            place = _mention(file, max(min(new), key=len))
            yield Match("message", WEIGHTS["message"], "it wrote the text of the error", place)
            break


def dependency_matches(candidate: Candidate, frames: Sequence[Frame]) -> Iterator[Match]:
    """`frames` are those that the error passed through before it reached the repository's code."""
    for depth, package in enumerate(dict.fromkeys(filter(None, map(_package_of, frames)))):
        spelled = re.sub(r"\\?[-_.]", "[-_.]", re.escape(package))
        named = re.compile(rf"(?i)(?<![\w-]){spelled}(?![\w-])")
        for file in candidate.files:
            if lists_dependencies(file.path) and any(map(named.search, _entries_changed(file))):
                reason = f"it changed the dependency {package}, which is in the stack trace"
                weight = WEIGHTS["dependency"] / (1 + _DEPTH_DECAY * depth)
                yield Match("dependency", weight, reason, _mention(file, package), depth)
                break


def route_matches(candidate: Candidate, endpoints: Sequence[str]) -> Iterator[Match]:
    for endpoint in endpoints:
        fixed = re.findall(r"/([A-Za-z][\w-]+)(?=/|$)", endpoint)
        route = (
            re.compile(rf"""(?:['"`/]|\b(?:def|func|function) ){re.escape(fixed[-1])}\b""") if fixed else None
        )
        for file in candidate.code if route else ():
            texts = [f"/{file.path}", file.patch]
            if route and any(map(route.search, texts)):
                reason = f"it changed code for {endpoint}, which got worse"
                yield Match("route", WEIGHTS["route"] * candidate.focus, reason, _first_change(file))
                break


def site_of(frame: Frame, path: str, sources: Mapping[str, SourceFile]) -> Site:
    source, function = sources.get(path) or SourceFile(""), short_name(frame.function)
    is_compiled = frame.path.rpartition(".")[2] != path.rpartition(".")[2]
    if frame.line and not is_compiled and source.line(frame.line).strip():
        return Site(path, frame.line, function, source.function_at(frame.line, function), source)
    return Site(path, None, function, source.function_named(function), source)


_DEFINES = re.compile(
    r"\b(?:defp?|function|fn|fun|class|func(?: \([^)]*\))?) +(?:self\.)?(\w+)"
    r"|^\s*(?:public|private|protected|internal|static)\b[^=(]*?(\w+) *[(=]"
    r"|^(?:export )?(?:const |let |var )?(\w+) *(?::[^=]+)?=(?!=)"
    r"|^\s+(?:async )?(\w+)\([^()]*\)(?::[^{]+)? \{$"
)


def _changed_definitions(file: FileDiff) -> Iterator[str]:
    for hunk in file.hunks:
        current = _DEFINES.search(hunk.heading)
        for line in hunk.lines:
            current = _DEFINES.search(line.text) or current
            if current and line.sign != " ":
                yield current[current.lastindex or 0]


def _package_of(frame: Frame) -> str:
    if package := installed(frame):
        return package.package
    # The JVM and .NET do not show where a library is installed, but its namespace starts like its name.
    is_dotted = not frame.own and not frame.path.startswith(("/", "node:")) and frame.function.count(".") > 2
    parts = frame.function.split(".")
    return ".".join(parts[: 1 if parts[0].istitle() else 2]) if is_dotted else ""


def _entries_changed(file: FileDiff) -> Iterator[str]:
    """The changed lines of a list of dependencies. A version on a line of its own comes with its name."""
    for hunk in file.hunks:
        for at, line in enumerate(hunk.lines):
            if line.sign != " ":
                is_version = re.match(r"\W*version\b", line.text, re.IGNORECASE)
                yield " ".join(one.text for one in hunk.lines[max(at - 2, 0) if is_version else at : at + 1])


def _has_any(line: str, words: set[str]) -> bool:
    return ('"' in line or "'" in line or "`" in line) and any(word in line for word in words)


def _mention(file: FileDiff, word: str) -> str:
    """`path:line` of the first changed line with this word, or else of the first change."""
    changes = list(_numbered_changes(file))
    number = next((number for number, text in changes if word in text), changes[0][0])
    return f"{file.path}:{number}"


def _first_change(file: FileDiff) -> str:
    return _mention(file, "")


def _numbered_changes(file: FileDiff) -> Iterator[tuple[int, str]]:
    for hunk in file.hunks:
        number = max(hunk.start, 1)
        for line in hunk.lines:
            if line.sign != " ":
                yield number, line.text
            number += line.sign != "-"
