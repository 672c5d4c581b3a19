"""From the text of a CSV, TSV, JSON or JSON Lines file to rows of named cells."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import NamedTuple

from adapters.source import SourceError

MAX_ROWS = 2_000_000
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"
ALSO_CALLED = {"timestamp": "time"}


class Columns(NamedTuple):
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    fault: str = ""
    """Why its cells cannot be trusted."""


class Table(NamedTuple):
    name: str
    rows: list[Row]
    separator: str = ","
    unit: str = "line"
    """What `Row.line` counts."""

    def place(self, row: Row) -> str:
        return f"{self.name} {self.unit} {row.line}"


def parse_table(text: str, name: str, columns: Columns) -> Table:
    start = text.lstrip()[:1]
    if not start:
        raise SourceError(
            f"{name} is empty; if nothing happened, keep the header {_header(columns)}, or in JSON write []"
        )
    if start == "<":
        raise SourceError(f"{name} is a web page, not a table; export it again")
    if re.match(r"\s*(\{|\[\s*[{\]])", text):
        return _json_table(text, name, columns)
    _check_length(text.count("\n"), name)  # Before any row takes up memory.
    lines = io.StringIO(text, newline="")
    skipped, separator, header = _find_header(lines, name, columns)
    _check_names(header, name, columns)
    return Table(name, _limited(_csv_rows(lines, skipped, separator, header, name), name), separator)


def key_of(text: str) -> str:
    """`Latency (ms)` and `latency_ms` are one name, as are `Rolled back` and `rolled_back`."""
    key = "_".join(re.findall(r"[^\W_]+", text.casefold()))
    return ALSO_CALLED.get(key, key)


def _header(columns: Columns) -> str:
    return ",".join(columns.required)


def _find_header(lines: Iterator[str], name: str, columns: Columns) -> tuple[int, str, list[str]]:
    """The separator is whichever splits a line into the required names."""
    missing = list(columns.required)
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        for separator in SEPARATORS:
            header = [key_of(cell) for cell in next(csv.reader([line[:10_000]], delimiter=separator), [])]
            missing = min(missing, [column for column in columns.required if column not in header], key=len)
            if not missing:
                return number, separator, header
    raise SourceError(
        f"{name} has no column named {', '.join(missing)}; it needs the header {_header(columns)}"
    )


def _check_names(header: Sequence[str], name: str, columns: Columns) -> None:
    known = (*columns.required, *columns.optional)
    if twice := [column for column in known if header.count(column) > 1]:
        raise SourceError(f"{name} has two columns named {twice[0]}; keep one")
    # An optional column that is misspelt would quietly fall back to its default.
    unknown = [column for column in header if column not in known]
    for column in (column for column in columns.optional if column not in header):
        if near := get_close_matches(column, unknown, cutoff=0.8):
            raise SourceError(f"{name} has a column named {near[0]}; if that is {column}, rename it so")


def _csv_rows(
    lines: Iterator[str], skipped: int, separator: str, header: list[str], name: str
) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width = max(place for place, column in enumerate(header, 1) if column)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            repeats_header = (
                cells and cells[0].casefold()[:4] == header[0][:4] and list(map(key_of, cells)) == header
            )
            if any(cells) and not cells[0].startswith("#") and not repeats_header:
                fault = "more cells than the header has" if any(cells[width:]) else ""
                yield Row(skipped + reader.line_num, dict(zip(header, cells, strict=False)), fault)
    except csv.Error as error:
        raise SourceError(f"{name} line {skipped + reader.line_num}: {error}; check its quotes") from error


def _json_table(text: str, name: str, columns: Columns) -> Table:
    try:
        unit, records = _json_records(text)
    except json.JSONDecodeError as error:
        raise SourceError(f"{name} line {error.lineno} is not JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise SourceError(f"{name} is nested too deeply or holds a huge number") from error
    rows = _limited((_json_row(number, record) for number, record in records), name)
    header = list(dict.fromkeys(column for row in rows for column in row.cells))
    if rows and (missing := [column for column in columns.required if column not in header]):
        raise SourceError(
            f"{name} has no key named {', '.join(missing)}; each record needs {_header(columns)}"
        )
    _check_names(header, name, columns)
    return Table(name, rows, unit=unit)


def _json_records(text: str) -> tuple[str, list[tuple[int, object]]]:
    """A list, an object around one list, or one object a line. Numbers stay as they were written."""
    decoder = json.JSONDecoder(parse_float=str)
    found, position, line = [], 0, 1
    while match := re.compile(r"\S").search(text, position):
        value, end = decoder.raw_decode(text, match.start())
        line += text.count("\n", position, end)
        found.append((line, value))
        position = end
    only = found[0][1] if len(found) == 1 else None
    lists = (
        [value for value in only.values() if isinstance(value, list)] if isinstance(only, dict) else [only]
    )
    is_record = isinstance(only, dict) and any(key_of(key) in ("time", "caller") for key in only)
    if len(lists) == 1 and isinstance(lists[0], list) and not is_record:
        return "record", list(enumerate(lists[0], 1))
    return "line", found


def _json_row(number: int, record: object) -> Row:
    if not isinstance(record, dict):
        return Row(number, {}, "not an object")
    return Row(number, {key_of(key): _json_cell(value) for key, value in record.items()})


def _json_cell(value: object) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _limited(rows: Iterator[Row], name: str) -> list[Row]:
    kept = list(islice(rows, MAX_ROWS + 1))
    _check_length(len(kept), name)
    return kept


def _check_length(rows: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise SourceError(f"{name} has over {MAX_ROWS:,} rows; export a shorter window")
