"""A scan on the terminal: the services that have an anomaly, then the assessment of the likely origin."""

from diagnose.report.grid import grid, plain, show
from diagnose.report.rows import Row
from rules.domain.scan import ScannedService, ScanResult

MAX_ROWS = 12
MAX_NAME = 28


def show_scan(result: ScanResult, verbose: bool) -> None:
    """Print the scan's summary and services. The caller prints the assessment."""
    shown = result.services if verbose else result.services[:MAX_ROWS]
    indent = min(MAX_NAME, max((len(one.service) for one in shown), default=0)) + 2
    rows = [Row(one.service, [_line(one)]) for one in shown]
    if more := len(result.services) - len(shown):
        rows.append(Row("", [f"and {more:,} more; --verbose lists them"]))
    gaps = result.gaps if result.services else result.gaps[1:]  # Else the summary has the first.
    show(
        plain(result.summary, "bold"),
        grid(rows, indent),
        grid([Row("MISSING", gaps)]),
        [""] * bool(result.assessment),
    )


def _line(one: ScannedService) -> str:
    return f"{one.summary}; it depends on {one.explained_by}" if one.explained_by else one.summary
