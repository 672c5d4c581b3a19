"""One log line taken apart: a container runtime's wrapping, then JSON, logfmt or a plain header."""

import re
from dataclasses import dataclass, field

from rules.domain.logs import Level
from rules.logs.classify.severity import level_named
from rules.logs.parse.headers import read_header
from rules.logs.parse.records import Fields, json_fields, logfmt_fields, read_record
from rules.logs.parse.stamps import Stamp, find_stamp

_COLOUR = re.compile(r"\x1b\[[\d;]{0,40}[mK]")
_PREFIX = re.compile(
    r"(?:\[pod/\S{1,200}\] |[\w.-]{1,80}[-_]\d{1,3} {1,40}\| )?"  # kubectl --prefix, docker compose
    r"(?:(?P<time>\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:\d\d))(?: std(?:out|err) (?P<tag>[FP]))?(?: |$))?"
)
_DOCKER_PIECE = 16_000
"""Docker splits a line at 16 KiB, and only the last piece ends in a newline."""


@dataclass(slots=True)
class Line:
    message: str
    """It may span lines, where a structured line holds a stack trace."""
    level: Level = "unknown"
    stamp: Stamp | None = None
    headed: bool = False
    """Whether it has a header of its own, which a runtime's prefix is not."""
    unfinished: bool = False
    """The runtime split a long line, and `message` is a piece of it as written."""
    level_digits: str = ""
    """The number that gave the level, if one did."""
    rest: Fields = field(default_factory=dict)
    """The fields of a structured line that are not in its message."""


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def parse_line(text: str) -> Line:
    payload, stamp, unfinished = unwrap(text)
    if unfinished:
        return Line(payload, stamp=stamp, unfinished=True)
    line = _parse(payload.rstrip())
    if stamp:
        # The runtime's time always has an offset, and the service's own may not.
        line.stamp = stamp
    elif line.stamp and len(payload) < len(text):
        line.stamp = find_stamp(text, text.find(payload[line.stamp.start : line.stamp.end]), len(text))
    return line


def unwrap(text: str) -> tuple[str, Stamp | None, bool]:
    """What the service wrote, the runtime's time for it, and whether the line goes on in the next."""
    if text.startswith('{"log":') and (fields := json_fields(text)) and "stream" in fields:
        payload = fields.get("log", "")
        unfinished = len(payload.encode()) >= _DOCKER_PIECE and not payload.endswith("\n")
        return without_colour(payload), find_stamp(text, text.rfind('"time":'), len(text)), unfinished
    prefix = _PREFIX.match(text)
    if not prefix or not prefix.end():
        return text, None, False
    stamp = find_stamp(text, *prefix.span("time")) if prefix["time"] else None
    return text[prefix.end() :], stamp, prefix["tag"] == "P"


def _parse(text: str) -> Line:
    if record := _parse_record(text):
        return record
    header = read_header(text, 0)
    message = text[header.end :]
    if header.end and (record := _parse_record(message)):
        record.stamp = header.stamp
        record.level = header.level if record.level == "unknown" else record.level
        record.level_digits += " " + header.level_digits
        return record
    return Line(message, header.level, header.stamp, header.end > 0, level_digits=header.level_digits)


def _parse_record(text: str) -> Line | None:
    is_json = text.startswith("{")
    fields = json_fields(text) if is_json else logfmt_fields(text)
    if not fields:
        return None
    record = read_record(fields)
    message, level = without_colour(record.message), level_named(record.level)
    if level == "unknown":
        # A shipper's record, whose message is the line as the service wrote it.
        header = read_header(message, 0)
        message, level = message[header.end :], header.level
    message = f"{message}\n{record.stack}".strip() if record.stack else message
    stamp = _find_time(text, record.time_key, is_json) if record.time_key else None
    digits = record.level if record.level.isdigit() else ""
    return Line(message, level, stamp, headed=True, level_digits=digits, rest=record.rest)


def _find_time(text: str, key: str, is_json: bool) -> Stamp | None:
    name = re.escape(key.rpartition(".")[2])
    found = re.search(rf'"{name}" ?:' if is_json else rf"(?<!\S){name}=", text, re.IGNORECASE)
    return find_stamp(text, found.end(), found.end() + 50) if found else None
