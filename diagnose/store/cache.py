"""The model's valid answers, kept on disk so that looking again during an incident is instant and free."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory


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
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            with TemporaryDirectory(dir=self.folder) as scratch:
                draft = Path(scratch, key)
                draft.touch(mode=0o600)
                draft.write_text(value, encoding="utf-8")
                draft.replace(self.folder / key)
