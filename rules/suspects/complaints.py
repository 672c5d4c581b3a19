"""Unusual log events, and whom each one blames: another service, or the one that wrote it."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from rules.logs.groups import LogGroup, Logs
from rules.logs.phrases import without_frames
from rules.logs.severity import is_trouble
from rules.logs.signatures import categorize
from rules.logs.unusual import Unusual
from rules.readings import value_of
from rules.suspects.clue import Clue, Scene, saturating, short
from rules.suspects.names import Directory, host_in
from rules.suspects.silence import silent_services

MAX_GROUPS = 300
_CALL_FAILURES = ("dependency", "timeout", "database")


class Blame(NamedTuple):
    service: str
    certainty: float
    words: str


def complaint_clues(scene: Scene) -> Iterator[Clue]:
    if not (logs := value_of(scene.evidence.logs)):
        return
    judge = _Judge(scene, logs)
    found: defaultdict[tuple[str, Blame], list[tuple[float, Unusual]]] = defaultdict(list)
    for unusual in scene.unusual[:MAX_GROUPS]:
        group = unusual.group
        for blame in judge.blames(unusual):
            found[group.service, blame].append((unusual.during * _ongoing(group, scene), unusual))
    for (speaker, blame), groups in found.items():
        groups.sort(key=lambda item: -item[0])
        count = sum(unusual.during for _, unusual in groups)
        ongoing = max(_ongoing(unusual.group, scene) for _, unusual in groups)
        strength = blame.certainty * ongoing * saturating(sum(weight for weight, _ in groups), 3)
        text = f"{blame.words} ({count:,}×)"
        ids = tuple(unusual.group.id for _, unusual in groups[:3])
        yield Clue(blame.service, strength, text, ids, (speaker,) if speaker != blame.service else ())


def _ongoing(group: LogGroup, scene: Scene) -> float:
    """1 for trouble that lasts to the end, less for trouble that has long stopped, as after a start-up."""
    window = scene.evidence.window
    if not group.counts:
        return 0.5
    last = getattr(group, "last", None) or group.counts[-1][0] + window.resolution
    over = (window.end - last) / max(window.end - scene.onset, 1)
    return min(1.0, max(0.2, 1.25 - 1.5 * over))


class _Judge:
    def __init__(self, scene: Scene, logs: Logs) -> None:
        routine = (group for group in logs.groups if not is_trouble(group.level, group.template))
        self._known = sorted({*logs.services, *scene.services})
        self._directory = Directory(self._known, routine)
        self._silent = silent_services(logs, scene.onset - scene.evidence.window.resolution)

    def blames(self, unusual: Unusual) -> set[Blame]:
        texts = [without_frames(sample.text) for sample in unusual.group.samples]
        return {blame for text in texts for blame in self._blames(text, unusual)}

    def _blames(self, text: str, unusual: Unusual) -> list[Blame]:
        speaker, category = unusual.group.service, categorize(text)
        who, host = short(speaker), host_in(text)
        called = category in _CALL_FAILURES
        named = (
            self._directory.named_in(text, speaker) if called else host and self._directory.service_at(host)
        )
        if named and named != speaker:
            return [Blame(named, 0.85 if called else 0.5, f"errors of {who} name it")]
        if not called:
            return _own(unusual, category)
        if host and not self._directory.service_at(host):
            if get_close_matches(host.partition(".")[0], self._known, 1, 0.9):
                return [Blame(speaker, 0.85, f"calls {short(host)}, a misspelt name?")]
            return [Blame(host, 0.4, f"errors of {who} name it"), *_own(unusual, category)]
        if mention := self._directory.guess(text, speaker):
            likely = [name for name in mention.services if name in self._silent] or mention.services
            how = "name its port" if mention.by == "port" else "seem to mean it"
            certainty = (0.4 if category == "timeout" else 0.75) / len(likely)
            return [Blame(name, certainty, f"errors of {who} {how}") for name in likely]
        return _own(unusual, category)


def _own(unusual: Unusual, category: str) -> list[Blame]:
    group = unusual.group
    certainty = 0.6 if category not in ("unknown", "dependency") else 0.45
    if unusual.change == "no_baseline":
        certainty /= 2
    if group.level not in ("error", "fatal"):
        certainty /= 2
    novelty = "" if unusual.change == "no_baseline" else f"{unusual.change} "
    kind = "" if category == "unknown" else f"{category} "
    return [Blame(group.service, certainty, f"logs {novelty}{kind}errors")]
