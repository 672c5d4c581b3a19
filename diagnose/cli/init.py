"""`diagnose init`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from diagnose.cli.options import Json, SourceOptions, with_source_options
from diagnose.errors import SettingsError

if TYPE_CHECKING:
    from diagnose.config.file import RawConfig
    from diagnose.config.onboarding.first_file import InitOptions

NOTHING_GIVEN = """with no terminal to ask on, give the sources as options, such as:
  diagnose init --prometheus http://localhost:9090 --kubernetes shop"""


@with_source_options
def init(
    sources: SourceOptions,
    service: Annotated[
        list[str] | None, Option(metavar="NAME", help="List this one, not all that are found.")
    ] = None,
    no_database: Annotated[
        list[str] | None, Option("--no-database", metavar="SERVICE", help="It never has a migration.")
    ] = None,
    annotation: Annotated[
        bool, Option("--annotation", help="Pod templates will carry diagnose/migration.")
    ] = False,
    version_pattern: Annotated[
        str | None, Option(metavar="REGEX", help="With --git: finds the commit in an image tag.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Write diagnose.toml, from questions or options.

    \b
    Examples:
      diagnose init
      diagnose init --prometheus http://localhost:9090 --kubernetes shop \\
        --git ../shop --no-database frontend --no-database search

    A rollback is advised only when the migration state is known: say how, with --annotation, --git or
    --no-database.
    """
    import asyncio

    from diagnose.config.onboarding import first_file, questions
    from diagnose.config.onboarding.draft import on_kubernetes
    from diagnose.pipeline.services import list_services
    from diagnose.report.onboarding import found_line, show_written
    from diagnose.report.output import emit_json
    from diagnose.report.progress import StatusLine

    path = first_file.free_path(sources.config, force)
    may_ask = sys.stdin.isatty() and sys.stderr.isatty() and not as_json
    wishes = _wishes(sources, no_database or [], annotation, version_pattern)
    tables = _tables(sources, may_ask)
    if annotation and not on_kubernetes(tables):
        raise SettingsError("--annotation is read from Kubernetes; give --kubernetes NAMESPACE too")
    with StatusLine() as status:
        status.say("asking the sources for their services")
        listing = asyncio.run(list_services(first_file.settings_of(tables)))
    if may_ask and not (no_database or annotation or sources.value_of("--git")):
        names = list(first_file.services_of(listing, service or []))
        questions.say(found_line(names, listing.failures))
        wishes = questions.ask_about_migrations(names, on_kubernetes(tables))
    written = first_file.write_file(path, tables, listing, service or [], wishes, force)
    if as_json:
        emit_json(written.model_dump(mode="json"))
    else:
        show_written(written, sources.config)


def _wishes(sources: SourceOptions, plain: list[str], annotated: bool, pattern: str | None) -> "InitOptions":
    from diagnose.config.onboarding.first_file import InitOptions, clone_at

    clone = sources.value_of("--git")
    if pattern and not clone:
        raise SettingsError("--version-pattern leads to a commit; give --git DIR too")
    return InitOptions(plain, annotated, clone_at(clone, pattern) if clone else None)


def _tables(sources: SourceOptions, may_ask: bool) -> "RawConfig":
    from diagnose.config.onboarding.questions import ask_for_sources

    tables = {key: value for key, value in sources.as_config().items() if key != "migrations"}
    if tables.keys() - {"timezone"}:
        return tables
    if not may_ask:
        raise SettingsError(NOTHING_GIVEN)
    return tables | ask_for_sources()
