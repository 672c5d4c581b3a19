"""Reading lines fast: one that differs from an earlier one only in its numbers and ids is not parsed."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from struct import Struct

from rules.domain.logs import Level
from rules.logs.group.masking import ANY, rough_template, template_of
from rules.logs.parse.access import HttpRequest
from rules.logs.parse.lines import Line, parse_line
from rules.logs.parse.shapes import (
    DIGITS,
    HEX_AS_ZEROS,
    ZEROS,
    field_at,
    fields_of,
    offset_of,
    outline,
    stencil_of,
    telling_fields,
    words_of,
)
from rules.logs.parse.stacks import RAISED, Role, role_of, summary_lines
from rules.logs.parse.stamps import Stamp, find_stamp

_MAX_REMEMBERED_BYTES = 8 * 2**20
_ENTRY_BYTES = 300
"""About what an entry takes besides its text."""
_MAX_SHAPE_BYTES = 16_000
_MAX_SPELLINGS = 64
"""A shape with more holds random ids, which never come again."""
_MAX_LAYOUTS = 256
_NO_LAYOUT = (None, None, None)


@dataclass(slots=True)
class Kind:
    """What lines with the same words have in common."""

    level: Level
    template: str
    role: Role
    headed: bool
    stamp: Stamp | None = None
    """Where the time was in the first such line."""
    lead: bytes = b""
    """The outline of that line as far as its time."""
    stamp_field: int = 0
    request: HttpRequest | None = None
    """That of the first such line, in an access log."""
    sampled: bool = False
    """Whether such a line has been considered as a sample of the incident."""

    def stamp_in(self, text: str) -> Stamp | None:
        if not self.stamp or outline(text[: self.stamp.end + 1]) == self.lead:
            return self.stamp
        start = offset_of(text, self.stamp_field)
        return find_stamp(text, start, start + 80)


@dataclass(slots=True)
class _Shape:
    pick: Callable[[list[bytes]], object] | None
    """Takes the fields that matter although they have digits."""
    kinds: dict[object, Kind]
    """By those fields."""
    spellings: int = 0
    layouts: int = 0


class LineReader:
    """Tells each line's kind, in bounded memory."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        # Four ways to know a line again, from the quickest to the most general.
        self._by_spelling: dict[bytes, _Shape] = {}
        self._by_layout: dict[bytes, tuple[Struct, tuple[bytes, ...], _Shape]] = {}
        self._by_words: dict[bytes, _Shape] = {}
        self._templates: dict[str, str] = {}
        self._bytes = 0

    def read(self, text: str) -> Kind:
        data = text.encode("utf-8", "replace")
        shape = self._by_spelling.get(data.translate(None, DIGITS))
        if not shape:
            # Hex ids differ in their letters too, but keep their width. So the rest can be compared in place.
            stencil, rest, shape = self._by_layout.get(data.translate(HEX_AS_ZEROS), _NO_LAYOUT)
            if not stencil or stencil.unpack(data.translate(ZEROS)) != rest:
                shape = self._shape_by_words(data)
        if shape and (kind := shape.kinds.get(shape.pick(fields_of(data)) if shape.pick else None)):
            return kind
        return self._learn(text, data, shape)

    def _shape_by_words(self, data: bytes) -> _Shape | None:
        shape = self._by_words.get(words_of(data))
        if not shape or len(data) > _MAX_SHAPE_BYTES:
            return shape
        if shape.spellings < _MAX_SPELLINGS:
            shape.spellings += 1
            self._make_room(len(data))
            self._by_spelling[data.translate(None, DIGITS)] = shape
            # The new letters may be a new host's.
            for kind in shape.kinds.values():
                kind.sampled = False
        elif shape.layouts < _MAX_LAYOUTS:
            shape.layouts += 1
            self._make_room(3 * len(data))
            stencil = stencil_of(data)
            self._by_layout[data.translate(HEX_AS_ZEROS)] = (
                stencil,
                stencil.unpack(data.translate(ZEROS)),
                shape,
            )
        return shape

    def _learn(self, text: str, data: bytes, shape: _Shape | None) -> Kind:
        line = parse_line(text)
        if line.unfinished:
            return Kind("unknown", "", Role.PIECE, headed=False)
        message = line.summary or line.message
        rough = " | ".join(map(rough_template, summary_lines(message)))
        known = self._templates.get(rough)
        kind = _kind_of(text, line, known or self._new_template(rough, message))
        # A template's first line is often its last, and not worth remembering.
        # A line of nothing but a number looks like a blank one.
        if known is not None and len(data) <= _MAX_SHAPE_BYTES and (line.headed or known not in ("", ANY)):
            self._make_room(2 * len(data))
            if not shape:
                fields = telling_fields(text, line, rough)
                shape = self._by_words[words_of(data)] = _Shape(itemgetter(*fields) if fields else None, {})
            shape.kinds[shape.pick(fields_of(data)) if shape.pick else None] = kind
        return kind

    def _new_template(self, rough: str, message: str) -> str:
        self._make_room(2 * len(rough))
        self._templates[rough] = " | ".join(map(template_of, summary_lines(self._redact(message))))
        return self._templates[rough]

    def _make_room(self, size: int) -> None:
        self._bytes += size + _ENTRY_BYTES
        if self._bytes > _MAX_REMEMBERED_BYTES:
            for memory in (self._by_spelling, self._by_layout, self._by_words, self._templates):
                memory.clear()
            self._bytes = 0


def _kind_of(text: str, line: Line, template: str) -> Kind:
    role = role_of(line.message, line.headed)
    level = "error" if line.level == "unknown" and role in RAISED else line.level
    if not (stamp := line.stamp):
        return Kind(level, template, role, line.headed, request=line.request)
    lead = outline(text[: stamp.end + 1])
    return Kind(level, template, role, line.headed, stamp, lead, field_at(text, stamp.start), line.request)
