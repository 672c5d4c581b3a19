"""Parses points in time as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo

from rules.text.zones import zones_named

EARLIEST, LATEST = 1e8, 1e10
"""1973 to 2286. Within these, Unix seconds, milliseconds and finer units cannot be confused."""
_DAY_AND_MONTH = re.compile(r"\b(\d{1,2})([./-])(\d{1,2})\2\d{2}(\d{2})?\b")


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """Whether a column of dates puts the day first, as 13/03/2026 shows. None if it does not show."""
    found = [match for text in texts if (match := _DAY_AND_MONTH.search(text[:64]))]
    orders = {int(match[1]) > 12 for match in found if max(int(match[1]), int(match[3])) > 12}
    return orders.pop() if len(orders) == 1 else None


def parse_timestamp(text: str, day_first: bool | None = None) -> datetime:
    """The time, naive if the text has no offset. Raises `ValueError` with a message for the user."""
    text = text.strip()
    if len(text) > 64:
        raise ValueError("the time is too long to be one")
    if re.fullmatch(r"\d+([.,]\d+)?", text, re.ASCII):
        return _unix_time(text)
    if not re.search(r"\d:\d\d|\dT\d{4}", text, re.IGNORECASE):
        raise ValueError(f"{text!r} is not a date with a time of day" if text else "the time is empty")
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        parsed = _spelt_out(text, day_first)
    if not 1973 < parsed.year < 2286:
        raise ValueError(f"{text!r} is not a time between 1974 and 2285")
    return parsed


def in_zone(time: datetime, zone: tzinfo | None) -> float:
    """Unix seconds. No zone means the machine's own."""
    if time.tzinfo is not None:
        return time.timestamp()
    earlier, later = (time.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    if earlier != later:
        raise ValueError(f"the clocks changed at {time:%Y-%m-%d %H:%M}; write it with an offset")
    return earlier


def _unix_time(text: str) -> datetime:
    number = float(text.replace(",", "."))
    for unit in (1, 1e3, 1e6, 1e9):
        if EARLIEST <= number / unit < LATEST:
            return datetime.fromtimestamp(number / unit, UTC)
    raise ValueError(f"{text} is not a Unix time; write times like 2026-03-01T10:00:00Z")


def _spelt_out(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser  # Slow to load, and most files never need it.

    if match := _DAY_AND_MONTH.search(text):
        day_first = match[2] == "." or day_first or (day_comes_first([text]) if day_first is None else False)
        if day_first is None and int(match[1]) != int(match[3]):
            raise ValueError(f"in {text!r} the day or the month could come first; write it as YYYY-MM-DD")
    # dateutil would read GMT+1 as POSIX does, an hour behind UTC.
    plain = re.sub(r"(?i)(UTC|GMT)(?=[+-])|@", "", text)
    try:
        first, second = (
            parser.parse(plain, default=default, dayfirst=bool(match and day_first), tzinfos=_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001 (naive on purpose)
        )
        first.utcoffset()
    except (ValueError, ArithmeticError) as error:
        raise ValueError(
            f"{text!r} is not a time with a known zone; write it like 2026-03-01T10:00:00Z"
        ) from error
    if first != second:
        raise ValueError(f"{text!r} lacks its day, month or year")
    return first


def _offset(name: str | None, offset: int | None) -> tzinfo | int | None:
    if name and offset is None:
        (zone,) = zones_named(name)  # A `ValueError` if the name means several zones, or none.
        return zone
    return offset
