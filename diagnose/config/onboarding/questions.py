"""What `diagnose init` asks. A wrong answer is explained, and asked for again."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from adapters.deployments.kubernetes import ANNOTATION
from adapters.registry import backends_for
from adapters.source import suggest
from diagnose.config.backends import build
from diagnose.config.file import RawConfig
from diagnose.config.onboarding.first_file import InitOptions, clone_at
from diagnose.errors import SettingsError
from diagnose.report.output import emit, printable
from rules.domain.results import ROLES

T = TypeVar("T")

_WAYS = {
    "annotation": f"each release sets {ANNOTATION} on its pod template",
    "git": "see whether a release changed migration files, in a clone",
    "later": "until then, a rise in errors is an escalation",
}


def ask_for_sources() -> RawConfig:
    say("Where does the evidence live? Press Enter to skip one. No token is asked for.")
    tables: RawConfig = {role: table for role in ROLES if (table := _ask_for_source(role))}
    if not tables:
        raise SettingsError("no source was given, so nothing was written. For files, use: init --from DIR")
    return tables


def _ask_for_source(role: str) -> RawConfig | None:
    choices = {backend.name: backend.options[0] for backend in backends_for(role) if backend.options}
    backend = next(iter(choices), "")
    if len(choices) > 1:
        backend = _ask(f"{role.title()} ({', '.join(choices)})", _one_of(choices)) or ""
    if not backend:
        return None

    def table_of(answer: str) -> RawConfig:
        table = {"backend": backend, choices[backend].key: answer}
        build(role, table, Path(), "")
        return table

    what = f"{backend} {choices[backend].metavar.lower().replace('url', 'URL')}"
    return _ask(f"  {what}" if len(choices) > 1 else f"{role.title()}: {what}", table_of)


def ask_about_migrations(services: Sequence[str], can_annotate: bool) -> InitOptions:
    say("")
    say("A rollback is advised only when it is known that no migration stands in the way.")
    plain: Sequence[str] = ()
    if services:
        plain = _ask("Services with no database (names, or Enter for none)", _some_of(services)) or ()
        if len(plain) == len(services):
            return InitOptions(without_database=plain)
    ways = {way: words for way, words in _WAYS.items() if can_annotate or way != "annotation"}
    say(f"How will {'the others' if plain else 'services'} tell of their migrations?")
    for name, words in ways.items():
        say(f"  {name:12}{words}")
    way = _ask("Which (Enter for later)", _one_of(ways))
    git = _ask_for_git() if way == "git" else None
    return InitOptions(without_database=plain, annotated=way == "annotation", git=git)


def _ask_for_git() -> RawConfig | None:
    table = _ask("  Folder of the clone", clone_at)
    if table is None:
        return None
    say("  Image tags like v1.8.2, 9c1e7aa and main-9c1e7aa need no pattern. For")
    say("  others, give a regular expression whose first group is the commit or tag.")
    return _ask("  Pattern (Enter for none)", lambda answer: clone_at(table["repository"], answer)) or table


def _one_of(choices: Mapping[str, object]) -> Callable[[str], str]:
    def chosen(answer: str) -> str:
        matches = [choice for choice in choices if choice.startswith(answer.lower())]
        if len(matches) != 1:
            raise SettingsError(f"type one of {', '.join(choices)}, or press Enter")
        return matches[0]

    return chosen


def _some_of(services: Sequence[str]) -> Callable[[str], list[str]]:
    def chosen(answer: str) -> list[str]:
        names = [answer] if answer in services else answer.replace(",", " ").split()
        if unknown := [name for name in names if name not in services]:
            raise SettingsError(f"{unknown[0]} is not on the list; {suggest(unknown[0], services)}")
        return list(dict.fromkeys(names))

    return chosen


def _ask(question: str, parse: Callable[[str], T]) -> T | None:
    """None for an empty answer."""
    while True:
        emit(f"{question}: ", sys.stderr, end="")
        if not (line := sys.stdin.readline()):
            say("")
            raise SettingsError("the input ended, so nothing was written")
        try:
            return parse(line.strip()) if line.strip() else None
        except SettingsError as error:
            say(f"  ✗ {error}")


def say(line: str) -> None:
    emit(printable(line), sys.stderr)
