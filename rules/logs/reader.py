"""Reading lines fast: most lines differ from an earlier one only in their numbers and ids.

Such a line has the same shape, and needs no parsing: its time and status code stand in the same places.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from rules.logs.groups import Level
from rules.logs.lines import Line, parse_line
from rules.logs.masking import rough_template, template_of
from rules.logs.stacks import Role, role_of, summary_lines
from rules.logs.stamps import Stamp

_MAX_REMEMBERED = 20_000
_MAX_REMEMBERED_BYTES = 4 * 2**20

_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"0" * 9)
_HEX_ALIKE = bytes.maketrans(b"abcdefABCDEF", b"0" * 12)
_HEX_ID = re.compile(rb"0000000[0-]*")
_NUMBER = re.compile(r"\d+")


class Kind(NamedTuple):
    """What lines with one template have in common."""

    level: Level
    template: str
    role: Role
    headed: bool


@dataclass(slots=True)
class _Shape:
    stamp: Stamp | None
    kept: list[slice]
    """Where the numbers stand that are not masked."""
    kinds: dict[str, Kind]
    """By those numbers."""


class LineReader:
    """Tells each line's kind, and where its time is, in bounded memory."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self._shapes: dict[bytes, _Shape] = {}
        self._templates: dict[str, str] = {}
        self._entries = self._bytes = 0

    def read(self, text: str) -> tuple[Kind, Stamp | None]:
        key = text.encode("utf-8", "replace").translate(_DIGITS_ALIKE)
        shape = self._shapes.get(key) or self._shapes.get(key := _without_hex_ids(key))
        if shape:
            numbers = " ".join([text[place] for place in shape.kept]) if shape.kept else ""
            if kind := shape.kinds.get(numbers):
                return kind, shape.stamp
        return self._learn(text, key)

    def _learn(self, text: str, key: bytes) -> tuple[Kind, Stamp | None]:
        line = parse_line(text)
        if line.unfinished:
            return Kind("unknown", "", Role.PIECE, headed=False), line.stamp
        role = role_of(line.message, line.headed)
        rough, template = self._template(line.message)
        level = "error" if line.level == "unknown" and role in (Role.TRACEBACK, Role.CRASH) else line.level
        kind = Kind(level, template, role, line.headed)
        kept = _places_of_kept_numbers(text, line, rough)
        if kept is not None:
            self._make_room(len(key) + len(template))
            shape = self._shapes.get(key)
            if not shape or shape.kept != kept:
                shape = self._shapes[key] = _Shape(line.stamp, kept, {})
            shape.kinds[" ".join([text[place] for place in kept])] = kind
        return kind, line.stamp

    def _template(self, message: str) -> tuple[str, str]:
        """The rough template, and the true one. Only a rough one that is new costs a redaction."""
        if "\n" in message:
            rough = " | ".join(map(rough_template, summary_lines(message)))
        else:
            rough = rough_template(message)
        template = self._templates.get(rough)
        if template is None:
            self._make_room(2 * len(rough))
            template = " | ".join(map(template_of, summary_lines(self._redact(message))))
            self._templates[rough] = template
        return rough, template

    def _make_room(self, size: int) -> None:
        self._entries += 1
        self._bytes += size
        if self._entries > _MAX_REMEMBERED or self._bytes > _MAX_REMEMBERED_BYTES:
            self._shapes.clear()
            self._templates.clear()
            self._entries, self._bytes = 1, size


def _without_hex_ids(shape: bytes) -> bytes:
    blanked = shape.translate(_HEX_ALIKE)
    parts, position = [], 0
    for found in _HEX_ID.finditer(blanked):
        parts += [shape[position : found.start()], found[0]]
        position = found.end()
    return b"".join(parts) + shape[position:]


def _places_of_kept_numbers(text: str, line: Line, rough: str) -> list[slice] | None:
    """Every place that holds a number of the template or the level. None if one is not there as written."""
    wanted = set(_NUMBER.findall(f"{rough} {line.level_digits}"))
    if not wanted:
        return []
    start, end = (line.stamp.start, line.stamp.end) if line.stamp else (0, 0)
    found = [
        slice(*number.span())
        for number in _NUMBER.finditer(text)
        if number[0] in wanted and not start <= number.start() < end
    ]
    return found if len(found) < 20 and {text[place] for place in found} == wanted else None
