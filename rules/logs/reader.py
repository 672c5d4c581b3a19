"""Reading lines fast: most lines differ from an earlier one only in their numbers and ids.

Such a line needs no parsing. Its shape, the line with every hexadecimal digit made 0, tells where its
words, its status code and its time stand, and those words tell its kind.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter

from rules.logs.groups import Level
from rules.logs.lines import parse_line
from rules.logs.masking import rough_template, template_of
from rules.logs.stacks import RAISED, Role, role_of, summary_lines
from rules.logs.stamps import Stamp

_MAX_REMEMBERED = 20_000
_MAX_REMEMBERED_BYTES = 12 * 2**20
_MAX_SHAPE_BYTES = 16_000

_TO_SHAPE = bytes.maketrans(b"123456789abcdefABCDEF", b"0" * 21)
_NUMBER = re.compile(rb"\d+")
_ID = re.compile(
    rb"(?i)(?<![\da-f])(?:[\da-f]{8}-[\da-f-]{27}|\d++(?![a-f])|(?![\da-f]{3}\b)[a-f]*+\d[\da-f]*+)"
)
"""Not `7f3`, in whose place a status code could stand."""
_HEX_LETTER = re.compile(rb"(?i)[a-f]")


@dataclass(slots=True)
class Kind:
    """What lines with the same words have in common."""

    level: Level
    template: str
    role: Role
    headed: bool
    stamp: Stamp | None
    sampled: bool = False
    """Whether such a line has been considered as a sample of the incident."""


@dataclass(slots=True)
class _Shape:
    places: list[slice]
    pick: Callable[[bytes], object]
    kinds: dict[object, Kind]
    """By what stands in those places."""


class LineReader:
    """Tells each line's kind, in bounded memory."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._shapes: dict[bytes, _Shape] = {}
        self._templates: dict[str, str] = {}
        self._entries = self._bytes = 0

    def read(self, text: str) -> Kind:
        data = text.encode("utf-8", "replace")
        shape = self._shapes.get(data.translate(_TO_SHAPE))
        return (shape and shape.kinds.get(shape.pick(data))) or self._learn(text, data)

    def _learn(self, text: str, data: bytes) -> Kind:
        line = parse_line(text)
        if line.unfinished:
            return Kind("unknown", "", Role.PIECE, False, line.stamp)
        role = role_of(line.message, line.headed)
        level = "error" if line.level == "unknown" and role in RAISED else line.level
        rough = " | ".join(map(rough_template, summary_lines(line.message)))
        known = self._templates.get(rough)
        kind = Kind(level, known or self._new_template(rough, line.message), role, line.headed, line.stamp)
        # A template's first line is often its last, and not worth remembering.
        if known is not None and len(data) <= _MAX_SHAPE_BYTES:
            self._remember(data, kind, kept=f"{rough} {line.level_digits}")
        return kind

    def _new_template(self, rough: str, message: str) -> str:
        self._make_room(2 * len(rough))
        self._templates[rough] = " | ".join(map(template_of, summary_lines(self._redact(message))))
        return self._templates[rough]

    def _remember(self, data: bytes, kind: Kind, kept: str) -> None:
        numbers = _places_of_numbers(data, kept, kind.stamp)
        if numbers is None:
            return
        places = _places_of_words(data) + numbers
        self._make_room(2 * len(data) + 150 * len(places))
        key = data.translate(_TO_SHAPE)
        shape = self._shapes.get(key)
        if not shape or shape.places != places:
            shape = self._shapes[key] = _Shape(places, itemgetter(*places or [slice(0)]), {})
        shape.kinds[shape.pick(data)] = kind

    def _make_room(self, size: int) -> None:
        self._entries += 1
        self._bytes += size
        if self._entries > _MAX_REMEMBERED or self._bytes > _MAX_REMEMBERED_BYTES:
            self._shapes.clear()
            self._templates.clear()
            self._entries, self._bytes = 1, size


def _places_of_words(data: bytes) -> list[slice]:
    """The stretches between numbers and ids that the shape does not spell out."""
    edges = [0, *(edge for found in _ID.finditer(data) for edge in found.span()), len(data)]
    stretches = zip(edges[::2], edges[1::2], strict=True)
    return [slice(start, end) for start, end in stretches if _HEX_LETTER.search(data, start, end)]


def _places_of_numbers(data: bytes, kept: str, stamp: Stamp | None) -> list[slice] | None:
    """Every place that holds one of the numbers in `kept`. None if one is not there as written."""
    wanted = set(_NUMBER.findall(kept.encode("utf-8", "replace")))
    if not wanted:
        return []
    time = range(stamp.start, stamp.end) if stamp and data.isascii() else ()
    found = [n for n in _NUMBER.finditer(data) if n[0] in wanted and n.start() not in time]
    return [slice(*number.span()) for number in found] if {number[0] for number in found} == wanted else None
