"""Migration state from git: do the two versions differ in a migration file?"""

import asyncio
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from pydantic import Field

from adapters.deployments.history import recent
from adapters.deployments.migrations import noted, observed
from adapters.source import Query, SettingsPath, SourceError
from adapters.transport.process import CommandFailedError, run_command
from rules.domain.base import Frozen
from rules.domain.changes import Deployment, Rollouts, release_of
from rules.text.times import Duration, span

FRAMEWORKS = {
    "alembic": ("**/alembic/versions/**", "**/migrations/versions/**"),
    "django": ("**/migrations/*.py",),
    "rails": ("**/db/migrate/**", "**/db/*_migrate/**"),
    "flyway": ("**/db/migration/**", "**/V*__*.sql", "**/R__*.sql"),
    "liquibase": ("**/db/changelog/**", "**/liquibase/**", "**/*[cC]hange[lL]og*.xml"),
    "prisma": ("**/prisma/migrations/**", "**/*.prisma"),
}
MAX_DEPLOYMENTS = 30
NAMED_FILES = 3

# Nothing that git reads as an option, a range or an expression.
_TAG = r"(?!.*\.\.)[A-Za-z0-9][A-Za-z0-9_.+/-]{0,200}"
_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "0", "GIT_TERMINAL_PROMPT": "0"}


class GitMigrations(Frozen):
    repository: SettingsPath
    """A clone, or the service's folder in one."""
    patterns: tuple[str, ...] = Field(default=(*FRAMEWORKS, "**/migrations/**"), min_length=1)
    """Names of frameworks, and globs."""
    version_pattern: re.Pattern[str] | None = None
    """Its first group is the commit or git tag within a version."""
    tag_prefix: str = ""
    timeout: Duration = 10.0

    def needs_trust(self) -> bool:
        return True

    async def annotate(self, rollouts: Rollouts, query: Query) -> Rollouts:
        """With the migration state of the service's recent deployments. A failure goes into the note."""
        own = [each for each in rollouts.deployments if each.service == query.service]
        history = recent(sorted(own, key=lambda each: each.time), query.window.since)
        deadline = asyncio.get_running_loop().time() + self.timeout
        annotated: dict[Deployment, Deployment] = {}
        for before, each in reversed(list(_steps(history))[-MAX_DEPLOYMENTS:]):
            try:
                async with asyncio.timeout_at(deadline):
                    annotated[each] = _judged(each, before, await self._touched(before, each))
            except SourceError as error:
                annotated[each] = noted(each, f"git cannot tell: {error}")
            except TimeoutError:
                annotated[each] = noted(each, f"git did not answer in {span(self.timeout)}")
        return replace(
            rollouts, deployments=tuple(annotated.get(each, each) for each in rollouts.deployments)
        )

    async def _touched(self, before: Deployment, after: Deployment) -> list[str]:
        old, new = await self._commit(before), await self._commit(after)
        if files := await self._differing(old, new, after.service):
            return files
        # Patterns that match nothing would clear every deployment.
        nothing = await self._git("hash-object", "-t", "tree", os.devnull)
        if not await self._differing(nothing.strip(), new, after.service):
            raise SourceError(f"no file in {self.repository} looks like a migration; set patterns")
        return []

    async def _differing(self, old: str, new: str, service: str) -> list[str]:
        globs = (glob for each in self.patterns for glob in FRAMEWORKS.get(each.lower(), [each]))
        paths = (f":(glob){glob.replace('{service}', service)}" for glob in globs)
        listed = await self._git(
            "diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new, "--", *paths
        )
        return listed.split("\0")[:-1]

    async def _commit(self, deployment: Deployment) -> str:
        for name in self._names(release_of(deployment.version), deployment.service):
            try:
                commit = (await self._git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")).strip()
            except CommandFailedError as error:
                if error.status != 1:
                    raise
            else:
                # A branch can be named like a commit, and git would prefer it.
                if name.startswith("refs/tags/") or commit.startswith(name):
                    return commit
        raise SourceError(
            f"{deployment.version} is no tag or commit in {self.repository}; fetch it, or set version_pattern"
        )

    def _names(self, version: str, service: str) -> Iterator[str]:
        """Tags and commits only: a branch, or a tag such as `latest`, has moved since it was deployed."""
        if self.version_pattern:
            found = self.version_pattern.search(version)
            version = (found[1 if found.re.groups else 0] or "") if found else ""
        prefix = self.tag_prefix.replace("{service}", service)
        if re.search(r"\d", version):
            tags = (prefix + version, f"{prefix}v{version}")
            yield from (f"refs/tags/{tag}" for tag in tags if re.fullmatch(_TAG, tag))
        if commit := re.search(r"(?:\A|[-_.+]g?)([0-9a-f]{7,64})\Z", version):
            yield commit[1]

    async def _git(self, *arguments: str) -> str:
        output = await run_command(["git", "-C", str(self.repository), *arguments], environment=_ENVIRONMENT)
        return output.decode(errors="replace")


def _steps(history: list[Deployment]) -> Iterator[tuple[Deployment, Deployment]]:
    """Each deployment after the one that served before it."""
    serving = None
    for previous, each in pairwise(history):
        serving = serving if previous.status == "failed" else previous
        if serving:
            yield serving, each


def _judged(deployment: Deployment, before: Deployment, files: list[str]) -> Deployment:
    if files:
        more = f" and {len(files) - NAMED_FILES} more" if len(files) > NAMED_FILES else ""
        return observed(deployment, f"changed since {before.version}: {', '.join(files[:NAMED_FILES])}{more}")
    note = f"no migration file changed since {before.version}"
    # Files cannot refute a migration that was seen to run, or a change to stored data that was declared.
    if deployment.migration in ("breaking", "running", "unclassified"):
        return noted(deployment, note)
    return replace(deployment, migration="none", migration_note=note)
