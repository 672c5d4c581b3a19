"""Routine log lines that stopped while the service's other lines go on: its work is being cut short."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rules.cause.context import RankingContext
from rules.cause.indication import Indication, saturating
from rules.logs.classify.severity import is_problem

LEFT = 0.2
"""A line has stopped when less than this share of the expected is left."""
MIN_EVENTS = 5
CHANCE = 3
"""The surprise that one line in a hundred reaches by chance."""


class _Line(NamedTuple):
    before: int
    since: int
    id: str = ""


def stopped_line_indications(context: RankingContext) -> Iterator[Indication]:
    routine: defaultdict[str, list[_Line]] = defaultdict(list)
    problems: defaultdict[str, list[_Line]] = defaultdict(list)
    for group in context.logs.groups:
        line = _Line(*context.counted(group), group.id)
        if is_problem(group.level, group.template):
            problems[group.service].append(line)
        elif line.before:
            routine[group.service].append(line)
    for service, lines in routine.items():
        for one in _stopped(service, lines, problems[service]):
            yield one._replace(size=one.size * context.quietness(service))


def _stopped(service: str, lines: list[_Line], errors: list[_Line]) -> Iterator[Indication]:
    before, since = sum(line.before for line in lines), sum(line.since for line in lines)
    error = max(errors, key=lambda line: line.since - line.before * since / before, default=_Line(0, 0))
    for line in lines:
        rest = _Line(before - line.before, since - line.since)
        pace = rest.since / rest.before if rest.before else 0
        due = line.before * pace
        if line.before < MIN_EVENTS or line.since >= LEFT * due:
            continue
        surprise = _surprise(line, rest) - CHANCE
        if error.since - error.before * pace >= due / 2:
            text = f"a routine log line gave way to an error ({error.since:,}×)"
            yield Indication(
                "stopped_line", service, 1.2 * saturating(surprise, 3), text, (error.id, line.id)
            )
        else:
            text = f"a routine log line stopped: {line.since:,} where {due:,.0f} were due"
            yield Indication("stopped_line", service, saturating(surprise, 15), text, (line.id,))


def _surprise(line: _Line, rest: _Line) -> float:
    """The log-likelihood ratio against the line's keeping pace with the rest."""
    before, since = line.before + rest.before, line.since + rest.since
    cells = [(row, *cell) for row in (line, rest) for cell in ((row.before, before), (row.since, since))]
    return sum(
        count * math.log(count * (before + since) / ((row.before + row.since) * side))
        for row, count, side in cells
        if count
    )
