"""The checkout service's SQLite database, behind a connection pool."""

import queue
import sqlite3
from contextlib import closing
from pathlib import Path

from opentelemetry.trace import SpanKind

from evals.lab.shop.telemetry import span
from evals.lab.shop.world import DATABASE

POOL_SIZE = 32
PATIENCE = 1.5
"""Seconds to wait for a connection or a lock: far beyond what a busy machine alone causes."""


class PoolTimeout(Exception):
    """No connection became free."""


class Pool:
    def __init__(self) -> None:
        self._idle: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        for _ in range(POOL_SIZE):
            connection = sqlite3.connect(DATABASE, PATIENCE, isolation_level=None, check_same_thread=False)
            connection.execute("PRAGMA synchronous = OFF")
            self._idle.put(connection)

    def acquire(self) -> sqlite3.Connection:
        try:
            return self._idle.get(timeout=PATIENCE)
        except queue.Empty:
            raise PoolTimeout(f"database connection pool exhausted: all {POOL_SIZE} are in use") from None

    def execute(self, sql: str, *values: object) -> list[tuple[object, ...]]:
        with span(f"{sql.split()[0]} orders", SpanKind.CLIENT, {"db.system": "sqlite"}):
            connection = self.acquire()
            try:
                return connection.execute(sql, values).fetchall()
            finally:
                self._idle.put(connection)


def create(folder: Path) -> None:
    with closing(sqlite3.connect(folder / DATABASE)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, cents INTEGER NOT NULL)")
