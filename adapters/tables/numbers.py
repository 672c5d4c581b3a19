"""Numbers in any locale. A table's other cells settle what `1,234` means, or it is an error."""

import re
from collections.abc import Sequence

from adapters.tables.table import Table

LARGEST = 1e15
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SPACING = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")


class Numbers:
    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        cells = (row.cells.get(column, "") for row in table.rows for column in columns)
        marks = {_decimal_mark(cell) for cell in cells if not cell.isdigit()} - {""}
        # Without a sign from the cells, a mark is taken to be decimal only where the separator implies it.
        self._shown = marks.pop() if len(marks) == 1 else ""
        self._implied = "," if table.separator == ";" else "."
        self._comma_groups = table.separator == ","

    def read(self, text: str, column: str) -> float:
        """Raises `ValueError`, in words for the user."""
        if len(text) < 15 and text.isascii() and text.isdigit():
            return float(text)
        plain = self._plain(_SPACING.sub("", text[:100]), column)
        if not _PLAIN.fullmatch(plain):
            raise ValueError(f"{column} is {'not a number' if text else 'empty'}")
        value = float(plain)
        if not 0 <= value <= LARGEST:
            raise ValueError(f"{column} is {'negative' if value < 0 else 'too large'}")
        return round(value, 6)

    def _plain(self, text: str, column: str) -> str:
        decimal = _decimal_mark(text) or self._shown or self._implied
        if _EITHER.fullmatch(text) and not self._shown and decimal not in text and not self._comma_groups:
            raise ValueError(f"{column} {text} could be a fraction or thousands; write it without grouping")
        grouping = "." if decimal == "," else ","
        if grouping in text and not re.fullmatch(
            rf"[+-]?\d{{1,3}}(\{grouping}\d{{2,3}})+(\{decimal}\d*)?", text
        ):
            return ""
        return text.replace(grouping, "").replace(decimal, ".")


def _decimal_mark(text: str) -> str:
    """The decimal mark that this cell alone proves, if any."""
    last = max(text.rfind("."), text.rfind(","))
    if last < 0 or _EITHER.fullmatch(text):
        return ""
    mark = text[last]
    return mark if text.count(mark) == 1 else "," if mark == "." else "."
