"""Reads an Alertmanager or Grafana webhook, and gives the service and the start time that it is about."""

import sys
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from diagnose.config.loader import ConfigLoader
from diagnose.errors import SettingsError
from diagnose.pipeline.services import ANY_SERVICE, list_services
from rules.text.alert_labels import KnownServices, service_of

MAX_BYTES = 16 * 2**20
LISTING_SECONDS = 3.0
"""A source that cannot list its services in this time must not hold up the diagnosis."""


class Alert(BaseModel):
    status: str = "firing"
    labels: dict[str, str]
    starts_at: AwareDatetime = Field(alias="startsAt")
    """When it fired. That trails the onset, which the diagnosis finds itself."""


class Webhook(BaseModel):
    version: Literal["4", "1"] = "4"
    """Alertmanager's and Grafana's."""
    alerts: list[Alert]
    truncated: int = Field(0, alias="truncatedAlerts")

    @property
    def firing(self) -> list[Alert]:
        """The earliest first."""
        return sorted((one for one in self.alerts if one.status == "firing"), key=lambda one: one.starts_at)


def parse_webhook(content: bytes, name: str) -> Webhook:
    try:
        return Webhook.model_validate_json(content.decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        where = ".".join(map(str, fault["loc"])) or "JSON"
        raise SettingsError(
            f"{name} is not an Alertmanager webhook body ({where}: {fault['msg']})"
        ) from error


async def known_services(loader: ConfigLoader) -> Collection[str]:
    """Returns the services that the sources list, and those that have a section in the settings."""
    try:
        listed = (await list_services(loader.for_service(ANY_SERVICE), LISTING_SECONDS)).services
    except SettingsError:
        listed = {}  # Every source may be set under `[services.NAME]`.
    return [*listed, *loader.file.services]


async def read_alert(path: Path, service: str | None, loader: ConfigLoader) -> tuple[str, str]:
    """Returns the service, unless one is given, and the time when its first alert fired."""
    webhook = parse_webhook(_content(path), str(path))
    if not webhook.firing:
        raise SettingsError(f"no alert in {path} is firing; name the service and --start-time instead")
    known = KnownServices([service] if service else await known_services(loader))
    labels = loader.for_service(ANY_SERVICE).config.alert_labels
    starts: dict[str | None, datetime] = {}
    for alert in webhook.firing:
        starts.setdefault(service_of(alert.labels, known, labels), alert.starts_at)
    service = service or _only_service(sorted(filter(None, starts)), webhook, path)
    return service, starts.get(service, min(starts.values())).isoformat()


def _only_service(names: list[str], webhook: Webhook, path: Path) -> str:
    if not names:
        raise SettingsError(
            f"no label in {path} names a service; name the service yourself, or set alert_labels"
        )
    if len(names) > 1 or webhook.truncated:
        cut = f", and {webhook.truncated} more alerts were left out of it" if webhook.truncated else ""
        raise SettingsError(f"{path} names {', '.join(names)}{cut}; say which service you mean")
    return names[0]


def _content(path: Path) -> bytes:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise SettingsError(f"{path} holds over {MAX_BYTES >> 20} MiB; set max_alerts in the receiver")
    return content
