"""A log that is empty while most are not: the service may never have started."""

from collections.abc import Iterator

from rules.cause.clue import Clue
from rules.cause.scene import Scene
from rules.domain.citations import EvidenceItem


def silence_clues(scene: Scene) -> Iterator[Clue]:
    empty = scene.empty_logs
    # Many a well service has nothing to say, so silence counts only where something went wrong.
    if not scene.unusual or len(empty) >= len(scene.logs.services) / 2:
        return
    for service in empty:
        text = "its log is empty, unlike most others"
        yield Clue(
            service, 0.6 / len(empty), text, (EvidenceItem(source="logs", service=service, text=text),)
        )
