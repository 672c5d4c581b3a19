"""Options that several commands share.

Command modules import the rest of the product inside their functions, so that `--help` loads none of it.
"""

import inspect
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from diagnose.errors import SettingsError
from diagnose.version import __version__

if TYPE_CHECKING:
    from diagnose.config.loader import ConfigLoader

EXIT_STATUS = {
    "hold": 0,
    "succeeded": 0,
    "failed": 1,
    "rollback": 10,
    "escalate": 11,
    "escalated": 11,
    "refused": 12,
}


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"diagnose {__version__}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
]
FormatOption = Annotated[
    Format, typer.Option("--format", metavar="FORMAT", case_sensitive=False, help="text, json or markdown.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
UseModel = Annotated[
    bool, typer.Option("--use-model", help="Send masked log samples to a model, to categorize them.")
]
NoModel = Annotated[bool, typer.Option("--no-model", help="Use no model, whatever else is set.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Add every rule, query and cited item.")]
ShowPrompt = Annotated[
    bool, typer.Option("--show-prompt", help="Print what the model would get; send nothing.")
]
ExitZero = Annotated[bool, typer.Option("--exit-zero", help="Exit 0 whatever the verdict.")]
SetPolicy = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Try another threshold, such as ratio=5."),
]
ModelName = Annotated[str | None, typer.Option("--model", metavar="NAME", help="Try another model.")]
PromptFile = Annotated[Path | None, typer.Option("--prompt", metavar="FILE", help="Try another prompt.")]
PolicyFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Try this file's policy.")]
Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Settings. Default: $DIAGNOSE_CONFIG, or diagnose.toml."),
]


def _option(
    flag: str, metavar: str, help: str, section: str = "", backend: str = "", key: str = "url"
) -> Any:
    about = {
        "flag": flag,
        "metavar": metavar,
        "help": help,
        "section": section,
        "backend": backend,
        "key": key,
    }
    return field(default=None, metadata=about)


@dataclass(frozen=True)
class SourceOptions:
    """Each stands for one key of the settings file."""

    config: str | None = _option(
        "--config", "FILE", "Settings. Default: $DIAGNOSE_CONFIG, or diagnose.toml.", key=""
    )
    folder: str | None = _option(
        "--from", "DIR", "An evidence folder, for all that nothing else gives.", key="from"
    )
    timezone: str | None = _option("--timezone", "ZONE", "For times without an offset.", key="timezone")
    prometheus: str | None = _option("--prometheus", "URL", "Metrics.", "metrics", "prometheus")
    selector: str | None = _option(
        "--selector", "LABELS", 'Narrow the metrics: namespace="prod".', "metrics", "prometheus", "selector"
    )
    kubernetes: str | None = _option(
        "--kubernetes", "NAMESPACE", "Deployments.", "deployments", "kubernetes", "namespace"
    )
    github: str | None = _option(
        "--github", "OWNER/REPO", "Deployments.", "deployments", "github", "repository"
    )
    argocd: str | None = _option("--argocd", "URL", "Deployments.", "deployments", "argocd")
    git: str | None = _option("--git", "DIR", "Migrations, from a clone.", "migrations", "git", "repository")
    unleash: str | None = _option("--unleash", "URL", "Flags.", "flags", "unleash")
    launchdarkly: str | None = _option(
        "--launchdarkly", "PROJECT", "Flags.", "flags", "launchdarkly", "project"
    )
    opensearch: str | None = _option("--opensearch", "URL", "Logs.", "logs", "opensearch")
    elasticsearch: str | None = _option("--elasticsearch", "URL", "Logs.", "logs", "elasticsearch")
    loki: str | None = _option("--loki", "URL", "Logs.", "logs", "loki")
    pod_logs: str | None = _option(
        "--pod-logs", "NAMESPACE", "Logs, from Kubernetes.", "logs", "kubernetes", "namespace"
    )
    jaeger: str | None = _option("--jaeger", "URL", "Traces.", "traces", "jaeger")
    tempo: str | None = _option("--tempo", "URL", "Traces.", "traces", "tempo")

    def load(self) -> "ConfigLoader":
        from diagnose.config.loader import load_config

        return load_config(Path(self.config) if self.config else None, self.tables())

    def tables(self) -> dict[str, Any]:
        """As the settings file would say it."""
        tables: dict[str, Any] = {}
        for about, value in self._given():
            if about["section"]:
                table = tables.setdefault(about["section"], {"backend": about["backend"]})
                if table["backend"] != about["backend"]:
                    raise typer.BadParameter(
                        f"give one source of {about['section']}", param_hint=about["flag"]
                    )
                table[about["key"]] = value
            elif about["key"]:
                tables[about["key"]] = value
        return tables

    def as_typed(self) -> str:
        return shlex.join(word for about, value in self._given() for word in (about["flag"], value))

    def _given(self) -> list[tuple[Any, str]]:
        return [
            (one.metadata, value) for one in fields(self) if (value := getattr(self, one.name)) is not None
        ]


def with_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Turns a command's `sources` parameter into the options above."""

    @wraps(command)
    def expanded(**values: Any) -> None:
        command(sources=SourceOptions(*(values.pop(one.name) for one in fields(SourceOptions))), **values)

    own = [one for one in inspect.signature(command).parameters.values() if one.name != "sources"]
    parameters = [*own, *(_parameter(one.name, one.metadata) for one in fields(SourceOptions))]
    vars(expanded)["__signature__"] = inspect.Signature(parameters)
    expanded.__annotations__ = {one.name: one.annotation for one in parameters}
    return expanded


def _parameter(name: str, about: Any) -> inspect.Parameter:
    option = typer.Option(about["flag"], metavar=about["metavar"], help=about["help"])
    annotation = Annotated[str | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def model_choice(use_model: bool, no_model: bool) -> bool | None:
    """Return what the two options say. None leaves it to the environment and the settings."""
    return False if no_model else use_model or None


def duration(option: str, text: str | None) -> float:
    """In seconds; 0 if the option was not given."""
    from rules.text.times import parse_duration

    try:
        return 0.0 if text is None else parse_duration(text)
    except ValueError as error:
        raise SettingsError(f"{option}: {error}") from error
