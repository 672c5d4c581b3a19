"""The two console scripts."""

import atexit
import gc
import sys

import typer

from diagnose.commands import (
    ask,
    demo,
    doctor,
    evaluate,
    history,
    incident,
    init,
    logs,
    mcp,
    replay,
    rollback,
    schema,
    trust,
)
from diagnose.commands.options import Version
from diagnose.errors import DiagnoseError


def _new_app() -> typer.Typer:
    # Plain help: it fits any terminal, and rich's would take longer to load than a diagnosis takes.
    return typer.Typer(
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


app = _new_app()


@app.callback()
def _about(version: Version = False) -> None:
    """Errors rose: what is the likely cause, and should we roll back?

    \b
    Examples:
      diagnose demo
      diagnose incident checkout --start-time 20m --from ./evidence
      kubectl logs deploy/checkout | diagnose logs -
    """


app.command(short_help="Assess a service: roll back, hold or escalate.")(incident.incident)
app.command()(demo.demo)
app.command()(init.init)
app.command()(doctor.doctor)
app.command()(rollback.rollback)
app.command()(logs.logs)
app.command()(ask.ask)
app.command()(mcp.mcp)
app.command()(replay.replay)
app.add_typer(history.app, name="history")
app.command("eval")(evaluate.evaluate)
app.command()(trust.trust)
app.command()(schema.schema)


def main() -> None:
    _run(app)


def incident_main() -> None:
    alone = _new_app()
    alone.command(no_args_is_help=True, context_settings=app.info.context_settings)(incident.incident)
    _run(alone)


def _run(program: typer.Typer) -> None:
    # Nearly all that a run allocates lives to its end, so looking for garbage often, or at exit, is waste.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        program()
    except DiagnoseError as error:
        from diagnose.render.output import warn

        warn(str(error))
        sys.exit(error.status)
