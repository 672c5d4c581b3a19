"""The base of the sources that read an evidence folder, and the files that none of them reads."""

from abc import abstractmethod
from collections.abc import Collection
from datetime import tzinfo
from pathlib import Path
from typing import Generic

from adapters.source import Query, SettingsPath, Source, SourceError, T
from adapters.transport.threads import in_thread
from rules.domain.results import Available
from rules.text.strings import first_few
from rules.text.times import Duration

SUBFOLDERS = ("logs", "runbooks")
MAX_NAMED = 8
_NOT_EVIDENCE = (*SUBFOLDERS, "diagnose.toml")


class FolderSource(Source[T], Generic[T]):
    """One role's files in an evidence folder."""

    folder: SettingsPath
    timeout: Duration = 600.0
    """Files are read whole; this only ends a read that hangs, as on a dead network share."""

    @abstractmethod
    def files(self) -> list[Path]:
        """This role's files. With none, the role is not set up."""

    @abstractmethod
    def read_files(self, query: Query) -> Available[T]:
        """The blocking read."""

    def newest(self, zone: tzinfo) -> float | None:
        """The time of the newest evidence here, if it is known. It never raises."""
        return None

    async def read(self, query: Query) -> Available[T]:
        try:
            return await in_thread(lambda: self.read_files(query))
        except OSError as error:
            raise SourceError(
                f"cannot read {error.filename or self.folder}: {error.strerror or error}"
            ) from error
        except MemoryError:
            pass  # Leaving the handler frees what was read.
        names = " and ".join(path.name for path in self.files()[:3])
        raise SourceError(f"there is not enough memory to read {names}; export a shorter window")


def unread_files(folder: Path, read: Collection[Path]) -> str:
    """The names of the folder's files that are not among `read`, or an empty string. Hidden ones aside."""
    known = {path.absolute() for path in read}
    names = [
        f"{path.relative_to(folder)}{'/' * path.is_dir()}"
        for parent in (folder, *(folder / name for name in SUBFOLDERS))
        for path in sorted(parent.glob("[!.]*"))
        if path.absolute() not in known and not (parent == folder and path.name in _NOT_EVIDENCE)
    ]
    return first_few(names, MAX_NAMED)
