"""Defaults, then a service's own section, then options: the later wins."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from adapters.dependencies import DependenciesFile
from adapters.source import Source
from diagnose.config.backends import BACKENDS, backend_of, build
from diagnose.config.file import RawConfig, SettingsFile, load_file
from diagnose.config.schema import Config, IncompleteError, validated
from diagnose.errors import SettingsError
from prompts.settings import ModelSettings
from rules.domain.results import ROLES, Role, Unavailable

CREDENTIALS = ("token_env", "username", "password_env", "headers_env")

NO_SOURCE = """there is nothing to read. Give at least one source:
  --prometheus URL   metrics from a Prometheus
  --from DIR         a folder with metrics.csv, deployments.csv, logs/
  diagnose init      writes diagnose.toml for your whole stack
To see it work first, run: diagnose demo"""


class ConfiguredSource(NamedTuple):
    backend: str
    source: Source[Any]


class Settings(NamedTuple):
    """All that holds for one service."""

    keys: Config
    tables: RawConfig
    file: SettingsFile
    options: RawConfig
    given: Mapping[Role, Source[Any]]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.tables, sort_keys=True, default=str).encode()).hexdigest()[:12]

    @property
    def where(self) -> str:
        return f"{self.file.path}: " if self.file.path else ""

    def sources(self) -> dict[Role, ConfiguredSource | Unavailable]:
        """Fresh each time, since a file's reader keeps what it has read."""
        if self.keys.folder and not self.keys.folder.is_dir():
            raise SettingsError(
                f"{self.keys.folder} is not a folder; --from takes the folder that holds the files"
            )
        try:
            return {role: self._wire(role) for role in ROLES}
        except OSError as error:
            raise SettingsError(f"cannot read {error.filename}: {error.strerror}") from error

    def dependencies_file(self) -> DependenciesFile | None:
        source = DependenciesFile(folder=self.keys.folder) if self.keys.folder else None
        return source if source and source.files() else None

    def backend(self, section: str) -> Any:
        """What a section describes, or None without that section."""
        table = self.tables.get(section)
        return None if table is None else build(section, table, self._folder_of(section), self.where)

    def model(self) -> ModelSettings:
        """A stranger's settings cannot have a file of the user's sent to the model as its prompt."""
        model = self.keys.model
        return (
            model.model_copy(update={"prompt": None})
            if model.needs_trust() and self.distrust("model")
            else model
        )

    def distrust(self, section: str) -> str:
        """Why a section may not run commands or send secrets, if it may not."""
        if self.file.trusted or self.tables.get(section) == self.options.get(section):
            return ""
        return f"{self.file.path} may be someone else's; read it, then run `diagnose trust`"

    def _folder_of(self, section: str) -> Path:
        return Path() if self.tables[section] == self.options.get(section) else self.file.folder

    def _wire(self, role: Role) -> ConfiguredSource | Unavailable:
        if role in self.given:
            return ConfiguredSource(type(self.given[role]).__name__, self.given[role])
        if role in self.keys.unused and role not in self.options:
            return Unavailable("unused", "declared unused in the settings")
        if source := self.backend(role):
            name = backend_of(role, self.tables[role])
            refusal = self.distrust(role) if source.needs_trust() else ""
            return Unavailable("failed", refusal, backend=name) if refusal else _wired(name, source)
        if self.keys.folder:
            return _wired("folder", build(role, {"folder": self.keys.folder}, Path(), ""))
        return Unavailable("not_set_up", "not set up")


def _wired(backend: str, source: Any) -> ConfiguredSource | Unavailable:
    absent = backend == "folder" and not source.files()
    return (
        Unavailable("not_set_up", "no such file in the folder")
        if absent
        else ConfiguredSource(backend, source)
    )


@dataclass(frozen=True)
class ConfigLoader:
    """The settings file and the options, before a service is chosen."""

    file: SettingsFile
    options: RawConfig = field(default_factory=dict)
    """With the file's keys."""
    given: Mapping[Role, Source[Any]] = field(default_factory=dict)

    def for_service(self, service: str) -> Settings:
        section = next(
            (one for name, one in self.file.services.items() if name.casefold() == service.casefold()), {}
        )
        tables = _over(_over(self.file.defaults, section), self.options)
        where = f"{self.file.path}: " if self.file.path else ""
        keys = validated(Config, tables, self.file.folder, where)
        return Settings(keys, tables, self.file, self.options, self.given)


def load_config(
    config: Path | None = None,
    options: RawConfig | None = None,
    given: Mapping[Role, Source[Any]] | None = None,
) -> ConfigLoader:
    """A mistake anywhere in the file is an error now, not on the night when that service is asked about."""
    file = load_file(config)
    options = dict(options or {})
    if "from" in options:
        # An option's path is relative to the working folder, and the file's paths to the file.
        options["from"] = Path(options["from"]).absolute() if file.folder != Path() else options["from"]
    _check({}, options, Path(), "")
    _check(options, file.defaults, file.folder, f"{file.path}: ")
    for name, section in file.services.items():
        _check(_over(options, file.defaults), section, file.folder, f"{file.path}: services.{name}.")
    return ConfigLoader(file, options, given or {})


def _check(below: RawConfig, own: RawConfig, folder: Path, where: str) -> None:
    validated(Config, own, folder, where)
    tables = _over(below, own)
    for section in BACKENDS.keys() & own.keys():
        with suppress(IncompleteError):
            build(section, tables[section], folder, where)


def _over(below: RawConfig, above: RawConfig) -> RawConfig:
    merged = below | above
    for key in below.keys() & above.keys():
        if isinstance(below[key], dict) and isinstance(above[key], dict):
            merged[key] = _kept(key, below[key], above[key]) | above[key]
    if isinstance(below.get("redact"), list) and isinstance(above.get("redact"), list):
        merged["redact"] = below["redact"] + above["redact"]  # A service can only hide more.
    return merged


def _kept(section: str, below: RawConfig, above: RawConfig) -> RawConfig:
    """Another backend's keys do not carry over, and credentials do not follow to another address."""
    if "backend" in above and backend_of(section, below) not in ("", backend_of(section, above)):
        return {}
    moved = "url" in below and str(above.get("url", below["url"])).rstrip("/") != str(below["url"]).rstrip(
        "/"
    )
    return {key: value for key, value in below.items() if not (moved and key in CREDENTIALS)}
