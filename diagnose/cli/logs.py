"""`diagnose logs`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from diagnose.cli.options import Config, Json, NoModel, ShowPrompt


def logs(
    file: Annotated[Path, Argument(metavar="FILE", help="A log, plain or gzip; - is standard input.")],
    everything: Annotated[bool, Option("--all", help="List every group, in full.")] = False,
    as_json: Json = False,
    no_model: NoModel = False,
    show_prompt: ShowPrompt = False,
    config: Config = None,
) -> None:
    """Group and categorize one log.

    \b
    Examples:
      diagnose logs checkout.log.gz
      kubectl logs deploy/checkout | diagnose logs -
    """
    import asyncio

    from diagnose.config.loader import load_config
    from diagnose.pipeline.categorize import api_key, ask_inner_model, prompt_for
    from diagnose.pipeline.log_report import read_log
    from diagnose.report.output import emit, emit_json
    from rules.assess.build import ModelWork
    from rules.text.redaction import Redactor

    settings = load_config(config).for_service(file.name.partition(".")[0])
    keys = settings.keys
    log = read_log(file, Redactor(keys.redact))
    if show_prompt:
        emit(prompt_for(log.trouble, settings.model()))
        return
    model = ModelWork()
    if api_key() and not no_model:
        model = asyncio.run(ask_inner_model(log.trouble, settings.model(), keys.redact, cached=keys.store))
    if as_json:
        # Indented, each event's number would take a line, and longer to write than to find.
        emit_json(log.report(model).model_dump(mode="json"), indent=None)
    else:
        from diagnose.report.log_screen import show_log

        show_log(log.report(model), everything=everything)
