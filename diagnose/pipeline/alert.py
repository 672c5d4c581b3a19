"""The service and the start time, from the body of an Alertmanager webhook."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from diagnose.errors import SettingsError

MAX_BYTES = 16 * 2**20
SERVICE_LABELS = ("service", "service_name", "app", "deployment", "job")


class _Alert(BaseModel):
    status: str = "firing"
    labels: dict[str, str]
    starts_at: AwareDatetime = Field(alias="startsAt")


class _Body(BaseModel):
    version: Literal["4"] = "4"
    alerts: list[_Alert]
    truncated: int = Field(0, alias="truncatedAlerts")


def read_alert(path: Path, service: str | None, labels: tuple[str, ...] = SERVICE_LABELS) -> tuple[str, str]:
    """When it fired, which trails the onset: the run looks for that itself."""
    body = _body(path)
    firing = [alert for alert in body.alerts if alert.status == "firing"]
    if not firing:
        raise SettingsError(f"no alert in {path} is firing; name the service and --start-time instead")
    starts: dict[str, datetime] = {}
    for alert in sorted(firing, key=lambda alert: alert.starts_at):
        starts.setdefault(
            next((alert.labels[label] for label in labels if alert.labels.get(label)), ""), alert.starts_at
        )
    if service is None:
        service = _only_service(sorted(starts.keys() - {""}), body, path, labels)
    return service, starts.get(service, min(starts.values())).isoformat()


def _only_service(names: list[str], body: _Body, path: Path, labels: tuple[str, ...]) -> str:
    if not names:
        raise SettingsError(
            f"no alert in {path} has a label {' or '.join(labels)}; name the service yourself"
        )
    if len(names) > 1 or body.truncated:
        cut = f", and {body.truncated} more alerts were left out of it" if body.truncated else ""
        raise SettingsError(f"{path} names {', '.join(names)}{cut}; say which service you mean")
    return names[0]


def _body(path: Path) -> _Body:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            return _Body.model_validate_json(file.read(MAX_BYTES).decode("utf-8-sig", errors="replace"))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        where = ".".join(map(str, fault["loc"]))
        raise SettingsError(
            f"{path} is not an Alertmanager webhook body ({where or 'JSON'}: {fault['msg']})"
        ) from error
