"""What the server must not forget in a restart: accepted alerts, open incidents and what was posted."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from diagnose.errors import SettingsError
from diagnose.store.home import make_private_folder

INCIDENT_GAP = 900.0
"""An alert that starts this long after a service's previous one begins a new incident."""
MIN_INTERVAL = 5.0
"""Seconds between two diagnoses of one service, however many alerts come."""
FORGET_AFTER = 7 * 86400.0
"""Longer than any `repeat_interval` in use, so that a repeat is known as one."""

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS alerts (labels TEXT, started REAL, PRIMARY KEY (labels, started));
CREATE TABLE IF NOT EXISTS incidents (
    service TEXT PRIMARY KEY, started REAL, latest_start REAL, last_alert REAL, due REAL,
    diagnosed REAL DEFAULT 0, verdict TEXT DEFAULT '', origin TEXT DEFAULT '', thread TEXT DEFAULT ''
);
COMMIT;
"""


class QueuedAlert(NamedTuple):
    labels: Mapping[str, str]
    started: float


class OpenIncident(NamedTuple):
    service: str
    started: float
    last_alert: float
    """When an alert about it was last received."""


class Post(NamedTuple):
    """The latest message about a service's incident. All empty if there was none."""

    verdict: str = ""
    origin: str = ""
    """The service that the message blamed."""
    thread: str = ""


class ServerState:
    """An SQLite file that one server holds at a time."""

    def __init__(self, path: Path) -> None:
        try:
            make_private_folder(path.parent)
            path.touch(mode=0o600)
            self._database = sqlite3.connect(path, timeout=0)
            self._database.executescript(_SCHEMA)
        except OSError as error:
            raise SettingsError(f"cannot keep alerts in {path.parent}: {error.strerror}") from error
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            advice = (
                "another server uses it; give each its own DIAGNOSE_HOME"
                if busy
                else "delete it to start anew"
            )
            raise SettingsError(f"cannot open {path} ({error}): {advice}") from error

    def close(self) -> None:
        self._database.close()

    def queue_length(self) -> int:
        query = "SELECT (SELECT count(*) FROM alerts) + (SELECT count(due) FROM incidents)"
        return int(self._database.execute(query).fetchone()[0])

    def accept(self, alerts: Iterable[QueuedAlert]) -> None:
        rows = [(json.dumps(alert.labels), alert.started) for alert in alerts]
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO alerts VALUES (?, ?)", rows)

    def alerts(self, limit: int) -> list[QueuedAlert]:
        """Returns those whose service is not yet known, the earliest first."""
        rows = self._database.execute("SELECT labels, started FROM alerts ORDER BY started LIMIT ?", [limit])
        return [QueuedAlert(json.loads(labels), started) for labels, started in rows]

    def assign(self, alerts: Iterable[tuple[QueuedAlert, str]], now: float) -> None:
        """Moves each alert to its service's incident, and makes a diagnosis of that service due."""
        with self._database:
            self._database.execute(
                "DELETE FROM incidents WHERE last_alert < ? AND due IS NULL", [now - FORGET_AFTER]
            )
            for alert, service in alerts:
                self._open(service, min(alert.started, now), now)
                self._database.execute(
                    "UPDATE incidents SET due = min(coalesce(due, 1e99), max(?, diagnosed + ?))"
                    " WHERE service = ?",
                    [now, MIN_INTERVAL, service],
                )
                self._database.execute(
                    "DELETE FROM alerts WHERE labels = ? AND started = ?",
                    [json.dumps(alert.labels), alert.started],
                )

    def join(self, service: str, incident: OpenIncident) -> None:
        """Gives a scan's incident to the service that it found, so that its alerts add no second message."""
        with self._database:
            self._open(service, incident.started, incident.last_alert)

    def due(self, now: float, limit: int) -> list[OpenIncident]:
        """Returns the incidents that wait for a diagnosis. Those that have had none come first."""
        query = (
            "SELECT service, started, last_alert FROM incidents WHERE due <= ?"
            " ORDER BY diagnosed, due LIMIT ?"
        )
        return [OpenIncident(*row) for row in self._database.execute(query, [now, limit])]

    def finish(self, incident: OpenIncident, now: float, again_at: float | None) -> None:
        """Notes a diagnosis. An alert that came in the meantime makes another one due."""
        with self._database:
            self._database.execute(
                "UPDATE incidents SET diagnosed = ?, due = CASE last_alert WHEN ? THEN ? ELSE ? END"
                " WHERE service = ?",
                [now, incident.last_alert, again_at, now + MIN_INTERVAL, incident.service],
            )

    def last_post(self, service: str) -> Post:
        query = "SELECT verdict, origin, thread FROM incidents WHERE service = ?"
        return Post(*self._database.execute(query, [service]).fetchone() or ())

    def post_that_blames(self, origin: str, incident: OpenIncident) -> Post | None:
        """Returns a message about another service's incident of the same time that has this origin."""
        row = self._database.execute(
            "SELECT verdict, origin, thread FROM incidents"
            " WHERE origin = ? AND service != ? AND latest_start > ?",
            [origin, incident.service, incident.started - INCIDENT_GAP],
        ).fetchone()
        return Post(*row) if row else None

    def set_post(self, service: str, post: Post) -> None:
        with self._database:
            self._database.execute(
                "UPDATE incidents SET verdict = ?, origin = ?, thread = ? WHERE service = ?", [*post, service]
            )

    def _open(self, service: str, started: float, received: float) -> None:
        self._database.execute(
            "DELETE FROM incidents WHERE service = ? AND latest_start < ?", [service, started - INCIDENT_GAP]
        )
        self._database.execute(
            "INSERT INTO incidents (service, started, latest_start, last_alert) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (service) DO UPDATE SET latest_start = max(latest_start, excluded.latest_start),"
            " last_alert = max(last_alert, excluded.last_alert)",
            [service, started, started, received],
        )
