"""Structured log lines, JSON and logfmt, under the field names that the common loggers use."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic_core import from_json

_TIME = (
    "time", "timestamp", "ts", "@timestamp", "@t", "t", "t.$date", "asctime", "datetime", "date",
    "timemillis", "instant.epochsecond", "timeunixnano", "time_local", "time_iso8601", "start_time",
    "__realtime_timestamp", "record.time.timestamp",
)  # fmt: skip
_LEVEL = (
    "level", "severity", "lvl", "levelname", "level_name", "log.level", "loglevel", "log_level", "@l",
    "@level", "severitytext", "severity_text", "record.level.name", "priority", "s", "status",
)  # fmt: skip
_MESSAGE = (
    "message", "msg", "@m", "@mt", "@message", "body", "event", "log", "text", "textpayload",
    "short_message", "fields.message", "jsonpayload.message", "renderedmessage", "messagetemplate",
)  # fmt: skip
_ERROR = (
    "error", "err", "error.type", "error.kind", "error.message", "err.type", "err.message", "error_message",
    "errormessage", "exception.type", "exception.class", "exception.message", "thrown.name", "thrown.message",
    "thrown.cause.message", "fields.error", "attr.error", "cause", "reason",
)  # fmt: skip
_STACK = (
    "stack", "stack_trace", "stacktrace", "exception", "exc_info", "traceback", "@x", "err.stack",
    "error.stack", "error.stack_trace", "exception.stacktrace",
)  # fmt: skip
_OUTCOME = re.compile(r"(?:status|status_?code|response_?code|(?:^|[._])code|result|outcome|success)$")
_BOILERPLATE = re.compile(
    r"^(?:pid|v|hostname|stream|endofbatch)$|^(?:thread|logger|logging\.|instant\.|kubernetes\.)"
)
_PAIR = re.compile(r'([\w.@/-]++)=(?:"((?:[^"\\]|\\.)*+)"|(\S*+))\s*+')
_ESCAPE = re.compile(r'\\([n"t\\])')
_UNESCAPED = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}

Fields = dict[str, str]


class Record(NamedTuple):
    message: str
    """With its error and outcome: what tells one kind of event from another."""
    stack: str
    level: str
    time_key: str
    rest: Fields


def json_fields(text: str) -> Fields | None:
    """An object's values under dotted, lower-case keys. A line that was cut gives what it has."""
    try:
        data = from_json(text.encode(errors="replace"), allow_partial="trailing-strings")
    except ValueError:
        return None
    return dict(_flatten(data, "")) or None if isinstance(data, dict) else None


def _flatten(data: Mapping[str, object], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key[:99]}."[-200:])
        elif value is not None and value != "":
            yield (prefix + key).lower(), str(value)


def logfmt_fields(text: str) -> Fields | None:
    """The pairs of a line that holds nothing else, and has a message, a level or a time among them."""
    fields, position = {}, 0
    while pair := _PAIR.match(text, position):
        key, quoted, bare = pair.groups()
        if value := bare or _ESCAPE.sub(lambda escape: _UNESCAPED[escape[1]], quoted or ""):
            fields[key.lower()] = value
        position = pair.end()
    # `level=7 time=12` alone is a message about a battery, say.
    known = (
        "msg" in fields
        or "message" in fields
        or fields.get("level", fields.get("lvl", "")).isalpha()
        or len(fields.get("time", fields.get("ts", ""))) >= len("1772359265")
    )
    return fields if known and position == len(text) else None


def read_record(fields: Fields) -> Record:
    time_key = _first(fields, _TIME)
    fields.pop(time_key, None)
    level_key = _first(fields, _LEVEL)
    # `status` is the level for some shippers, and the HTTP status for everyone else.
    level = "" if level_key == "status" and not fields["status"].isalpha() else fields.pop(level_key, "")
    message = fields.pop(_first(fields, _MESSAGE), "").rstrip()
    stack = fields.pop(_first(fields, _STACK), "")
    errors = [fields.pop(key) for key in _ERROR if key in fields]
    said = ": ".join(filter(None, [message, *(error for error in errors if error not in message)]))
    rest = {key: value for key, value in fields.items() if not _BOILERPLATE.search(key)}
    shown = [key for key in rest if not (message or stack) or _OUTCOME.search(key)]
    pairs = as_pairs({key: rest.pop(key) for key in shown})
    return Record(f"{said} {pairs}" if said and pairs else said or pairs, stack, level, time_key, rest)


def as_pairs(fields: Fields) -> str:
    # The quotes let redaction see where a value ends.
    return " ".join(f"{key}={_quoted(value)}" for key, value in fields.items())


def _quoted(value: str) -> str:
    if value.replace(".", "").replace("-", "").isalnum():
        return value
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") + '"'


def _first(fields: Fields, keys: tuple[str, ...]) -> str:
    for key in keys:
        if key in fields:
            return key
    return ""
