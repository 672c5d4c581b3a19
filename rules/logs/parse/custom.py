"""Applies the log format that a user stated."""

import json
import re

from rules.logs.log_format import LogFormat, standard_time
from rules.logs.parse.wrappers import unwrap, without_colour


class FormatTranslator:
    """Rewrites the lines that match a user's format as JSON lines. Other lines stay as they are."""

    def __init__(self, log_format: LogFormat) -> None:
        self._pattern = re.compile(log_format.pattern)
        self._time_format = log_format.time_format
        self._matched = self._unmatched = self._bad_times = 0

    @property
    def gap(self) -> str:
        """How the format failed to fit the lines, if it did."""
        if self._unmatched and not self._matched:
            return "no line matches log_format.pattern; correct it in the settings"
        return f"times that do not fit log_format.time_format: {self._bad_times:,}" if self._bad_times else ""

    def translate(self, text: str) -> str:
        payload, stamp, _ = unwrap(without_colour(text))
        match = self._pattern.match(payload)
        if not match:
            self._unmatched += 1
            return text
        self._matched += 1
        fields = {"message": payload[match.end() :].strip()} | match.groupdict("")
        if stamp:
            fields["time"] = without_colour(text)[stamp.start : stamp.end]
        elif self._time_format and fields.get("time"):
            fields["time"] = standard_time(fields["time"], self._time_format)
            self._bad_times += not fields["time"]
        return json.dumps(fields, ensure_ascii=False)
