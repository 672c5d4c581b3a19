"""An assessment on one screen: verdict first, and readable without colour."""

from rich.text import Text

from diagnose.report.grid import grid, plain, show, width
from diagnose.report.rows import Row, detail_rows, headline, log_rows, verdict_rows
from rules.domain.assessment import IncidentAssessment

COLOURS = {"rollback": "red", "escalate": "yellow", "hold": "green"}
HEIGHT = 23
"""The shell's prompt takes the last of 24 lines."""
NO_EFFECT = "nothing was executed"
SPARE = (("runbook", 1), ("cause", 2), ("before", 1), ("cause", 1), ("before", 0), ("worst", 0), ("notes", 1))
"""On a full screen, rows are cut to so many lines, in this order. What is missing is never cut."""


class Screen:
    """The verdict can be shown before the model has answered, and the logs below it afterwards."""

    def __init__(self, now: float, verbose: bool = False) -> None:
        self._now, self._verbose = now, verbose
        self._lines = 0

    def verdict(self, a: IncidentAssessment) -> None:
        if self._lines:
            return
        top = [
            *_title(a),
            *plain(a.summary),
            *(plain(a.what_would_change) if a.what_would_change else []),
            Text(),
        ]
        rows = verdict_rows(a, self._now, narrow=width() < 80)
        room = HEIGHT - len(top) - len(grid(log_rows(a, 1)))
        body = grid(rows if self._verbose else _fitting(rows, room))
        show(top, body)
        self._lines = len(top) + len(body)

    def whole(self, a: IncidentAssessment) -> None:
        self.verdict(a)
        # Two lines a finding, below their heading.
        most = len(a.log_findings) if self._verbose else min(3, max(1, (HEIGHT - self._lines - 1) // 2))
        details = [Text(), *grid(detail_rows(a))] if self._verbose else []
        if lines := [*grid(log_rows(a, most)), *details]:
            show(lines)


def _title(a: IncidentAssessment) -> list[Text]:
    action = a.recommended_action
    lines = plain(f"{action.upper()}  {headline(a)}", "bold")
    lines[0].stylize(COLOURS[action], 0, len(action))
    if (gap := width() - lines[-1].cell_len) > len(NO_EFFECT):
        lines[-1].append(NO_EFFECT.rjust(gap), "not bold dim")
    return lines


def _fitting(rows: list[Row], room: int) -> list[Row]:
    for label, lines in SPARE:
        if len(grid(rows)) <= room:
            break
        rows = [row._replace(lines=row.lines[:lines]) if row.label == label else row for row in rows]
    return rows
