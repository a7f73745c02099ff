"""Opening the store, and the few ways to use it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from director.common import sqlite
from units.magenta.core.store.schema import SCHEMA
from units.magenta.errors import StoreError

FILE_NAME = "magenta.db"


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
