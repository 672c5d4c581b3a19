"""`diagnose trust`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def trust(
    path: Annotated[Path, Argument(metavar="FILE", help="The settings file.")] = Path("diagnose.toml"),
) -> None:
    """Let a settings file run commands and send tokens.

    Read it first. Trust ends when the file changes.
    """
    from diagnose.config import trust as marks
    from diagnose.config.loader import load_config
    from diagnose.report.output import emit, printable

    marks.trust(path, load_config(path).file.content)
    emit(printable(f"{path} is trusted, until it changes."))
