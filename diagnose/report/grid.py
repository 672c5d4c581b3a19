"""Labelled rows of plain text, laid out for the terminal's width."""

import textwrap
from collections.abc import Iterable, Iterator
from io import StringIO
from typing import Any

from rich.console import Console
from rich.text import Text

from diagnose.report.output import emit, printable
from diagnose.report.rows import NEXT, NO_BREAK, Row

WIDEST = 120
LABEL = 10


def width() -> int:
    return max(2 * LABEL, min(Console().width, WIDEST))


def show(*parts: Iterable[Text]) -> None:
    """Print the lines in colour. They go through `emit`, which handles a failed write."""
    text, real = StringIO(), Console()
    colours: Any = real.color_system
    Console(file=text, color_system=colours, no_color=real.no_color, soft_wrap=True).print(
        Text("\n").join(line for part in parts for line in part)
    )
    emit(text.getvalue(), end="")


def plain(text: str, style: str = "") -> list[Text]:
    return [Text(line, style) for line in _wrapped(text, width())]


def grid(rows: Iterable[Row], indent: int = LABEL) -> list[Text]:
    columns = width() - indent
    return [line for row in rows for line in _labelled(row, indent, columns)]


def _labelled(row: Row, indent: int, columns: int) -> Iterator[Text]:
    label = Text(printable(row.label), "bold yellow" if row.label.isupper() else "dim")
    for part in (part for line in row.lines for part in _fitted(line, row, columns)):
        text = Text.assemble(label, " " * max(1, indent - len(label)), part)
        text.highlight_regex("✓", "not dim green")
        text.highlight_regex("✗", "not dim bold red")
        yield text
        label = Text()


def _fitted(line: str, row: Row, columns: int) -> list[Text]:
    if row.label == NEXT:
        return [Text(printable(line))]  # A command that was broken in two would be pasted in part.
    if not row.clip:
        return [Text(part) for part in _wrapped(line, columns)]
    text = Text(printable(line))
    text.truncate(columns, overflow="ellipsis")
    return [text]


def _wrapped(text: str, columns: int) -> list[str]:
    safe = NO_BREAK.join(map(printable, text.split(NO_BREAK)))
    return [line.replace(NO_BREAK, " ") for line in textwrap.wrap(safe, columns, break_on_hyphens=False)] or [
        ""
    ]
