"""A commit under suspicion, with what is derived from its diff."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from functools import cached_property

from rules.cause.commits.diffs import CommitDiff, FileDiff, normalized
from rules.cause.commits.names import defined_name, names_in_code, words_in
from rules.cause.commits.paths import lists_dependencies
from rules.cause.commits.source import ChangedLines, SourceFile

_LARGE_COMMIT_LINES = 300


class Candidate:
    def __init__(self, diff: CommitDiff, deployed_paths: Container[str]) -> None:
        self.commit = diff.commit
        self._files = [file for file in diff.files if file.hunks]
        self.code = {file.path: file for file in self._files if not lists_dependencies(file.path)}
        self._gone = [file for file in self.code.values() if file.path not in deployed_paths]

    def changes_in(self, path: str, source: SourceFile) -> ChangedLines:
        """Where its changes stand in a file. Those to a file that is gone may have been moved there."""
        ending = path[path.rfind(".") :]
        files = [self.code[path]] if path in self.code else []
        return source.changes_of(
            files + [one for one in self._gone if one.path.endswith(ending)], self._removed
        )

    @cached_property
    def names(self) -> dict[str, list[FileDiff]]:
        """The files for each name that it added to a hunk or removed from one."""
        files: defaultdict[str, list[FileDiff]] = defaultdict(list)
        for file in self.code.values():
            for hunk in file.hunks:
                old, new = (
                    names_in_code(one.text for one in hunk.lines if one.sign == sign) for sign in "-+"
                )
                for name in old ^ new:
                    files[name].append(file)
        return dict(files)

    @cached_property
    def words(self) -> Counter[str]:
        """On how many changed lines each word stands."""
        lines = (line for file in self.code.values() for sign in "+-" for line in file.changed(sign))
        return Counter(word for line in lines for word in words_in([line]))

    @cached_property
    def definitions(self) -> dict[str, FileDiff]:
        """The file for each function or constant whose definition it changed."""
        return {name: file for file in self.code.values() for name in _changed_definitions(file)}

    @cached_property
    def dependencies(self) -> list[tuple[FileDiff, str]]:
        """The entries that it changed in lists of dependencies."""
        lists = (file for file in self._files if lists_dependencies(file.path))
        return [(file, entry) for file in lists for entry in _changed_entries(file)]

    @cached_property
    def focus(self) -> float:
        """From 1 for a small commit towards 0 for a huge one, which holds many names by chance."""
        size = sum(len(file.changed("+")) + len(file.changed("-")) for file in self.code.values())
        return _LARGE_COMMIT_LINES / (_LARGE_COMMIT_LINES + size)

    @cached_property
    def _removed(self) -> set[str]:
        return {normalized(line) for file in self.code.values() for line in file.changed("-")}


def _changed_definitions(file: FileDiff) -> Iterator[str]:
    for hunk in file.hunks:
        current = defined_name(hunk.heading)
        for line in hunk.lines:
            current = defined_name(line.text) or current
            if current and line.sign != " ":
                yield current


def _changed_entries(file: FileDiff) -> Iterator[str]:
    """A version on a line of its own comes with the two lines above, which name the package."""
    for hunk in file.hunks:
        for at, line in enumerate(hunk.lines):
            if line.sign != " ":
                first = max(at - 2, 0) if re.match(r"(?i)\W*version\b", line.text) else at
                yield " ".join(one.text for one in hunk.lines[first : at + 1])
