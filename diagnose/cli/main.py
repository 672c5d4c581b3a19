"""The two console scripts."""

import atexit
import gc
import os
import sys
from pkgutil import resolve_name

import typer

from diagnose.cli.options import CommandWithPlugins, Version
from diagnose.errors import DiagnoseError

COMMANDS = {
    "incident": "incident:incident",
    "demo": "demo:demo",
    "init": "init:init",
    "doctor": "doctor:doctor",
    "rollback": "rollback:rollback",
    "logs": "logs:logs",
    "commits": "commits:commits",
    "ask": "ask:ask",
    "mcp": "mcp:mcp",
    "replay": "replay:replay",
    "eval": "evaluate:evaluate",
    "trust": "trust:trust",
    "schema": "schema:schema",
    "history": "history:app",
}
_SHORT_HELP = {"incident": "Assess a service: roll back, hold or escalate."}


def main() -> None:
    # Each command takes time to load, so only the one that is named is.
    _run(app_with([word for word in sys.argv[1:2] if word in COMMANDS] or list(COMMANDS)))


def incident_main() -> None:
    app = _new_app()
    command = resolve_name(f"diagnose.cli.{COMMANDS['incident']}")
    app.command(cls=CommandWithPlugins, no_args_is_help=True, context_settings=app.info.context_settings)(
        command
    )
    _run(app)


def app_with(names: list[str]) -> typer.Typer:
    app = _new_app()
    app.callback()(_about)
    for name in names:
        command = resolve_name(f"diagnose.cli.{COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=CommandWithPlugins, short_help=_SHORT_HELP.get(name))(command)
    return app


def _new_app() -> typer.Typer:
    # Plain help: it fits any terminal, and rich's would take longer to load than a diagnosis takes.
    return typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _about(version: Version = False) -> None:
    """Errors rose: what is the likely cause, and should we roll back?

    \b
    Examples:
      diagnose demo
      diagnose incident checkout --start-time 20m --from ./evidence
      kubectl logs deploy/checkout | diagnose logs -
    """


def _run(program: typer.Typer) -> None:
    # Nearly all that a run allocates lives to its end, so looking for garbage often, or at exit, is waste.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Looking for plug-ins reads every installed package's metadata, and none should see the evidence.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    try:
        program()
    except DiagnoseError as error:
        from diagnose.report.output import warn

        warn(str(error))
        sys.exit(error.status)
