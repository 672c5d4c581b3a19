"""Where state lives, and the one way to write it."""

import os
import tempfile
from pathlib import Path


def home() -> Path:
    if folder := os.environ.get("DIAGNOSE_HOME"):
        return Path(folder).expanduser()
    from platformdirs import user_data_path

    return user_data_path("diagnose", appauthor=False)


def write_private(path: Path, content: bytes) -> None:
    """All of it or none of it, readable by this user alone. Raises `OSError`."""
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
