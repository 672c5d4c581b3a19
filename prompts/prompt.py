"""A prompt's text, and the revision by which a change of behaviour is traced to it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Prompt:
    text: str
    revision: str
    """The file's name and a hash of its text, so that an edit is a new revision even if nobody renames it."""


def load_prompt(path: Path) -> Prompt:
    text = path.read_text(encoding="utf-8").strip()
    return Prompt(text, f"{path.stem}-{hashlib.sha256(text.encode()).hexdigest()[:8]}")
