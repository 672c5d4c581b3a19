"""Deployments and flag changes shortly before the onset, and crashes around it."""

from collections.abc import Iterator

from rules.cause.clue import Clue, short
from rules.cause.scene import Scene
from rules.domain.citations import EvidenceItem
from rules.domain.results import value_of
from rules.text.times import clock, moment, span


def deployment_clues(scene: Scene) -> Iterator[Clue]:
    rollouts = value_of(scene.evidence.deployments)
    for deployment in rollouts.deployments if rollouts else ():
        ended = deployment.finished or (
            scene.onset if deployment.status == "in_progress" else deployment.time
        )
        since, until = (
            deployment.time - scene.thresholds.clock_skew,
            ended + scene.thresholds.deployment_window,
        )
        if deployment.status != "failed" and since <= scene.onset <= until:
            text = f"{short(deployment.version, 26)} was deployed {_when(deployment.time, scene)}"
            cited = deployment.evidence_id(scene.service)
            yield Clue(deployment.service, _weight(deployment.service, scene), text, (cited,))


def flag_clues(scene: Scene) -> Iterator[Clue]:
    for change in value_of(scene.evidence.flags) or ():
        if -scene.thresholds.clock_skew <= scene.onset - change.time <= scene.thresholds.flag_window:
            service = change.service or scene.service
            said = f"flag {change.flag}: {change.old or '?'} → {change.new or '?'}"
            item = EvidenceItem(source="flags", service=service, text=said, time=moment(change.time))
            text = f"flag {short(change.flag, 26)} changed {_when(change.time, scene)}"
            yield Clue(service, _weight(service, scene), text, (item,))


def crash_clues(scene: Scene) -> Iterator[Clue]:
    rollouts = value_of(scene.evidence.deployments)
    for crash in rollouts.crashes if rollouts else ():
        if scene.onset - scene.thresholds.deployment_window <= crash.time <= scene.window.end:
            said = f"{crash.reason}: {crash.detail}" if crash.detail else crash.reason
            item = EvidenceItem(
                source="deployments", service=crash.service, text=said, time=moment(crash.time)
            )
            text = f"a container crashed at {clock(crash.time)} UTC: {short(crash.reason)}"
            yield Clue(crash.service, 0.7, text, (item,))


def _weight(service: str, scene: Scene) -> float:
    """Something is always changing somewhere, so a change elsewhere says less."""
    return 0.6 if service == scene.service else 0.3


def _when(time: float, scene: Scene) -> str:
    anchor = "the onset" if scene.measured else "the start time"
    return f"{span(scene.onset - time)} before {anchor}" if scene.onset - time >= 1 else f"at {anchor}"
