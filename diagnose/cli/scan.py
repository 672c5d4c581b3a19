"""`diagnose scan`: finds the services that have an anomaly, and diagnoses the likely origin."""

import typer

from diagnose.cli.options import (
    EXIT_STATUS,
    BaselineSince,
    EndTime,
    ExitZero,
    Format,
    FormatOption,
    Json,
    NoModel,
    NoStore,
    SourceOptions,
    StartTime,
    UseModel,
    Verbose,
    model_choice,
    with_source_options,
)


@with_source_options
def scan(
    sources: SourceOptions,
    start_time: StartTime = None,
    end_time: EndTime = None,
    baseline_since: BaselineSince = None,
    output: FormatOption = Format.TEXT,
    as_json: Json = False,
    verbose: Verbose = False,
    use_model: UseModel = False,
    no_model: NoModel = False,
    no_store: NoStore = False,
    exit_zero: ExitZero = False,
) -> None:
    """Find what is broken, with no service named.

    \b
    Example:
      diagnose scan --prometheus http://localhost:9090

    Lists the services that have an anomaly, and diagnoses the likely origin.

    Exit status: that of the diagnosis; 0 if all are well, 11 if they could not be read.
    """
    import asyncio

    from diagnose.pipeline import scan as pipeline
    from diagnose.pipeline.incident import Mode
    from diagnose.pipeline.request import Request
    from diagnose.pipeline.services import ANY_SERVICE
    from diagnose.report.presenter import Presenter

    request = Request(ANY_SERVICE, start_time, end_time, baseline_since=baseline_since)
    mode = Mode(model_choice(use_model, no_model), not no_store, rollback_options=sources.as_typed())
    # In JSON mode it shows progress, but no early verdict: that may be of a service that is not the origin.
    with Presenter("json") as progress:
        result = asyncio.run(pipeline.scan(request, sources.load(), mode, progress))
    Presenter("json" if as_json else output.value, verbose).scan(result)
    raise typer.Exit(0 if exit_zero else EXIT_STATUS[result.action])
