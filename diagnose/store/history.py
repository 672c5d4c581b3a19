"""Stored runs: one recording each, and beside it a digest that is quick to list."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from diagnose.errors import RecordingError
from diagnose.store.home import home, write_private
from diagnose.store.recording import Recording, read_recording, write_recording
from rules.assess.similar import Digest

SUFFIX = ".json.gz"


def store(recording: Recording) -> None:
    save(recording, _folder() / f"{recording.digest.run_id}{SUFFIX}")


def save(recording: Recording, path: Path) -> None:
    # The digest is only a copy: without it, the recording is read. So it goes first and comes back last.
    stored = path.parent == _folder()
    if stored:
        with suppress(OSError):
            _digest_path(path).unlink()
    write_recording(recording, path)
    if stored:
        with suppress(OSError):
            write_private(_digest_path(path), recording.digest.model_dump_json().encode())


def amend(path: Path, **changes: object) -> Digest:
    """Add what was learnt after the run, such as a review."""
    recording = read_recording(path)
    digest = recording.digest.model_copy(update=changes)
    save(replace(recording, digest=digest), path)
    return digest


def locate(run_or_file: str) -> Path:
    """A file, or else a stored run."""
    with suppress(OSError):
        if Path(run_or_file).is_file():
            return Path(run_or_file)
    if not re.fullmatch(r"[0-9a-f]+|latest", run_or_file):
        raise RecordingError(f"there is no file {run_or_file}, and that is no run's id")
    return locate_run(run_or_file)


def locate_run(run: str) -> Path:
    """By its id, the start of its id, or `latest`."""
    if run == "latest" and (runs := sorted(digests(), key=lambda digest: digest.ran_at)):
        run = runs[-1].run_id
    found = [path for path in stored_paths() if run and path.name.startswith(run)]
    if len(found) > 1:
        raise RecordingError(f"{len(found)} runs begin with {run}; give more of the id")
    if not found:
        raise RecordingError(f"no stored run is {run}; `diagnose history` lists them")
    return found[0]


def digests(most: int | None = None) -> Iterator[Digest]:
    """Of the runs that open, those written last first."""
    for path in sorted(stored_paths(), key=_written, reverse=True)[:most]:
        try:
            yield Digest.model_validate_json(_digest_path(path).read_bytes())
        except (OSError, ValidationError):
            with suppress(RecordingError):
                yield read_recording(path).digest


def prune(before: float, *, reviewed: bool) -> list[str]:
    """A run that does not open is left alone: a newer release may have written it."""
    old = [one for one in digests() if one.ran_at.timestamp() < before and (reviewed or not one.review)]
    for leftover in (*_folder().glob(".draft-*"), *(home() / "cache").glob("*")):
        if _written(leftover) < before:
            with suppress(OSError):
                leftover.unlink()
    return [delete(locate_run(one.run_id)) for one in old]


def delete(path: Path) -> str:
    """Gives the run's id."""
    try:
        path.unlink(missing_ok=True)
        _digest_path(path).unlink(missing_ok=True)
    except OSError as error:
        raise RecordingError(f"cannot delete {path}: {error.strerror}") from error
    return path.name.removesuffix(SUFFIX)


def _folder() -> Path:
    return home() / "runs"


def stored_paths() -> list[Path]:
    try:
        return [path for path in _folder().iterdir() if path.name.endswith(SUFFIX)]
    except OSError:
        return []


def _digest_path(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(SUFFIX) + ".digest")


def _written(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0  # Another process has just deleted it.
