"""Builds backends from the sections of the settings that describe them."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from adapters.registry import SECTIONS, Backend, PluginError, backends_for, find_backend
from diagnose.config.file import RawConfig
from diagnose.config.schema import IncompleteError, validated
from diagnose.errors import SettingsError

SOURCE_KEYS = frozenset({*SECTIONS, "from", "repository"})
"""The keys of the settings that describe backends."""
DEFAULT_BACKENDS = {"metrics": "prometheus", "migrations": "git"}


def tables_in(section: RawConfig | list[RawConfig] | None) -> list[RawConfig]:
    """One table for each backend, whether the section was written as `[logs]` or as `[[logs]]`."""
    if section is None:
        return []
    return section if isinstance(section, list) else [section]


def backend_name(section: str, table: RawConfig) -> str:
    """The backend that a table names or implies. Empty if there is none."""
    implied = next((key for key in ("command", "folder") if key in table), DEFAULT_BACKENDS.get(section, ""))
    return str(table.get("backend", implied)).lower()


def backend_of(section: str, table: RawConfig, where: str = "") -> Backend:
    """The registry's entry for a table. `where` starts the message of a `SettingsError`."""
    name = backend_name(section, table)
    try:
        if name and (backend := find_backend(section, name)):
            return backend
        choices = ", ".join(backend.name for backend in backends_for(section))
    except PluginError as error:
        raise SettingsError(str(error)) from error
    kind = SettingsError if name else IncompleteError
    raise kind(f"{where}{section}.backend must be one of {choices}")


def settings_class(backend: Backend) -> type[BaseModel]:
    try:
        found: type[BaseModel] = resolve_name(backend.settings_class)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingsError(f"the backend {backend.name} cannot be loaded: {error}") from error
    return found


def build(section: str, table: RawConfig, folder: Path, where: str) -> Any:
    """The backend that a table describes. Its paths start at `folder`."""
    values = {key: value for key, value in table.items() if key != "backend"}
    return validated(settings_class(backend_of(section, table, where)), values, folder, f"{where}{section}.")
