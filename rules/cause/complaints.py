"""Unusual log events, and whom each one blames: another service, or the one that wrote it."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

from rules.cause.clue import Clue, saturating, short
from rules.cause.health import answering_well
from rules.cause.names import Directory, host_in
from rules.cause.scene import Scene
from rules.domain.logs import LogGroup
from rules.logs.classify.categories import Category
from rules.logs.classify.phrases import without_frames
from rules.logs.classify.severity import is_trouble
from rules.logs.classify.signatures import categorize
from rules.logs.classify.unusual import Unusual

_BUSY = 5
"""A service that repeats a routine line this often is being reached."""


class Blame(NamedTuple):
    service: str
    certainty: float
    words: str


def complaint_clues(scene: Scene) -> Iterator[Clue]:
    reader, well = _Reader(scene), answering_well(scene)
    found: defaultdict[tuple[str, Blame], list[Unusual]] = defaultdict(list)
    for unusual in scene.unusual:
        for blame in reader.blames(unusual):
            found[unusual.group.service, blame].append(unusual)
    for (speaker, blame), groups in found.items():
        count = sum(unusual.during for unusual in groups)
        strength = blame.certainty * saturating(count, 3) * max(scene.ongoing(one.group) for one in groups)
        victims = () if blame.service == speaker else (speaker,)
        if victims and blame.service in well:
            strength /= 3
        ids = tuple(unusual.group.id for unusual in groups[:3])
        yield Clue(blame.service, strength, f"{blame.words} ({count:,}×)", ids, victims)


class _Reader:
    def __init__(self, scene: Scene) -> None:
        routine = [group for group in scene.logs.groups if not is_trouble(group.level, group.template)]
        self._known = scene.services
        self._directory = Directory(scene.services, routine)
        self._busy = {group.service for group in routine if scene.counted(group)[1] >= _BUSY}
        self._empty = scene.empty_logs
        self._callers = defaultdict(set)
        for group in (unusual.group for unusual in scene.unusual):
            for text in _texts(group):
                self._callers[host_in(text)].add(group.service)

    def blames(self, unusual: Unusual) -> set[Blame]:
        speaker, texts = unusual.group.service, _texts(unusual.group)
        category = categorize(texts[0] if texts else unusual.group.template)
        own = _own(unusual, category)
        if category in ("dependency", "timeout", "database"):
            return {blame for text in texts for blame in self._called(text, own, category)} or {own}
        hosts = {self._directory.service_at(host) for text in texts if (host := host_in(text))}
        return {_named(name, 0.5, speaker) for name in hosts if name and name != speaker} or {own}

    def _called(self, text: str, own: Blame, category: Category) -> list[Blame]:
        """Whom a failed call went to."""
        host = host_in(text)
        at_host = self._directory.service_at(host) if host else None
        # A datastore's messages are full of table names, which are often those of services too.
        literal = category == "database"
        named = at_host if literal else self._directory.named_in(text, own.service) or at_host
        if named and named != own.service:
            return [_named(named, 0.85, own.service)]
        if host and not at_host:
            return self._stranger(host, text, own)
        return [] if literal else self._guesses(text, own.service, category)

    def _stranger(self, host: str, text: str, own: Blame) -> list[Blame]:
        """A host that is no known service."""
        meant = self._directory.worded_in(text.replace(host, ""), own.service)
        if relayed := meant & self._callers[host]:
            return [Blame(name, 0.75, f"{short(own.service)} passes on its errors") for name in relayed]
        name = host.partition(".")[0]
        # A slip of one letter. A suffix such as `-db` makes another name.
        if get_close_matches(
            name, [known for known in self._known if abs(len(known) - len(name)) <= 1], 1, 0.9
        ):
            return [Blame(own.service, 0.85, f"calls {short(host)}, perhaps misspelt")]
        return [_named(host, 0.5, own.service), own._replace(certainty=own.certainty / 2)]

    def _guesses(self, text: str, speaker: str, category: Category) -> list[Blame]:
        """For a failed call that names no service."""
        listening = self._directory.listening_for(text) - {speaker}
        worded = self._directory.worded_in(text, speaker)
        for services, how in (
            (worded & listening or worded, "seem to mean it"),
            (listening - self._busy, "name its port"),
            (self._empty if category == "dependency" else set(), "may mean it: its log is empty"),
            (listening, "name its port"),
        ):
            if services:
                certainty = (0.4 if category == "timeout" else 0.75) / len(services)
                return [Blame(name, certainty, f"errors of {short(speaker, 24)} {how}") for name in services]
        return []


def _texts(group: LogGroup) -> list[str]:
    return [without_frames(sample.text) for sample in group.samples]


def _named(service: str, certainty: float, speaker: str) -> Blame:
    return Blame(service, certainty, f"errors of {short(speaker)} name it")


def _own(unusual: Unusual, category: Category) -> Blame:
    group = unusual.group
    certainty = 0.6 if category not in ("unknown", "dependency") else 0.45
    if unusual.change == "no_baseline":
        certainty /= 2
    if group.level not in ("error", "fatal"):
        certainty /= 2
    novelty = "" if unusual.change == "no_baseline" else f"{unusual.change} "
    kind = "" if category == "unknown" else f"{category} "
    noun = "warnings" if group.level == "warning" else "errors"
    return Blame(group.service, certainty, f"logs {novelty}{kind}{noun}")
