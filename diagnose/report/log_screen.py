"""Shows the groups of one log on the screen."""

from collections.abc import Iterator

from diagnose.pipeline.log_report import GroupReport, LogReport
from diagnose.report.grid import grid, plain, show
from diagnose.report.rows import Row

MAX_PROBLEMS, MAX_HARMLESS = 8, 3


def show_log(report: LogReport, *, everything: bool) -> None:
    problems = [group for group in report.groups if group.trouble]
    harmless = [group for group in report.groups if not group.trouble]
    shown = list(report.groups) if everything else problems[:MAX_PROBLEMS] + harmless[:MAX_HARMLESS]
    events = sum(group.count for group in report.groups)
    heading = (
        f"{events:,} events in {len(report.groups):,} groups, {len(problems):,} with problems. No baseline."
    )
    rows = [Row(f"{group.count:>8,}", list(_lines(group)), clip=not everything) for group in shown]
    if left := len(report.groups) - len(shown):
        rows.append(Row("", [f"and {left:,} more groups; --all lists them"]))
    rows += [
        Row("model", [f"{call.validation.replace('_', ' ')}; rules stand in"])
        for call in report.model_calls
        if call.fallback
    ]
    rows += [Row("MISSING", [report.gap])] if report.gap else []
    show(plain(heading, "bold"), grid(rows))


def _lines(group: GroupReport) -> Iterator[str]:
    if not group.trouble:
        yield group.template
        return
    yield f"{group.category} (by {group.origin}) · {group.summary or group.template}"
    yield f"  line {group.lines[0]}: {group.exception or group.example}"
    if group.own_frame:
        yield f"  at {group.own_frame}"
