"""Finds and reads the settings file."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from diagnose.config.trust import is_trusted
from diagnose.errors import SettingsError

DEFAULT = Path("diagnose.toml")
MAX_BYTES = 4 * 2**20

RawConfig = dict[str, Any]


@dataclass(frozen=True)
class SettingsFile:
    path: Path | None = None
    defaults: RawConfig = field(default_factory=dict)
    services: dict[str, RawConfig] = field(default_factory=dict)
    trusted: bool = True
    content: bytes = b""

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()

    @property
    def where(self) -> str:
        """The start of a message about this file."""
        return f"{self.path}: " if self.path else ""


def load_file(named: Path | None) -> SettingsFile:
    """The settings file, or an empty one. It is trusted if the user named it, or ran `diagnose trust`."""
    if named is None and (variable := os.environ.get("DIAGNOSE_CONFIG")):
        named = Path(variable)
    if named is None and not DEFAULT.is_file():
        return SettingsFile()
    path = (named or DEFAULT).expanduser()
    content = _read(path)
    defaults = _parse(content, path)
    services = defaults.pop("services", {})
    if not isinstance(services, dict) or not all(isinstance(one, dict) for one in services.values()):
        raise SettingsError(f"{path}: services holds one section for each service, like [services.checkout]")
    spellings: dict[str, str] = {}
    for name in services:
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise SettingsError(
                f"{path}: [services.{first}] and [services.{name}] are one service; merge them"
            )
    return SettingsFile(path, defaults, services, named is not None or is_trusted(path, content), content)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise SettingsError(f"{path} is over {MAX_BYTES >> 20} MiB; is it a settings file?")
    return content


def _parse(content: bytes, path: Path) -> RawConfig:
    import tomllib  # Many runs have no file.

    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except ValueError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from error
    except RecursionError as error:
        raise SettingsError(f"{path} is nested too deeply") from error
