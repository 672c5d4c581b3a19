"""Writes all output, so that outside text cannot control a terminal or a CI runner."""

import json
import os
import re
import shutil
import sys
import textwrap
from typing import TextIO

from diagnose.errors import OutputError

_IN_ASCII = str.maketrans(
    {"×": "x", "→": ">", "·": "-", "…": "~", "–": "-", "✓": "+", "✗": "x", "▲": "^"}
    | dict(zip("▁▂▃▄▅▆▇█", "_.:-=+*#", strict=True))
)
_CI_COMMAND = re.compile(r"(?<=#)#(?=\w{0,20}\[)|(?<=:):(?<![\w:>)]::)(?=[A-Za-z][\w-]{0,40}(?:::|\s))")
"""The second character of `##[error]`, `##vso[…]` or `::error::`, which CI runners obey in a job's output."""


def printable(text: str) -> str:
    """Return `text` as one line, with control codes and marks that reorder text written as escapes."""
    if text.isprintable():
        return text
    spaced = " ".join(text.replace("\t", " ").split("\n"))
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in spaced)


def emit(text: str, stream: TextIO | None = None, end: str = "\n") -> None:
    """Write to `stream` or standard output. A closed pipe is no error: the exit status still counts."""
    stream = stream or sys.stdout
    text = _CI_COMMAND.sub(" ", text)
    encoding = (stream.encoding or "ascii").lower()
    if not encoding.startswith("utf"):
        text = text.translate(_IN_ASCII)
    try:
        stream.write(text.encode(encoding, "replace").decode(encoding) + end)
        stream.flush()
    except OSError as error:
        # Otherwise Python would fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise OutputError(f"cannot write the result: {error.strerror}") from error


def emit_json(document: object, indent: int | None = 2) -> None:
    """Write one JSON document. Escapes disarm CI commands in it without changing any value."""
    text = json.dumps(document, indent=indent, allow_nan=False)
    emit(_CI_COMMAND.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def warn(message: str) -> None:
    tell(f"diagnose: {message}")


def tell(text: str, stream: TextIO | None = None) -> None:
    """Write a message, by default to standard error. On a terminal, lines break between words."""
    stream = stream or sys.stderr
    lines = [printable(line) for line in text.split("\n")]
    if stream.isatty():
        columns = shutil.get_terminal_size().columns
        lines = [
            textwrap.fill(line, columns, break_long_words=False, break_on_hyphens=False) for line in lines
        ]
    emit("\n".join(lines), stream)
