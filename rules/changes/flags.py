"""The flag changes that concern a service, and those that an onset follows."""

from dataclasses import astuple

from rules.domain.changes import FlagChange, FlagChanges


def flags_of(changes: FlagChanges, service: str, end: float) -> list[FlagChange]:
    """The service's flag changes and those for every service, oldest first."""
    return sorted({one for one in changes if one.service in ("", service) and one.time <= end}, key=astuple)


def changed_between(flags: list[FlagChange], since: float, until: float) -> list[FlagChange]:
    """The changes in this span, without those that left the value as it was."""
    return [one for one in flags if since <= one.time <= until and not (one.old and one.old == one.new)]
