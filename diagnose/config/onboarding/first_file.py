"""From the user's answers to a settings file that is written and trusted."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from diagnose.config.backends import build
from diagnose.config.file import DEFAULT, RawConfig, SettingsFile
from diagnose.config.loader import ConfigLoader, Settings
from diagnose.config.onboarding.draft import Draft
from diagnose.config.trust import trust
from diagnose.errors import SettingsError
from diagnose.pipeline.request import Request
from diagnose.pipeline.services import ANY_SERVICE, Listing
from rules.domain.base import Frozen
from rules.domain.results import Role

MOST_SERVICES = 1000
"""A service needs no section to be diagnosed, so a longer list would only be in the way."""


@dataclass(frozen=True)
class InitOptions:
    """How migration state will be supplied."""

    without_database: Sequence[str] = ()
    annotated: bool = False
    git: RawConfig | None = None


class Written(Frozen):
    outcome: Literal["succeeded"] = "succeeded"
    path: Path
    trusted: bool
    services: tuple[str, ...]
    services_left_out: int
    migration_unknown: tuple[str, ...]
    """Services for which every rise will be an escalation, unless their deployments tell."""
    token_variables: tuple[str, ...]
    """Where each source looks for a token, if it needs one."""
    problems: dict[str, str]
    """By source, why it listed no services; under `trust`, why the file is not trusted."""


def free_path(named: str | None, force: bool) -> Path:
    """Where the file will go. It is checked before any question, so that no answer is lost."""
    path = Path(named or os.environ.get("DIAGNOSE_CONFIG") or DEFAULT)
    if not _is_folder(path.parent):
        raise SettingsError(f"cannot write {path}: there is no folder {path.parent}")
    path = path.parent.expanduser() / path.name
    if os.path.lexists(path) and not force:
        raise SettingsError(f"{path} exists. Check it with `diagnose doctor`, or replace it with --force")
    return path


def _is_folder(path: Path) -> bool:
    with suppress(OSError, RuntimeError):  # Also a name that is too long, or ~ with an unknown user.
        return path.expanduser().is_dir()
    return False


def clone_at(folder: str, version_pattern: str | None = None) -> RawConfig:
    # The answer is not echoed: a repository's URL often holds a token.
    if not _is_folder(Path(folder)):
        raise SettingsError("git needs the folder of a clone on this machine, and that is no folder")
    table = {"backend": "git", "repository": folder}
    table |= {"version_pattern": version_pattern} if version_pattern else {}
    build("migrations", table, Path(), "")
    return table


def settings_of(tables: RawConfig) -> Settings:
    """These alone: a file that is about to be replaced has no say."""
    return ConfigLoader(SettingsFile(), tables).for_service(ANY_SERVICE)


def services_of(listing: Listing, named: Sequence[str]) -> dict[str, list[Role]]:
    """Those that the user named, else all that were found."""
    found = listing.services
    return {Request(name).service: found.get(name, []) for name in named} or found


def write_file(
    path: Path, tables: RawConfig, listing: Listing, named: Sequence[str], wishes: InitOptions, force: bool
) -> Written:
    found = services_of(listing, named)
    services = dict(list(found.items())[:MOST_SERVICES])
    # Sections match in any letter case, and only the first counts.
    spellings = {name.casefold(): name for name in services}
    plain = [spellings.get(name.casefold(), Request(name).service) for name in wishes.without_database]
    services |= {name: found.get(name, []) for name in plain}
    tables = tables | ({"migrations": wishes.git} if wishes.git else {})
    draft = Draft(_seen_from(path.parent, tables), services, plain, wishes.annotated)
    content = _write(path, draft.text(), force)
    problems = {str(role): cause for role, cause in listing.failures.items()}
    try:
        trust(path, content)
    except SettingsError as error:
        problems["trust"] = str(error)
    return Written(
        path=path,
        trusted="trust" not in problems,
        services=tuple(services),
        services_left_out=len(found.keys() - services.keys()),
        migration_unknown=tuple(draft.migration_unknown),
        token_variables=tuple(draft.token_variables),
        problems=problems,
    )


def _write(path: Path, text: str, force: bool) -> bytes:
    try:
        content = text.encode()
        with path.open("wb" if force else "xb") as file:
            file.write(content)
    except UnicodeEncodeError as error:
        raise SettingsError(f"cannot write {path}: an answer is not UTF-8 text") from error
    except OSError as error:
        raise SettingsError(f"cannot write {path}: {error.strerror}") from error
    return content


def _seen_from(folder: Path, tables: RawConfig) -> RawConfig:
    """A typed path starts at the working folder, and a path in the file at the file."""

    def moved(path: str) -> str:
        fixed = path.startswith(("/", "~"))
        return path if fixed else os.path.relpath(Path(path).resolve(), folder.resolve())

    if "from" in tables:
        tables = tables | {"from": moved(tables["from"])}
    if git := tables.get("migrations"):
        tables = tables | {"migrations": git | {"repository": moved(git["repository"])}}
    return tables
