"""Routine log lines that stopped while the service's other lines go on: its work is being cut short."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rules.citations import EvidenceItem
from rules.logs.severity import is_trouble
from rules.readings import value_of
from rules.suspects.clue import Clue, Scene, clearness

LEFT = 0.2
"""A line has stopped when less than this share of the expected is left."""


class _Line(NamedTuple):
    before: int
    since: int
    id: str


def lost_line_clues(scene: Scene) -> Iterator[Clue]:
    logs, split = value_of(scene.evidence.logs), scene.evidence.window.interval_of(scene.onset)
    lines = defaultdict(list)
    for group in logs.groups if logs else ():
        before = sum(count for time, count in group.counts if time < split)
        if before and not is_trouble(group.level, group.template):
            lines[group.service].append(
                _Line(before, sum(count for _, count in group.counts) - before, group.id)
            )
    for service, own in lines.items():
        all_before, all_since = sum(line.before for line in own), sum(line.since for line in own)
        for line in own:
            if line.before == all_before:
                continue
            scale = (all_since - line.since) / (all_before - line.before)
            expected = line.before * scale
            if line.since >= LEFT * expected:
                continue
            deviations = (expected - line.since) / math.sqrt((line.before + line.since) * scale)
            text = f"a routine log line stopped: {line.since:,} where {expected:,.0f} were due"
            yield Clue(service, 0.6 * clearness(deviations), text, (line.id,))
