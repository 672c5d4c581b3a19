"""Finding the words that are values, such as user names, by comparing templates with each other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from rules.logs.masking import ANY

_MANY = 4
_MANY_IN_TROUBLE = 12
"""How many different words in one place make it a value. A new kind of failure must not hide in an old one."""

_TOKEN = re.compile(r"<\*>|[\w$][\w$./+*@'-]*(?<![.'])|\s+|.")
_DECISIVE = re.compile(
    r"(?i:not?|ok|up|down|on|off|true|false|succe\w+|fail\w*|\w*(?:error|exception)|warn\w*|fatal|timeout|timed"
    r"|refused|reset|denied|allowed|granted|accepted|rejected|declined|approved|expired|(?:in)?valid|missing"
    r"|(?:un)?(?:healthy|available|reachable|authorized|known)|start\w*|stop\w*|open\w*|clos\w+|(?:dis)?connected"
    r"|(?:en|dis)abled|complete\w*|finished|cancel\w+|aborted|killed|lost|exceeded|exhausted|full|hit|miss)"
    r"|\d+|GET|POST|PUT|PATCH|DELETE|E[A-Z]{4,}"
)
_OUTCOME_KEY = re.compile(
    r"(?i:status|state|result|outcome|reason|cause|err(?:or)?|code|success|ok|healthy)$"
)
_NAME_KEY = re.compile(r"(?i:user|user_?name|login|account|customer|tenant|owner|(?<![a-z])id)$|[a-z]I[dD]$")
_LITERALS = frozenset(("true", "false", "True", "False", "null", "None", "nil"))

Row = tuple[str, ...]


def merge_templates(templates: Iterable[str], trouble: bool) -> dict[str, str]:
    """For each template that is one case of a more general one, that one."""
    alike: defaultdict[object, list[Row]] = defaultdict(list)
    for template in templates:
        row = tuple(_TOKEN.findall(template))
        alike[_frame(row)].append(row)
    many = _MANY_IN_TROUBLE if trouble else _MANY
    merged = {}
    for rows in alike.values():
        for family in _families(rows, many):
            general = "".join(
                column[0] if len(set(column)) == 1 else ANY for column in zip(*family, strict=True)
            )
            merged.update({"".join(row): general for row in family})
    return merged


def _frame(row: Row) -> Row:
    """What templates must share to be merged: their punctuation, and the words that decide the meaning."""
    return tuple("" if _may_vary(row, index) else token for index, token in enumerate(row))


def _may_vary(row: Row, index: int) -> bool:
    token = row[index]
    if token != ANY and not (token[0].isalnum() or token[0] in "_$"):
        return False
    key, sign = _key_before(row, index)
    if sign and _OUTCOME_KEY.search(key):
        return False
    return (token in _LITERALS and bool(sign)) or not _DECISIVE.fullmatch(token)


def _key_before(row: Row, index: int) -> tuple[str, str]:
    """The word before this token, and the `=`, `:` or `(` between them if there is one."""
    sign = ""
    for token in reversed(row[max(index - 5, 0) : index]):
        if token in "=:(":
            sign = token
        elif token not in " \"'":
            return token, sign
    return "", sign


def _families(rows: list[Row], many: int) -> Iterator[list[Row]]:
    """Splits on the most word-like column until only values differ."""
    waiting = [rows]
    while waiting:
        rows = waiting.pop()
        if len(rows) < 2:
            continue
        columns = [set(column) for column in zip(*rows, strict=True)]
        varying = [index for index, values in enumerate(columns) if len(values) > 1]
        unsure = [index for index in varying if not _is_value(rows[0], index, columns[index])]
        fixed = sum(len(values) == 1 and rows[0][index][0].isalpha() for index, values in enumerate(columns))
        if not unsure or (fixed > len(unsure) and all(len(columns[index]) >= many for index in unsure)):
            yield rows
            continue
        split = min(unsure, key=lambda index: len(columns[index]))
        parts: defaultdict[str, list[Row]] = defaultdict(list)
        for row in rows:
            parts[row[split]].append(row)
        waiting += parts.values()


def _is_value(row: Row, index: int, values: set[str]) -> bool:
    """Whether a column holds values however few they are."""
    key, sign = _key_before(row, index)
    words = values - _LITERALS - {ANY}
    return not words or bool(_NAME_KEY.search(key) and (sign or index > 2)) or (ANY in values and sign == "=")
