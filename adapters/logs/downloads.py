"""Recognizes logs that are not simply lines, such as a console's CSV download, and turns them into lines."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise
from typing import TypeAlias

from pydantic_core import to_json

from adapters.logs.json_downloads import DownloadError, JsonDownload, layout_of
from rules.logs.parse.access import request_in_fields
from rules.logs.parse.events import MAX_LINE_CHARS, NumberedLines
from rules.logs.parse.lines import parse_line
from rules.logs.parse.records import TIME_KEYS, has_message

_BATCH_RECORDS = 5000
_BATCH_CHARS = 4 * 2**20
_ORDER_SAMPLE = 200
_SEPARATOR_LINE = re.compile(r'"?sep=.+\n')
_W3C = re.compile(r"(?:#.*\n)*#Fields: ")
_LOKI_TEXT = re.compile(r'\d{4}-\S+ \{(?:\w+="|\} )|(?:Common labels|Line limit): (?:.+\n)+\n')
"""logcli's output, or Grafana's text download with the lines above the log."""

DownloadReader: TypeAlias = Callable[[Iterable[str]], NumberedLines]
"""From a file's text, in blocks, to its records as lines."""


def download_reader(head: str) -> DownloadReader | None:
    """How to read the file that begins with `head`. None if it is simply lines, oldest first."""
    if layout := layout_of(head):
        return lambda texts: _oldest_first(enumerate(JsonDownload(texts, layout), 1))
    if _W3C.match(head):
        return _w3c_records
    if preamble := _LOKI_TEXT.match(head):
        return lambda texts: _oldest_first(
            islice(enumerate(lines_of(texts), 1), preamble[0].count("\n"), None)
        )
    if delimiter := _csv_delimiter(head):
        return partial(_csv_download, delimiter)
    return None


def lines_of(texts: Iterable[str]) -> Iterator[str]:
    """The lines in blocks of text, each cut a character past the limit, so that the cut can be reported."""
    return chain.from_iterable(_line_batches(texts))


def _line_batches(texts: Iterable[str]) -> Iterator[list[str]]:
    unfinished = ""
    for text in texts:
        lines = text.split("\n")
        lines[0] = (unfinished + lines[0])[: MAX_LINE_CHARS + 1]
        unfinished = lines.pop()
        yield lines
    if unfinished:
        yield [unfinished]


def _csv_delimiter(head: str) -> str | None:
    """The delimiter, if the first line names a column of times, and one of messages or requests."""
    header = _SEPARATOR_LINE.sub("", head[:10_000], count=1).partition("\n")[0].lower()
    for delimiter in ",;\t":
        with suppress(csv.Error):
            names = dict.fromkeys(
                (name.strip() for name in next(csv.reader([header], delimiter=delimiter))), "0"
            )
            is_access_log = request_in_fields({name: "get" if "method" in name else "0" for name in names})
            if not names.keys().isdisjoint((*TIME_KEYS, "level", "@message")) and (
                has_message(names) or is_access_log
            ):
                return delimiter
    return None


def _csv_download(delimiter: str, texts: Iterable[str]) -> NumberedLines:
    return _oldest_first(_csv_records(delimiter, texts))


def _csv_records(delimiter: str, texts: Iterable[str]) -> NumberedLines:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
    rows = csv.reader((f"{line}\n" for line in lines_of(texts)), delimiter=delimiter)
    try:
        names = next([name.strip() for name in row] for row in rows if row and not row[0].startswith("sep="))
        number = rows.line_num + 1
        for row in rows:
            if any(row):
                yield number, _as_line(zip(names, row, strict=False))
            number = rows.line_num + 1
    except csv.Error as error:
        raise DownloadError(
            f"the CSV is damaged at line {rows.line_num} ({error}); download it again"
        ) from error


def _w3c_records(texts: Iterable[str]) -> NumberedLines:
    """The W3C format of IIS and CloudFront, whose comments name the columns. Its times are in UTC."""
    names: list[str] = []
    for number, line in enumerate(lines_of(texts), 1):
        if line.startswith("#Fields:"):
            names = line.split()[1:]
        elif line.strip() and not line.startswith("#"):
            fields = dict(zip(names, line.split(), strict=False))
            fields["time"] = f"{fields.pop('date', '')} {fields.get('time', '')}Z".strip()
            # CloudFront writes seconds with a fraction, and IIS whole milliseconds.
            if taken := fields.get("time-taken"):
                fields["time-taken"] += "s" if "." in taken else "ms"
            yield number, _as_line(fields.items())


def _as_line(fields: Iterable[tuple[str, str]]) -> str:
    return to_json({name: value for name, value in fields if value not in ("", "-")}).decode()


def _oldest_first(records: NumberedLines) -> NumberedLines:
    """The records in time order. Most consoles list the newest first, which reverses a stack trace."""
    is_newest_first = None
    for batch in _batches(records):
        if is_newest_first is None:
            is_newest_first = _is_newest_first(line for _, line in batch[:_ORDER_SAMPLE])
        yield from reversed(batch) if is_newest_first else batch


def _batches(records: NumberedLines) -> Iterator[list[tuple[int, str]]]:
    batch, size = [], 0
    try:
        for record in records:
            batch.append(record)
            size += len(record[1])
            if len(batch) >= _BATCH_RECORDS or size >= _BATCH_CHARS:
                yield batch
                batch, size = [], 0
    except Exception:
        yield batch  # What came before the damage still counts.
        raise
    yield batch


def _is_newest_first(lines: Iterable[str]) -> bool:
    times = [line[stamp.start : stamp.end] for line in lines if (stamp := parse_line(line).stamp)]
    return sum((first > second) - (first < second) for first, second in pairwise(times)) > 0
