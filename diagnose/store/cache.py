"""Keeps the model's valid answers on disk, so that asking again during an incident is instant and free."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from diagnose.store.home import write_private


@dataclass(frozen=True)
class FileCache:
    """A private file for each answer. A full or read-only disk only makes misses."""

    folder: Path

    def get(self, key: str) -> str | None:
        try:
            return (self.folder / key).read_text(encoding="utf-8")
        except (OSError, UnicodeDecodeError):
            return None

    def put(self, key: str, value: str) -> None:
        with suppress(OSError):
            write_private(self.folder / key, value.encode())
