"""An assessment on one screen: verdict first, and readable without colour."""

import re
from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from diagnose.render.output import emit, printable
from diagnose.render.rows import Row, detail_rows, headline, log_rows, verdict_rows
from rules.assessment import IncidentAssessment

COLOURS = {"rollback": "red", "escalate": "yellow", "hold": "green"}
HEIGHT = 24
WIDEST = 120
NO_BREAK = "\N{NO-BREAK SPACE}"
GLUE = "\N{BRAILLE PATTERN BLANK}"


def show(*parts: RenderableType) -> int:
    """Prints to standard output, and gives the number of lines."""
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = max(20, min(console.width, WIDEST))
    with console.capture() as captured:
        console.print(Group(*parts))
    text = re.sub(r"(?m)(?<! ) +$", "", captured.get().replace(GLUE, " ")).removesuffix("\n")
    emit(text)
    return text.count("\n") + 1


def plain(text: str, style: str = "") -> Text:
    # rich breaks lines at a no-break space too, so a blank that it takes for a letter stands in.
    return Text(printable(text.replace(NO_BREAK, GLUE)), style=style)


def grid(rows: Iterable[Row]) -> Table:
    table = Table.grid(expand=True)
    table.add_column(width=10, no_wrap=True)
    table.add_column(ratio=1, overflow="fold")
    for row in rows:
        for number, line in enumerate(row.lines):
            text = plain(line)
            text.no_wrap, text.overflow = row.clip, "ellipsis" if row.clip else "fold"
            text.highlight_regex("✓", "green")
            text.highlight_regex("✗", "bold red")
            table.add_row(
                plain("" if number else row.label, "bold yellow" if row.label.isupper() else "dim"), text
            )
    return table


class Screen:
    """The verdict can be shown before the model has answered, and the logs below it afterwards."""

    def __init__(self, now: float, verbose: bool = False) -> None:
        self._now, self._verbose = now, verbose
        self._lines = 0

    def verdict(self, a: IncidentAssessment) -> None:
        if self._lines:
            return
        top = Table.grid(expand=True)
        top.add_column(ratio=1, overflow="fold")
        top.add_column(justify="right")
        action = plain(a.recommended_action.upper(), f"bold {COLOURS[a.recommended_action]}")
        top.add_row(
            Text.assemble(action, "  ", plain(headline(a), "bold")), plain(" nothing was executed", "dim")
        )
        advice = [plain(a.what_would_change)] if a.what_would_change else []
        self._lines = show(top, plain(a.summary), *advice, "", grid(verdict_rows(a, self._now)))

    def whole(self, a: IncidentAssessment) -> None:
        self.verdict(a)
        # Two lines a finding, beside the heading and the shell's prompt.
        fitting = len(a.log_findings) if self._verbose else min(3, max(1, (HEIGHT - self._lines - 2) // 2))
        if rows := log_rows(a, fitting):
            show(grid(rows))
        if self._verbose:
            show("", grid(detail_rows(a)))
