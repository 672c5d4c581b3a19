"""Services that say nothing while others cannot reach something."""

from collections.abc import Iterator

from rules.citations import EvidenceItem
from rules.logs.groups import Logs
from rules.logs.signatures import categorize
from rules.readings import value_of
from rules.suspects.clue import Clue, Scene


def silent_services(logs: Logs, since: float) -> set[str]:
    active = {group.service for group in logs.groups if sum(n for t, n in group.counts if t > since) > 2}
    return set(logs.services) - active


def silence_clues(scene: Scene) -> Iterator[Clue]:
    if not (logs := value_of(scene.evidence.logs)):
        return
    empty = sorted(set(logs.services) - {group.service for group in logs.groups})
    if not empty or len(empty) > len(logs.services) / 2:
        return
    for service in empty:
        text = "its log is empty, unlike those of the others"
        yield Clue(
            service, 0.6 / len(empty), text, (EvidenceItem(source="logs", service=service, text=text),)
        )
