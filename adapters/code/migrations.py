"""Which files are migrations, and what a change to them says about a deployment."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from adapters.deployments.migrations import noted, observed
from adapters.service_names import with_service
from rules.domain.changes import Deployment
from rules.text.strings import first_few

FRAMEWORKS = {
    "alembic": ("**/alembic/versions/**", "**/migrations/versions/**"),
    "django": ("**/migrations/*.py",),
    "rails": ("**/db/migrate/**", "**/db/*_migrate/**"),
    "flyway": ("**/db/migration/**", "**/V*__*.sql", "**/R__*.sql"),
    "liquibase": ("**/db/changelog/**", "**/liquibase/**", "**/*[cC]hange[lL]og*.xml"),
    "prisma": ("**/prisma/migrations/**", "**/*.prisma"),
}
DEFAULT_PATTERNS = (*FRAMEWORKS, "**/migrations/**")
NAMED_FILES = 3

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def migration_files(paths: Iterable[str], patterns: Sequence[str], service: str) -> list[str]:
    globs = (glob for each in patterns for glob in FRAMEWORKS.get(each.lower(), [each]))
    expression = re.compile("|".join(_translated(with_service(glob, service)) for glob in globs), re.DOTALL)
    return [path for path in paths if expression.fullmatch(path)]


def _translated(glob: str) -> str:
    """The regular expression for a glob as git reads it: one that names a folder takes all below it."""
    parts = re.split(r"(\*\*/?|[*?]|\[!?\w[\w-]*\])", glob.removeprefix("./").rstrip("/"))
    pieces = (
        _WILDCARDS.get(part, part.replace("[!", "[^")) if at % 2 else re.escape(part)
        for at, part in enumerate(parts)
    )
    return "".join(pieces) + ("(?:/.*)?" if len(parts) == 1 else "")


def steps(history: list[Deployment]) -> Iterator[tuple[Deployment, Deployment]]:
    """Each deployment after the one that served before it."""
    serving = None
    for previous, each in pairwise(history):
        serving = serving if previous.status == "failed" else previous
        if serving:
            yield serving, each


def with_changed_files(deployment: Deployment, before: Deployment, files: list[str]) -> Deployment:
    """The deployment, with the migration state that follows from its changed migration files."""
    if files:
        return observed(deployment, f"changed since {before.version}: {first_few(files, NAMED_FILES)}")
    note = f"no migration file changed since {before.version}"
    # Files cannot refute a migration that was seen to run, or a change to stored data that was declared.
    if deployment.migration in ("breaking", "running", "unclassified"):
        return noted(deployment, note)
    return replace(deployment, migration="none", migration_note=note)
