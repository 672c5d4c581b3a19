"""Records which settings files the user trusts. Trust is for one content at one path."""

import hashlib
from pathlib import Path

from diagnose.errors import SettingsError
from diagnose.store.home import home, write_private


def is_trusted(path: Path, content: bytes) -> bool:
    try:
        return _trust_file(path).read_bytes() == _digest(content).encode()
    except OSError:
        return False


def trust(path: Path, content: bytes) -> None:
    try:
        write_private(_trust_file(path), _digest(content).encode())
    except OSError as error:
        raise SettingsError(
            f"cannot write to {home()}: {error.strerror}; use --config {path} instead"
        ) from error


def _trust_file(path: Path) -> Path:
    # The file itself is not resolved: a stranger's link to a trusted file would run commands beside the link.
    return home() / "trusted" / _digest(bytes(path.parent.resolve() / path.name))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
