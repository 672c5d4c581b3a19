"""A log format that the user states in the settings, for lines that no built-in format reads."""

import re
from datetime import datetime
from functools import lru_cache

from pydantic import field_validator

from rules.domain.base import Frozen


class LogFormat(Frozen):
    pattern: str
    """A regular expression. Its named groups are read like the fields of a JSON line."""
    time_format: str = ""
    """How the group `time` is written, for `strptime`. Without it the usual forms are read."""

    @field_validator("pattern")
    @classmethod
    def _has_named_groups(cls, pattern: str) -> str:
        try:
            names = re.compile(pattern).groupindex
        except re.error as error:
            raise ValueError(f"it is not a regular expression: {error}") from error
        if not {"time", "level", "message", "status"} & names.keys():
            raise ValueError("it needs a named group: (?P<time>...), (?P<level>...) or (?P<message>...)")
        return pattern

    @field_validator("time_format")
    @classmethod
    def _is_readable(cls, time_format: str) -> str:
        example = datetime.fromisoformat("2026-03-01T10:00:00Z")
        is_readable = "%" in time_format and standard_time(example.strftime(time_format), time_format)
        if time_format and not is_readable:
            raise ValueError(f"{time_format!r} is not a strptime format, such as '%d.%m.%Y %H:%M:%S'")
        return time_format


@lru_cache(maxsize=64)
def standard_time(text: str, time_format: str) -> str:
    """The time as ISO 8601, without the year or date if the format has none. Empty if it does not fit."""
    has_year = re.search("%[YyGcx]", time_format)
    try:
        # A leap year stands in for a missing one, so that 29 February can be read.
        arguments = (text, time_format) if has_year else (f"{text} 2000", f"{time_format} %Y")
        time = datetime.strptime(*arguments)  # noqa: DTZ007 (the clock adds the zone)
    except (ValueError, re.error):
        return ""
    date = "%Y-%m-%dT" if has_year else "%b %d " if re.search("%[dj]", time_format) else ""
    return time.strftime(f"{date}%H:%M:%S%z")
