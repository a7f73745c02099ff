"""The one SQLite file that every Magenta process shares, the events in it, and the locks beside it."""

import json
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from director.common import sqlite
from director.common.locks import locked
from units.magenta.core.clock import DAY, Clock
from units.magenta.core.tables import SCHEMA
from units.magenta.errors import MagentaError, StoreError

FILE_NAME = "magenta.db"

log = logging.getLogger(__name__)

ERRORS = ("commit_failed", "preflight_failed", "error")
KEPT_SECONDS = 30 * DAY


class Store:
    """A statement outside `transaction` commits at once. Hold no transaction across a network call."""

    def __init__(self, path: Path | None) -> None:
        """With no path, a store in memory."""
        self.path = path
        with sqlite.errors_as(lambda error: explain(error, path)):
            self.db = sqlite.open_database(path, SCHEMA)

    def close(self) -> None:
        self.db.close()

    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        try:
            cursor = self.db.cursor()
            cursor.row_factory = sqlite3.Row
            return cursor.execute(sql, values).fetchall()
        except sqlite3.IntegrityError:
            raise
        except sqlite3.DatabaseError as error:
            raise explain(error, self.path) from None

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def run(self, sql: str, *values: object) -> int:
        """Run a statement, and return how many rows it changed."""
        before = self.db.total_changes
        self.rows(sql, *values)
        return self.db.total_changes - before

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, with other processes' writes held off. An inner one joins the outer."""
        try:
            with sqlite.transaction(self.db):
                yield
        except sqlite3.OperationalError as error:
            raise explain(error, self.path) from None

    def get(self, key: str, default: Any = None) -> Any:
        text = self.value("SELECT value FROM state WHERE key = ?", key)
        try:
            return default if text is None else json.loads(text)
        except ValueError:
            raise StoreError(f"the value {key!r} in {self.path} is damaged; restore the file") from None

    def put(self, key: str, value: Any) -> None:
        """Keep a JSON value. None removes the key."""
        if value is None:
            self.run("DELETE FROM state WHERE key = ?", key)
        else:
            self.run("INSERT OR REPLACE INTO state VALUES (?, ?)", key, json.dumps(value))


def explain(error: sqlite3.Error, path: Path | None) -> StoreError:
    if isinstance(error, sqlite.NewerFormat):
        return StoreError(f"{path} was written by a newer Magenta; upgrade Director to use it")
    if isinstance(error, sqlite3.OperationalError):
        return StoreError(f"cannot use {path}: {error}. Check its permissions and the free space.")
    return StoreError(
        f"{path} is damaged ({error}), and was left as it is.\n"
        "Restore it from a backup. Moving it aside starts afresh, with no record of what was answered."
    )


@dataclass(frozen=True)
class Event:
    id: int
    at: float
    kind: str
    detail: str
    amount: float


class Events:
    def __init__(self, store: Store, clock: Clock, mask: Callable[[str], str]) -> None:
        self._store = store
        self._clock = clock
        self._mask = mask

    def add(self, kind: str, detail: str = "", amount: float = 1) -> None:
        now = self._clock()
        with self._store.transaction():
            self._store.run("DELETE FROM events WHERE kind = ? AND at < ?", kind, now - KEPT_SECONDS)
            self._store.run("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", now, kind, detail, amount)

    def error(self, message: str, kind: str = "error") -> None:
        """Log a failure, and let it raise anxiety."""
        message = self._mask(message)[:1000]
        log.info("%s", message)
        self.add(kind, message)

    def outage(self, service: str, problem: Exception | None) -> None:
        """Say how a service just fared. However long it stays down, that is one error."""
        key = f"outage.{service}"
        was_down = self._store.get(key)
        if problem and not was_down:
            self._store.put(key, self._mask(str(problem)))
            self._store.put(f"down_since.{service}", self._clock())
            self.error(str(problem))
        elif was_down and not problem:
            self._store.put(key, None)
            log.info("%s works again", service)

    def forget_outages(self) -> None:
        self._store.run("DELETE FROM state WHERE key GLOB 'outage.*'")

    def outages(self) -> dict[str, str]:
        keys = [row["key"] for row in self._store.rows("SELECT key FROM state WHERE key GLOB 'outage.*'")]
        return {key.removeprefix("outage."): self._store.get(key) for key in keys}

    def down_since(self, service: str) -> float:
        """When the outage that it is in began."""
        return float(self._store.get(f"down_since.{service}", 0))

    def since(self, kinds: Sequence[str], start: float) -> list[Event]:
        sql = f"SELECT * FROM events WHERE {_among(kinds)} AND at > ? ORDER BY id"
        return [Event(*row) for row in self._store.rows(sql, *kinds, start)]

    def tally(self, kinds: Sequence[str], start: float, end: float = float("inf")) -> tuple[int, float]:
        """How many there were, and the sum of their amounts."""
        sql = f"SELECT count(*), total(amount) FROM events WHERE {_among(kinds)} AND at > ? AND at <= ?"
        count, total = self._store.rows(sql, *kinds, start, end)[0]
        return count, total


def _among(kinds: Sequence[str]) -> str:
    return f"kind IN ({', '.join('?' * len(kinds))})"


class Lock:
    """May be taken again by the code that holds it. The turn lock comes before the commit lock."""

    def __init__(self, path: Path, what: str) -> None:
        self._path = path
        self._what = what
        self._held = False

    @contextmanager
    def held(self, *, wait: bool = True) -> Iterator[None]:
        if self._held:
            yield
            return
        with locked(
            self._path,
            seconds=None if wait else 0,
            busy=lambda pid: MagentaError(self._busy(pid), exit_code=4),
            waiting=lambda pid: log.warning("%s; waiting for it", self._busy(pid)),
        ) as descriptor:
            os.ftruncate(descriptor, 0)
            os.pwrite(descriptor, str(os.getpid()).encode(), 0)
            self._held = True
            try:
                yield
            finally:
                self._held = False

    def _busy(self, pid: str) -> str:
        return f"{self._what} is already running (pid {pid or 'unknown'})"
