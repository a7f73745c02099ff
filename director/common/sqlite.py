"""A private SQLite file with a versioned schema."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from director.common.retry import retry

BUSY_SECONDS = 60


class NewerFormat(sqlite3.DatabaseError):
    def __init__(self, found: int) -> None:
        super().__init__(f"it has format {found}, from a newer Director")
        self.found = found


class NotOurs(sqlite3.DatabaseError):
    def __init__(self) -> None:
        super().__init__("it is empty, or another program's")


@dataclass(frozen=True)
class Schema:
    versions: Sequence[Sequence[str | Callable[[sqlite3.Connection], None]]]
    """The statements or functions that lead to each format in turn. A released entry never changes."""
    application_id: int = 0
    pragmas: Sequence[str] = ()
    """Set on every connection, like `foreign_keys = ON`."""


def open_database(path: Path | None, schema: Schema, *, adopt_empty: bool = False) -> sqlite3.Connection:
    """A connection in the newest format, on which a statement outside `transaction` commits at once.

    A missing file is made; with no path, the database is in memory. An empty file is NotOurs unless
    `adopt_empty`: this never leaves one, so it was cut short. Call it within `errors_as`.
    """
    if path and not path.exists():
        _create(path, schema)
    # The caller keeps threads apart, and the garbage collector may close it from any of them.
    db = sqlite3.connect(
        path or ":memory:", timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        is_empty = not value(db, "SELECT count(*) FROM sqlite_master") and not value(
            db, "PRAGMA user_version"
        )
        if is_empty and (adopt_empty or not path):
            _mark(db, schema)
        if value(db, "PRAGMA application_id") != schema.application_id:
            raise NotOurs
        is_current = _format(db, schema) == len(schema.versions)
        for pragma in schema.pragmas:
            db.execute(f"PRAGMA {pragma}")
        if not is_current:
            _migrate(db, schema)
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """All or nothing, with other processes' writes held off. An inner one joins the outer."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


@contextmanager
def errors_as(explain: Callable[[sqlite3.Error], Exception]) -> Iterator[None]:
    """Raise what `explain` makes of any error of SQLite's, NewerFormat and NotOurs included."""
    try:
        yield
    except sqlite3.Error as error:
        raise explain(error) from None


def value(db: sqlite3.Connection, sql: str, *parameters: object) -> Any:
    """The first column of the first row, or None."""
    row = db.execute(sql, parameters).fetchone()
    return row[0] if row else None


def _format(db: sqlite3.Connection, schema: Schema) -> int:
    found: int = value(db, "PRAGMA user_version")
    if found > len(schema.versions):
        raise NewerFormat(found)
    return found


def _migrate(db: sqlite3.Connection, schema: Schema) -> None:
    with transaction(db):
        # Read again, since another process may have migrated it while this one waited.
        for version in schema.versions[_format(db, schema) :]:
            for statement in version:
                if isinstance(statement, str):
                    db.execute(statement)
                else:
                    statement(db)
        db.execute(f"PRAGMA user_version = {len(schema.versions)}")


def _mark(db: sqlite3.Connection, schema: Schema) -> None:
    # Two commands may be here at once, and SQLite doesn't wait for the lock that a change of journal needs.
    retry(lambda: db.execute("PRAGMA journal_mode = WAL"), sqlite3.OperationalError, 2)
    db.execute(f"PRAGMA application_id = {schema.application_id}")


def _create(path: Path, schema: Schema) -> None:
    """Put a marked file in place in one step."""
    scratch = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch.touch(mode=0o600)
        try:
            with closing(sqlite3.connect(scratch, isolation_level=None)) as db:
                _mark(db, schema)
            with suppress(FileExistsError):
                os.link(scratch, path.resolve())
        finally:
            scratch.unlink()
    except OSError as error:
        raise sqlite3.OperationalError(f"{error.strerror} in {path.parent}") from None
