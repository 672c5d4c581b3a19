"""A run as one portable, redacted document. Every later release must open what an earlier one wrote."""

import gzip
import stat
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from diagnose.errors import RecordingError
from diagnose.store.home import write_private
from rules.assess.build import Context, ModelWork
from rules.assess.similar import Digest
from rules.domain.assessment import IncidentAssessment
from rules.domain.evidence import Evidence
from rules.domain.steps import Step
from rules.domain.thresholds import Thresholds
from rules.measure.traffic import Traffics, labelled

FORMAT = 2
MAX_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Recording:
    """All that a replay needs."""

    format: int
    digest: Digest
    """With the review, if there is one."""
    evidence: Evidence
    thresholds: Thresholds
    context: Context
    model: ModelWork
    steps: tuple[Step, ...]
    assessment: dict[str, Any]
    """As the user got it. Plain JSON, so that it stays whole however the type changes."""


def check_replaceable(path: Path) -> None:
    """A slip after `--record` must not cost the user a file."""
    try:
        status = path.stat()
    except OSError:
        return
    with suppress(RecordingError):
        if stat.S_ISREG(status.st_mode) and (not status.st_size or read_recording(path)):
            return
    raise RecordingError(f"{path} exists and is no recording; name another file for --record")


def write_recording(recording: Recording, path: Path) -> None:
    """Packed if the name ends in `.gz`."""
    content = to_json(recording)
    try:
        write_private(path, gzip.compress(content, 3, mtime=0) if path.suffix == ".gz" else content)
    except OSError as error:
        raise RecordingError(f"cannot write {path}: {error.strerror}") from error


def read_recording(path: Path) -> Recording:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise RecordingError(f"{path} is damaged: its gzip data is cut short or broken") from error
    except OSError as error:
        raise RecordingError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise RecordingError(f"{path} holds over {MAX_BYTES >> 20} MiB, which no recording does")
    return parse_recording(content, str(path))


def parse_recording(content: bytes, name: str) -> Recording:
    try:
        document = from_json(content, allow_inf_nan=False)
    except ValueError as error:
        raise RecordingError(f"{name} is damaged, or is no recording: it is not JSON") from error
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise RecordingError(f"{name} is no recording: it has no format number. --record FILE writes one")
    if version > FORMAT:
        raise RecordingError(
            f"{name} has format {version}, newer than this release's {FORMAT}; upgrade diagnose"
        )
    try:
        if version == 1:
            _upgrade(document)
        return TypeAdapter(Recording).validate_python(document)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        raise RecordingError(
            f"{name} is damaged at {'.'.join(map(str, fault['loc'][:2]))}: {fault['msg']}"
        ) from error


def _upgrade(document: dict[str, Any]) -> None:
    evidence = document.get("evidence", {})
    if "value" in (metrics := evidence.get("metrics", {})):
        metrics["value"] = labelled(TypeAdapter(Traffics).validate_python(metrics["value"]))
    for one in evidence.get("deployments", {}).get("value", {}).get("deployments", ()):
        one["rollback_command"] = one.pop("way_back", "")
        one["provenance"] = "option" if one.pop("stated", False) else "source"
        one["migration_provenance"] = "option" if one["migration_note"] == "the operator's word" else "source"
    document["format"] = FORMAT


def assessment_of(recording: Recording) -> IncidentAssessment:
    try:
        return IncidentAssessment.model_validate(recording.assessment)
    except ValidationError as error:
        raise RecordingError("the recorded assessment is damaged; `diagnose replay` makes it anew") from error
