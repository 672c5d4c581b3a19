"""Reads a log that was saved as a JSON document, one record at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from rules.logs.parse.records import has_message

MAX_RECORD_BYTES = 4 * 2**20
MAX_DEPTH = 100
_SEARCH_DEPTH = 4
_START = re.compile(r'\s*(?:\[\s*[\[{"\]]|\{\s*")')
_INDENTED = re.compile(r'\s*\{ *\n\s*"')

_Events = Iterator[tuple[str, Any]]


class DownloadError(Exception):
    """The rest of a download cannot be read. The message says why."""


def _as_saved(record: Any, labels: dict[str, Any]) -> Any:
    return record if isinstance(record, dict) else {"line": record}


def _loki_entry(entry: Any, labels: dict[str, Any]) -> dict[str, Any]:
    time, line, *_ = entry
    return {"timestamp": time, "level": labels.get("level") or labels.get("detected_level"), "line": line}


def _insights_row(cells: Any, labels: dict[str, Any]) -> dict[str, Any]:
    return {cell["field"]: cell.get("value") for cell in cells}


def _otlp_record(record: Any, labels: dict[str, Any]) -> dict[str, Any]:
    times = (str(record.get(key, 0)) for key in ("timeUnixNano", "observedTimeUnixNano"))
    return {
        "timestamp": next((time for time in times if time != "0"), None),
        "severityText": record.get("severityText"),
        "severityNumber": str(record.get("severityNumber", "")).removeprefix("SEVERITY_NUMBER_"),
        "body": _otlp_value(record.get("body", {})),
    } | _otlp_pairs(record.get("attributes", ()))


def _otlp_pairs(pairs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return {pair["key"]: _otlp_value(pair.get("value", {})) for pair in pairs}


def _otlp_value(value: dict[str, Any]) -> Any:
    if "kvlistValue" in value:
        return _otlp_pairs(value["kvlistValue"].get("values", ()))
    return next(iter(value.values()), None)


class JsonLayout(NamedTuple):
    """Where a document keeps its records. In a path, `*` is each item of a list."""

    path: str
    convert: Callable[[Any, dict[str, Any]], Any] = _as_saved
    labels_path: str | None = None
    """An object that comes before a list of records, and holds what they share."""


_LAYOUTS = {
    "Loki's reply": JsonLayout("data.result.*.values.*", _loki_entry, "data.result.*.stream"),
    "Loki's push format": JsonLayout("streams.*.values.*", _loki_entry, "streams.*.stream"),
    "OTLP": JsonLayout("resourceLogs.*.scopeLogs.*.logRecords.*", _otlp_record),
    "CloudWatch Logs Insights' reply": JsonLayout("results.*.*.field", _insights_row),
}
"""Those whose records need converting. Any other list of records is found by `_list_of_records`."""


def layout_of(head: str) -> JsonLayout | None:
    """The layout of the document that begins so. None for any other log, such as JSON lines."""
    if not _START.match(head):
        return None
    try:
        first = from_json(head.encode(), allow_partial="trailing-strings")
    except ValueError:
        return None
    layout = None if isinstance(first, dict) and has_message(first) else _known_layout(first)
    if not layout and _INDENTED.match(head):
        layout = JsonLayout("")  # Indented records, one after another, as jq prints them.
    return layout if layout and _is_json_so_far(head) else None


def _known_layout(document: Any) -> JsonLayout | None:
    for layout in _LAYOUTS.values():
        if _has_path(document, layout.path.split(".")):
            return layout._replace(path=layout.path.removesuffix(".*.field"))
    path = ["*"] if isinstance(document, list) else _list_of_records(document, _SEARCH_DEPTH)
    return JsonLayout(".".join(path)) if path else None


def _has_path(value: Any, path: list[str]) -> bool:
    if not path:
        return True
    if path[0] == "*":
        return isinstance(value, list) and any(_has_path(item, path[1:]) for item in value)
    return isinstance(value, dict) and path[0] in value and _has_path(value[path[0]], path[1:])


def _list_of_records(document: dict[str, Any], depth: int) -> list[str] | None:
    """The path of the first list whose items have a message, such as `events` or `hits.hits`."""
    for key, value in document.items():
        if isinstance(value, list) and any(
            isinstance(item, dict) and has_message(item) for item in value[:9]
        ):
            return [key, "*"]
        if isinstance(value, dict) and depth and (path := _list_of_records(value, depth - 1)):
            return [key, *path]
    return None


def _is_json_so_far(head: str) -> bool:
    import ijson  # Slow to load, and most logs never need it.

    parser = ijson.basic_parse_coro(ijson.sendable_list(), multiple_values=True)
    try:
        parser.send(head.encode())
    except (ijson.JSONError, ValueError):
        return False
    return True


class JsonDownload:
    """Iterating gives each record as a JSON line. Memory holds one record, however long the document."""

    def __init__(self, texts: Iterable[str], layout: JsonLayout) -> None:
        self._texts = texts
        self._layout = layout
        self._bytes_since_record = 0

    def __iter__(self) -> Iterator[str]:
        import ijson

        labels: dict[str, Any] = {}
        count = 0
        try:
            events = ijson.basic_parse(ijson.from_iter(self._blocks()), multiple_values=True)
            for path, value in _values_at({self._layout.path, self._layout.labels_path}, events):
                self._bytes_since_record = 0
                if path == self._layout.labels_path:
                    labels = value
                else:
                    yield to_json(self._layout.convert(value, labels)).decode()
                    count += 1
        except (ijson.JSONError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise DownloadError(
                f"the JSON is cut short or damaged after record {count:,}; download it again"
            ) from error

    def _blocks(self) -> Iterator[bytes]:
        for text in self._texts:
            block = text.encode()
            self._bytes_since_record += len(block)
            if self._bytes_since_record > MAX_RECORD_BYTES:
                raise DownloadError(f"a record is over {MAX_RECORD_BYTES >> 20} MiB; save the log as lines")
            yield block


def _values_at(paths: set[str | None], events: _Events) -> Iterator[tuple[str, Any]]:
    path: list[str] = []
    for event, value in events:
        if event == "map_key":
            path[-1] = value
        elif event in ("end_map", "end_array"):
            path.pop()
        elif (here := ".".join(path)) in paths:
            yield here, _built(event, value, events, len(path))
        elif event in ("start_map", "start_array"):
            _check_depth(len(path))
            path.append("*")


def _built(event: str, value: Any, events: _Events, depth: int) -> Any:
    """The whole value that begins with this event."""
    if event not in ("start_map", "start_array"):
        return value
    _check_depth(depth)
    items = []
    for inner, item in events:
        if inner in ("end_map", "end_array"):
            break
        items.append(_built(inner, item, events, depth + 1) if inner[:5] == "start" else item)
    return dict(zip(items[::2], items[1::2], strict=True)) if event == "start_map" else items


def _check_depth(depth: int) -> None:
    if depth >= MAX_DEPTH:
        raise DownloadError(f"the JSON is nested more than {MAX_DEPTH} deep, which no log is")
