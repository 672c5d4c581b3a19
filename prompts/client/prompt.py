"""Loads a prompt from a file, with a revision that changes whenever its text does."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Prompt:
    text: str
    revision: str
    """The file's name and a hash of its text."""


def load_prompt(path: Path) -> Prompt:
    text = path.read_text(encoding="utf-8").strip()
    return Prompt(text, f"{path.stem}-{hashlib.sha256(text.encode()).hexdigest()[:8]}")
