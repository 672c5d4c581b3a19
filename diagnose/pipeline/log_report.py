"""One log by itself: its groups, each with a category."""

import sys
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from typing import Literal

from adapters.logs.stream import LogStream
from diagnose.errors import SettingsError
from rules.assess.build import ModelWork
from rules.domain.base import Frozen
from rules.domain.findings import LogFinding, ModelCall
from rules.domain.logs import LogGroup, Logs
from rules.logs.classify.categories import Category
from rules.logs.classify.explain import example_of
from rules.logs.classify.signatures import categorize
from rules.logs.classify.unusual import Unusual, find_unusual
from rules.logs.group.single import group_log
from rules.text.redaction import Redactor


class GroupReport(Frozen):
    id: str
    template: str
    count: int
    level: str
    trouble: bool
    category: Category
    origin: Literal["model", "rules"]
    summary: str | None
    """The model's, if it read this group."""
    example: str
    lines: tuple[int, ...]
    """The first line of each event, counted from 1."""


class LogReport(Frozen):
    groups: tuple[GroupReport, ...]
    """Trouble first, most telling first; then the harmless, commonest first."""
    gap: str
    model_calls: tuple[ModelCall, ...]


@dataclass(frozen=True)
class GroupedLog:
    logs: Logs
    lines: dict[str, tuple[int, ...]]
    trouble: tuple[Unusual, ...]
    gap: str

    def report(self, model: ModelWork) -> LogReport:
        said = {name: finding for finding in model.findings for name in finding.event_ids}
        troubled = {item.group.id: item.group for item in self.trouble}
        rest = sorted(
            (g for g in self.logs.groups if g.id not in troubled), key=lambda g: -len(self.lines[g.id])
        )
        groups = [self._group(g, g.id in troubled, said.get(g.id)) for g in (*troubled.values(), *rest)]
        return LogReport(groups=tuple(groups), gap=self.gap, model_calls=model.calls)

    def _group(self, group: LogGroup, trouble: bool, finding: LogFinding | None) -> GroupReport:
        by_rules = categorize(example_of(group)) if trouble else "unknown"
        return GroupReport(
            id=group.id,
            template=group.template,
            count=len(self.lines[group.id]),
            level=group.level,
            trouble=trouble,
            category=finding.category if finding else by_rules,
            origin="model" if finding else "rules",
            summary=finding.summary if finding else None,
            example=example_of(group),
            lines=self.lines[group.id],
        )


def read_log(path: Path, redact: Redactor) -> GroupedLog:
    """`-` is standard input."""
    piped = str(path) == "-"
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) if piped else path.open("rb") as file:
            stream = LogStream(file)
            logs, lines, gap = group_log(stream, "stdin" if piped else path.name, redact, UTC)
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from error
    return GroupedLog(logs, lines, find_unusual(logs, None, None), "; ".join(filter(None, [stream.gap, gap])))
