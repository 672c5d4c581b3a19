"""Timestamps in log lines: where they are, and what time they tell, to the second."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = f"(?:{'|'.join(MONTHS)})"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?:[T_-]|,? | - )"  # 2026-03-01
    r"|\d\d?[-/.]\d\d?(?:[-/.]\d\d(?:\d\d)?)?,? "  # 3/1/2026, 26/03/01, 03-01
    rf"|(?:[A-Z][a-z][a-z],? )?(?:{_MONTH}  ?\d\d?(?:, \d{{4}})? |\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}[ :])"
    r"|\d{8}[T -]|[IWEF]\d{4}(?:\d{4})? "  # 20260301, klog's E0301
)
_STAMP = re.compile(
    rf"(?<![A-Za-z\d.])(?:(?:(?:{_DATE})\d\d?[:.]\d\d?[:.]|\d\d:\d\d:|\d{{6}}(?:\d\d)?[ T]\d{{4}})"
    r"(?P<seconds>\d\d?)(?:[.,:]\d{1,9})?"
    r"(?P<zone>(?: [AP]M)?(?:Z| ?[+-]\d\d:?\d\d|[+-]\d\d| UTC| GMT)?(?: 20\d\d(?=\]))?)(?!\d)"
    r"|\d{8}(?P<epoch>\d\d)(?:\d{3}){0,3}(?:\.\d{1,9})?(?![\w-]))",
    re.ASCII,
)
_PARTS = re.compile(r"(.*?)(\d\d?)[:.]?(\d\d?)[:.]?\|(?: ([AP])M)? ?(Z|UTC|GMT|[+-][\d:]+)?(?: (\d{4}))?")
_SECONDS = {f"{second:0{width}}": second for second in range(100) for width in (1, 2)}
_MAX_MINUTES = 10_000


@dataclass(slots=True)
class Stamp:
    """Offsets of a timestamp and its parts. They hold for every line that differs only in its digits."""

    start: int
    end: int
    second: slice
    """All up to the fraction of a second."""
    minute: slice
    """The date, the hour and the minute."""
    seconds: slice
    zone: slice


def find_stamp(text: str, start: int, end: int) -> Stamp | None:
    """The first timestamp between two offsets."""
    match = _STAMP.search(text, start, end)
    if not match:
        return None
    first, last = match.span()
    seconds = slice(*match.span("epoch" if match["epoch"] else "seconds"))
    zone = slice(0) if match["epoch"] else slice(*match.span("zone"))
    return Stamp(first, last, slice(first, seconds.stop), slice(first, seconds.start), seconds, zone)


class Clock:
    """Reads timestamps. One without a year is put in the year that brings it nearest to `near`."""

    def __init__(self, zone: tzinfo, near: float | None) -> None:
        self._zone = zone
        self._near = near
        self._minutes: dict[str, float | None] = {}

    def read(self, text: str, stamp: Stamp) -> float | None:
        key = f"{text[stamp.minute]}|{text[stamp.zone]}"
        try:
            minute = self._minutes[key]
        except KeyError:
            if len(self._minutes) >= _MAX_MINUTES:
                self._minutes.clear()
            minute = self._minutes[key] = self._minute(key)
        return None if minute is None else minute + _SECONDS.get(text[stamp.seconds], 0)

    def _minute(self, key: str) -> float | None:
        if key[:-1].isdecimal():
            return int(key[:-1]) * 100.0 if key.startswith(("1", "2")) else None
        parts = _PARTS.fullmatch(key)
        if not parts:
            return None
        date, hour, minute, half, offset, year = parts.groups()
        hours = int(hour) % 12 + 12 * (half == "P") if half else int(hour)
        readings = [self._time(day, hours, int(minute), offset) for day in self._days(f"{date} {year or ''}")]
        times = [time for time in readings if time is not None]
        near = self._near
        return min(times, key=lambda time: 0 if near is None else abs(time - near), default=None)

    def _days(self, date: str) -> list[tuple[int, int, int]]:
        """Each year, month and day that the date could mean."""
        fields = re.findall(r"\d+", date)
        if len(fields) == 1 and len(fields[0]) >= 4:
            fields = [field for field in (fields[0][:-4], fields[0][-4:-2], fields[0][-2:]) if field]
        numbers = [int(field) for field in fields]
        month = next((number for number, name in enumerate(MONTHS, 1) if name in date), None)
        match [month, *numbers] if month else numbers:
            case [month, day] if self._near is not None:
                year = datetime.fromtimestamp(self._near, UTC).year
                return [(year + step, month, day) for step in (0, -1, 1)]
            case [year, month, day] if year > 99:
                return [(year, month, day)]
            case [first, second, year] if year > 99:
                return [(year, first, second)] + ([] if month else [(year, second, first)])
            case [first, second, third]:
                return [
                    (2000 + first, second, third),
                    (2000 + third, first, second),
                    (2000 + third, second, first),
                ]
        return []

    def _time(self, day: tuple[int, int, int], hour: int, minute: int, offset: str | None) -> float | None:
        try:
            zone = self._zone if offset is None else _zone_of(offset)
            return datetime(*day, hour, minute, tzinfo=zone).timestamp() if 1970 < day[0] < 3000 else None
        except ValueError:
            return None


def _zone_of(offset: str) -> tzinfo | None:
    return UTC if offset.isalpha() else datetime.fromisoformat(f"2000-01-01T00:00{offset}").tzinfo
