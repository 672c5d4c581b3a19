"""`diagnose commits`: ranks a release's commits against the errors in a log."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from diagnose.cli.options import ConfigOption, Json


def commits(
    versions: Annotated[str, Argument(metavar="PREVIOUS..BAD", help="Two tags, commits or branches.")],
    log: Annotated[Path, Option("--log", metavar="FILE", help="A log with the errors; - is standard input.")],
    git: Annotated[
        str | None, Option("--git", metavar="DIR", help="A clone. Default: the settings', or this folder.")
    ] = None,
    service: Annotated[
        str, Option("--service", metavar="NAME", help="Whose settings, and whose folder in a monorepo.")
    ] = "",
    as_json: Json = False,
    config: ConfigOption = None,
) -> None:
    """Rank a release's commits against the errors in a log.

    \b
    Examples:
      diagnose commits v2.40.3..v2.41.0 --git ../checkout --log error.log
      kubectl logs deploy/checkout | diagnose commits v2.40.3..HEAD --log -
    """
    import asyncio

    from diagnose.config.loader import load_config
    from diagnose.pipeline.commits import commits_in_log
    from diagnose.report.output import emit_json

    options = {"migrations": {"backend": "git", "repository": git}} if git else {}
    settings = load_config(config, options).for_service(service)
    report, errors = asyncio.run(commits_in_log(versions, log, service, settings))
    if as_json:
        emit_json(report.model_dump(mode="json"))
    else:
        from diagnose.report.commit_screen import show_commits

        show_commits(report, errors)
