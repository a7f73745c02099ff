"""Opening the record."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

from director.common.sqlite import NewerFormat, NotOurs, Schema, errors_as, open_database
from director.host.paths import data_dir
from units.memory.errors import BadInput, RecordError
from units.memory.store.schema import APPLICATION_ID, FORMAT_1, FORMAT_2, FORMAT_3
from units.memory.store.upgrade import fill_format_2, fill_format_3

SCHEMA = Schema(
    [FORMAT_1.split(";\n"), [*FORMAT_2.split(";\n"), fill_format_2], [*FORMAT_3.split(";\n"), fill_format_3]],
    APPLICATION_ID,
    pragmas=[
        # A writer is told that its lines are stored, and may then delete its own copy.
        "synchronous = FULL",
        "cache_size = -64000",
        # Each batch touches pages all over the index of ids. Fewer checkpoints write each once.
        "wal_autocheckpoint = 50000",
        "journal_size_limit = 8000000",
    ],
)
FORMAT = len(SCHEMA.versions)


def record_path() -> Path:
    named = os.environ.get("MEMORY_RECORD_DB")
    try:
        return Path(named).expanduser().absolute() if named else data_dir("memory", "record.db")
    except RuntimeError:
        raise BadInput(f"MEMORY_RECORD_DB is {named}, but there is no such home; give a full path") from None


@contextmanager
def opened(path: Path, access: Literal["read", "write", "create"]) -> Iterator[sqlite3.Connection]:
    """A connection whose failures become RecordError. Under "read" it sees one moment and can't write."""
    _check_path(path, must_exist=access != "create")
    try:
        with (
            errors_as(partial(_explain, path)),
            closing(open_database(path, SCHEMA, adopt_empty=access == "create")) as db,
        ):
            db.row_factory = sqlite3.Row
            if access == "read":
                db.executescript("PRAGMA query_only = 1; BEGIN")
            yield db
    except UnicodeEncodeError:
        raise BadInput("a name or id is not UTF-8 text") from None


def purge(db: sqlite3.Connection) -> None:
    """Rewrite the file, since deleted text stays in the index's segments, in free pages and in the log."""
    db.execute("INSERT INTO search (search) VALUES ('optimize')")
    db.execute("VACUUM")
    is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise RecordError(
            "no tool shows the removed text, but it stays in the file until the other programs "
            "that are reading the record have closed it"
        )


def _check_path(path: Path, must_exist: bool) -> None:
    try:
        path.stat()
    except FileNotFoundError:
        if must_exist:
            raise RecordError(
                f"there is no record at {path}; run `memory-record init`, or set MEMORY_RECORD_DB"
            ) from None
    except OSError as error:
        raise RecordError(
            f"cannot use the record at {path} ({error.strerror}); set MEMORY_RECORD_DB to another file"
        ) from None


def _explain(path: Path, error: sqlite3.Error) -> RecordError:
    if isinstance(error, NotOurs):
        return RecordError(f"{path} is not a memory record; set MEMORY_RECORD_DB to another file")
    if isinstance(error, NewerFormat):
        return RecordError(
            f"{path} has format {error.found}, from a newer Director; upgrade Director to read it"
        )
    return RecordError(f"cannot use the record at {path}: {error}")
