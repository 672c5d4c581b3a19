"""Finds what lines that differ only in their numbers and ids have in common. It works on bytes, for speed."""

import re
import string
from collections.abc import Container, Iterable
from itertools import accumulate
from struct import Struct

from rules.logs.classify.severity import failure_count
from rules.logs.group.masking import rough_template
from rules.logs.parse.lines import ParsedLine, parse_line
from rules.text.patterns import lazy_compile

DIGITS = string.digits.encode()
_DELIMITERS = b" \t\r\n=,;:()[]{}<>\"'|\\"
_IN_FIELDS = bytes(set(range(256)) - set(_DELIMITERS))
_PART = bytes.maketrans(_DELIMITERS, b" " * len(_DELIMITERS))
# Every other byte passes for a letter, so that `isalpha` means "has no digit".
_PART_AND_SPELL = bytes(
    byte if byte in DIGITS + b" " or bytes([byte]).isalpha() else ord(string.ascii_letters[byte % 52])
    for byte in _PART
)
ZEROS = bytes.maketrans(DIGITS, b"0" * 10)
LAYOUT = bytes.maketrans(_IN_FIELDS, b"0" * len(_IN_FIELDS))
"""Leaves only the punctuation and the widths of the fields."""
SPELT_WITH_ZEROS = _PART_AND_SPELL.translate(ZEROS)
_LONE_NUMBER = lazy_compile(r"(?<![\w.])(?<!\d[:/-])\d++(?!\w|[.:/-]\d)", re.ASCII)
_WITH_LEVEL = lazy_compile(rb"^[IWEF]\d{4,8}$|\.[A-Z]{4,9}$|^[VDIWEF]/")
_FAILURE_COUNT = lazy_compile(failure_count(r"\d++"))
_FIRST_MARK = 100
_ID_WIDTH = 5


def fields_of(data: bytes) -> list[bytes]:
    return data.translate(_PART).split(b" ")


def punctuation_of(data: bytes) -> bytes:
    return data.translate(None, _IN_FIELDS)


def words_of(data: bytes) -> list[bytes]:
    """The fields that have no digit, with a letter in place of every other sign."""
    return list(filter(bytes.isalpha, data.translate(_PART_AND_SPELL).split()))


def as_written(words: Iterable[bytes], data: bytes) -> list[str]:
    """Results of `words_of` as the line has them."""
    spelt = b" %b " % data.translate(_PART_AND_SPELL)
    return [data[(at := spelt.find(b" %b " % word)) : at + len(word)].decode() for word in words]


def changing_fields(data: bytes, other: bytes) -> dict[int, int]:
    """By index, the widths of the long fields whose letters differ between two lines of one shape."""
    return {
        index: len(one)
        for index, (one, another) in enumerate(zip(fields_of(data), fields_of(other), strict=False))
        if len(one) >= _ID_WIDTH and one.translate(None, DIGITS) != another.translate(None, DIGITS)
    }


def places_of(data: bytes, indexes: Iterable[int]) -> list[slice]:
    """Where the fields with these indexes are."""
    starts = [0, *accumulate(len(field) + 1 for field in fields_of(data))]
    return [slice(starts[index], starts[index + 1] - 1) for index in indexes]


def stencil_of(data: bytes, skipped: Container[int]) -> Struct:
    """Reads all but some fields out of any line whose fields have the same places and widths."""
    marks = b"s".join((b"x" if at in skipped else b"s") * len(one) for at, one in enumerate(fields_of(data)))
    return Struct(b"".join(b"%d%c" % (len(run), run[0]) for run in re.findall(b"s+|x+", marks)))


def outline(text: str) -> bytes:
    """The text with every digit made 0."""
    return text.encode("utf-8", "replace").translate(ZEROS)


def field_at(text: str, offset: int) -> int:
    return text[:offset].encode("utf-8", "replace").translate(_PART).count(b" ")


def offset_of(text: str, field: int) -> int:
    data = text.encode("utf-8", "replace")
    return len(text) - len(data.translate(_PART).split(b" ", field)[-1].decode())


def significant_fields(text: str, line: ParsedLine, rough: str) -> list[int]:
    """The fields that matter although they have digits, such as a status code or a numeric level."""
    in_template = set(fields_of(rough.encode("utf-8", "replace")))
    named = [
        index
        for index, field in enumerate(fields_of(text.encode("utf-8", "replace")))
        if not field.isdigit()
        and field.translate(None, DIGITS) != field
        and (field in in_template or _WITH_LEVEL.search(field))
    ]
    named += [field_at(text, count.start(count.lastindex or 0)) for count in _FAILURE_COUNT.finditer(text)]
    may_have_code = "503" in rough_template(_LONE_NUMBER.sub("503", line.summary or line.message))
    return named + (_code_fields(text) if may_have_code or line.level_digits.strip() else [])


def _code_fields(text: str) -> list[int]:
    """Gives each number a mark that looks like a status code, and sees which marks the template keeps."""
    offsets: list[int] = []

    def mark(number: re.Match[str]) -> str:
        offsets.append(number.start())
        return str(_FIRST_MARK + len(offsets) - 1)

    marked = parse_line(_LONE_NUMBER.sub(mark, text))
    kept = " ".join(
        [*map(rough_template, (marked.summary or marked.message).split("\n")), marked.level_digits]
    )
    marks = {int(number) - _FIRST_MARK for number in re.findall(r"\b\d{3}\b", kept)}
    return [field_at(text, offset) for index, offset in enumerate(offsets) if index in marks]
