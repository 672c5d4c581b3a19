from datetime import UTC

from rules.logs.group.collector import LogCollector
from rules.text.redaction import Redactor
from tests.support.queries import query

WINDOW = query().window


def collector(zone=UTC, patterns=()):
    return LogCollector(WINDOW, Redactor(patterns), zone)


def groups_of(lines, **options):
    collecting = collector(**options)
    collecting.add_lines("shop", lines, "shop.log")
    return collecting.logs().groups


def group_log(lines):
    """The groups of a log by itself, and the first lines of their events by group id."""
    collecting = LogCollector(None, Redactor(), UTC)
    collecting.add_lines("shop", lines, "shop.log")
    return collecting.logs(), collecting.line_numbers()


def grouped_lines(lines):
    """The first lines of the events, by template."""
    logs, numbers = group_log(lines)
    return {group.template: numbers[group.id] for group in logs.groups}


def word(number):
    """A different word for each number, with no digit in it."""
    return "".join("ghjkmpqrtv"[int(digit)] for digit in f"{number:05}")
