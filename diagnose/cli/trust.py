"""`diagnose trust`: marks a settings file as trusted."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def trust(
    path: Annotated[Path, Argument(metavar="FILE", help="The settings file.")] = Path("diagnose.toml"),
) -> None:
    """Let a settings file run commands and send tokens.

    Read it first. Trust ends when the file changes.
    """
    from diagnose.config.loader import load_config
    from diagnose.config.trust import trust as mark_trusted
    from diagnose.report.output import emit, printable

    mark_trusted(path, load_config(path).file.content)
    emit(printable(f"{path} is trusted, until it changes."))
