"""What every reader of a repository shares: its settings, and how a version names a commit."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic import Field

from adapters.code.migrations import DEFAULT_PATTERNS, migration_files, steps, with_changed_files
from adapters.deployments.history import recent
from adapters.deployments.migrations import noted
from adapters.service_names import with_service
from adapters.source import Query, SourceError
from rules.cause.commits.diffs import ReleaseDiff
from rules.domain.base import Frozen
from rules.domain.changes import Deployment, Rollouts, release_of
from rules.text.times import Duration, span

MAX_DEPLOYMENTS = 30
MAX_FILE_BYTES = 2 * 2**20
NO_MIGRATION_FILES = (
    "no file in the repository looks like a migration. If the service has no database, "
    'set migration = "none" in its section of the settings; else set patterns in [migrations]'
)

# Nothing that git reads as an option, a range or an expression.
_TAG = r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9_.+/-]{0,200}"


class Repository(Frozen):
    """Every method raises `SourceError` if it cannot read. Paths start at the repository's root."""

    patterns: tuple[str, ...] = Field(default=DEFAULT_PATTERNS, min_length=1)
    """Migration files: names of frameworks, and globs."""
    version_pattern: re.Pattern[str] | None = None
    """Its first group is the commit or git tag within a version."""
    tag_prefix: str = ""
    timeout: Duration = 10.0

    @abstractmethod
    def name(self, service: str) -> str:
        """The repository, for messages."""

    @abstractmethod
    async def resolve(self, revision: str, service: str) -> str | None:
        """The id of the commit, or None if there is no such revision."""

    @abstractmethod
    async def read_release(self, old: str, new: str, service: str) -> ReleaseDiff:
        """The commits that `new` has and `old` has not."""

    @abstractmethod
    async def read_files(self, commit: str, paths: Sequence[str], service: str) -> dict[str, str]:
        """The text of those files that can be read."""

    @abstractmethod
    async def changed_paths(self, old: str | None, new: str, service: str) -> list[str]:
        """The files that differ, or all files if `old` is None. They start at the service's folder."""

    async def commit_of(self, version: str, service: str) -> str:
        """The commit that a deployed version was built from."""
        for name in self._revisions(release_of(version), service):
            commit = await self.resolve(name, service)
            # A branch can be named like a commit, and git would prefer it.
            if commit and (name.startswith("refs/tags/") or commit.startswith(name)):
                return commit
        where = self.name(service)
        raise SourceError(f"{version} is no tag or commit in {where}; fetch it, or set version_pattern")

    async def has_migration_files(self, commit: str, service: str) -> bool:
        """Whether the patterns match any file of the commit."""
        return bool(migration_files(await self.changed_paths(None, commit, service), self.patterns, service))

    async def annotate(self, rollouts: Rollouts, query: Query) -> Rollouts:
        """Fill in the migration state of the service's recent deployments. A failure goes into the note."""
        own = [each for each in rollouts.deployments if each.service == query.service]
        history = recent(sorted(own, key=lambda each: each.time), query.window.since)
        deadline = asyncio.get_running_loop().time() + self.timeout
        annotated: dict[Deployment, Deployment] = {}
        for before, each in reversed(list(steps(history))[-MAX_DEPLOYMENTS:]):
            try:
                async with asyncio.timeout_at(deadline):
                    annotated[each] = with_changed_files(each, before, await self._migrations(before, each))
            except SourceError as error:
                annotated[each] = noted(each, f"git cannot tell: {error}")
            except TimeoutError:
                annotated[each] = noted(each, f"git did not answer in {span(self.timeout)}")
        deployments = tuple(annotated.get(each, each) for each in rollouts.deployments)
        return replace(rollouts, deployments=deployments)

    async def _migrations(self, before: Deployment, after: Deployment) -> list[str]:
        service = after.service
        old, new = await self.commit_of(before.version, service), await self.commit_of(after.version, service)
        if files := migration_files(await self.changed_paths(old, new, service), self.patterns, service):
            return files
        # Patterns that match nothing would clear every deployment.
        if not await self.has_migration_files(new, service):
            raise SourceError(NO_MIGRATION_FILES)
        return []

    def _revisions(self, version: str, service: str) -> Iterator[str]:
        """Tags and commits only: a branch, or a tag such as `latest`, has moved since it was deployed."""
        if self.version_pattern:
            found = self.version_pattern.search(version)
            version = (found[1 if found.re.groups else 0] or "") if found else ""
        prefix = with_service(self.tag_prefix, service)
        if re.search(r"\d", version):
            tags = (prefix + version, f"{prefix}v{version}")
            yield from (f"refs/tags/{tag}" for tag in tags if re.fullmatch(_TAG, tag))
        if commit := re.search(r"(?:\A|[-_.+]g?)([0-9a-f]{7,64})\Z", version):
            yield commit[1]
