"""Finds what lines that differ only in their numbers and ids have in common. It works on bytes, for speed."""

import re
import string
from collections.abc import Iterable
from struct import Struct

from rules.logs.classify.severity import failure_count
from rules.logs.group.masking import rough_template
from rules.logs.parse.lines import ParsedLine, parse_line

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
HEX_DIGITS = string.hexdigits.encode()
HEX_AS_ZEROS = bytes.maketrans(HEX_DIGITS, b"0" * len(HEX_DIGITS))
_LONE_NUMBER = re.compile(r"(?<![\w.])(?<!\d[:/-])\d++(?!\w|[.:/-]\d)", re.ASCII)
_WITH_LEVEL = re.compile(rb"^[IWEF]\d{4,8}$|\.[A-Z]{4,9}$|^[VDIWEF]/")
_FAILURE_COUNT = re.compile(failure_count(r"\d++"))
_FIRST_MARK = 100
_SHORT_ID_WIDTH = 5
_ID_WIDTH = 8
"""A shorter field of hex letters may be a word."""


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


def id_widths(data: bytes, other: bytes) -> set[int]:
    """The widths of the long fields whose letters differ between two lines of one shape."""
    return {
        len(one)
        for one, another in zip(fields_of(data), fields_of(other), strict=False)
        if len(one) >= _SHORT_ID_WIDTH and one.translate(None, DIGITS) != another.translate(None, DIGITS)
    }


def stencil_of(data: bytes) -> Struct:
    """Reads all but the long ids out of any line whose fields have the same places and widths."""
    fields = data.translate(_PART_AND_SPELL).split(b" ")
    marks = b"s".join((b"s" if len(one) < _ID_WIDTH or one.isalpha() else b"x") * len(one) for one in fields)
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
