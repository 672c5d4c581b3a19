"""One line on standard error that says what a run is waiting for."""

import shutil
import sys
from typing import Any, Self

from diagnose.report.output import emit, printable
from rules.domain.results import Available, Role, SourceResult


class StatusLine:
    """A line that rewrites itself and is erased at the end. It appears only on a terminal."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._length = 0
        self._sources: dict[Role, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def source(self, role: Role, result: SourceResult[Any] | None) -> None:
        self._sources[role] = "…" if result is None else "✓" if isinstance(result, Available) else "✗"
        self.say("reading  " + "  ".join(f"{name} {mark}" for name, mark in self._sources.items()))

    def say(self, text: str) -> None:
        if self._live and (text or self._length):
            line = printable(text)[: shutil.get_terminal_size().columns - 1]
            emit(f"\r{line.ljust(self._length)}\r", sys.stderr, end="")
            self._length = len(line)

    def clear(self) -> None:
        self.say("")
