"""`diagnose logs`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from diagnose.cli.options import ConfigOption, Json, NoModel, ShowPrompt, UseModel, model_choice


def logs(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE", help="A log or a JSON or CSV download, gzipped or not; - is standard input."
        ),
    ],
    everything: Annotated[bool, Option("--all", help="List every group, in full.")] = False,
    as_json: Json = False,
    use_model: UseModel = False,
    no_model: NoModel = False,
    show_prompt: ShowPrompt = False,
    config: ConfigOption = None,
) -> None:
    """Group and categorize one log.

    \b
    Examples:
      diagnose logs checkout.log.gz
      kubectl logs deploy/checkout | diagnose logs -
    """
    import asyncio

    from diagnose.config.loader import load_config
    from diagnose.pipeline.categorize import categorize_with_model, model_consent, preload_sdk, prompt_for
    from diagnose.pipeline.log_report import read_log
    from diagnose.report.output import emit, emit_json, warn
    from rules.assess.build import ModelWork
    from rules.text.redaction import Redactor

    settings = load_config(config).for_service(file.name.partition(".")[0])
    consent = model_consent(model_choice(use_model, no_model or show_prompt), settings)
    if consent.warning:
        warn(consent.warning)
    if consent.granted:
        preload_sdk()
    redact, store = settings.config.redact, settings.config.store
    log = read_log(file, Redactor(redact), settings.config.log_format)
    if show_prompt:
        emit(prompt_for(log.problems, settings.model()))
        return
    model = ModelWork()
    if consent.granted:
        model = asyncio.run(categorize_with_model(log.problems, settings.model(), redact, cached=store))
    if as_json:
        # Indented, each event's number would take a line, and longer to write than to find.
        emit_json(log.report(model).model_dump(mode="json"), indent=None)
    else:
        from diagnose.report.log_screen import show_log

        show_log(log.report(model), everything=everything)
        if consent.hint and log.problems:
            emit(consent.hint)
