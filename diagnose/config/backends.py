"""Every backend, one line each. They are named, not imported, so that a run loads only its own."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from diagnose.config.file import RawConfig
from diagnose.config.schema import IncompleteError, validated
from diagnose.errors import SettingsError

BACKENDS = {
    "metrics": {
        "prometheus": "adapters.metrics.prometheus:Prometheus",
        "command": "adapters.command:MetricsCommand",
        "folder": "adapters.metrics.files:MetricsFile",
    },
    "deployments": {
        "kubernetes": "adapters.deployments.kubernetes:Kubernetes",
        "github": "adapters.deployments.github:GitHub",
        "argocd": "adapters.deployments.argocd:ArgoCD",
        "command": "adapters.command:DeploymentsCommand",
        "folder": "adapters.deployments.files:DeploymentsFile",
    },
    "migrations": {
        "git": "adapters.deployments.git:GitMigrations",
    },
    "flags": {
        "unleash": "adapters.flags.unleash:Unleash",
        "launchdarkly": "adapters.flags.launchdarkly:LaunchDarkly",
        "command": "adapters.command:FlagsCommand",
        "folder": "adapters.flags.files:FlagsFile",
    },
    "logs": {
        "opensearch": "adapters.logs.opensearch:OpenSearch",
        "elasticsearch": "adapters.logs.opensearch:OpenSearch",
        "loki": "adapters.logs.loki:Loki",
        "kubernetes": "adapters.logs.pods:PodLogs",
        "command": "adapters.command:LogsCommand",
        "folder": "adapters.logs.files:LogFiles",
    },
    "traces": {
        "jaeger": "adapters.traces.jaeger:Jaeger",
        "tempo": "adapters.traces.tempo:Tempo",
        "command": "adapters.command:TracesCommand",
        "folder": "adapters.traces.files:TraceFiles",
    },
    "runbooks": {
        "command": "adapters.command:RunbooksCommand",
        "folder": "adapters.runbooks.files:RunbookFiles",
    },
    "rollback": {
        "kubernetes": "adapters.rollback.kubernetes:KubernetesRollback",
        "command": "adapters.rollback.command:CommandRollback",
    },
}

USUAL = {"metrics": "prometheus", "migrations": "git"}


def backend_of(section: str, table: RawConfig) -> str:
    implied = next((key for key in ("command", "folder") if key in table), USUAL.get(section, ""))
    return str(table.get("backend", implied)).lower()


def build(section: str, table: RawConfig, folder: Path, where: str) -> Any:
    """The backend that a section of the settings describes."""
    name, choices = backend_of(section, table), BACKENDS[section]
    if name not in choices:
        kind = SettingsError if name else IncompleteError
        raise kind(f"{where}{section}.backend must be one of {', '.join(choices)}")
    keys = {key: value for key, value in table.items() if key != "backend"}
    return validated(resolve_name(choices[name]), keys, folder, f"{where}{section}.")
