"""Reads which rollbacks were attempted, from the ledger that `diagnose rollback` keeps."""

from contextlib import suppress

from diagnose.errors import RecordingError
from diagnose.rollback.ledger import LedgerEntry, entry_path, read_entry


def attempted_rollbacks() -> list[LedgerEntry]:
    """Returns the entries that can be read, the oldest first."""
    entries = []
    for path in entry_path("any").parent.glob("*.json"):
        with suppress(RecordingError):
            entries.append(read_entry(path.stem))
    return sorted(filter(None, entries), key=lambda entry: entry.approved_at)
