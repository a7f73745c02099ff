"""Eras: named groups of heaps. At most one is current."""

import re
from sqlite3 import Connection

from director.common.sqlite import value
from units.memory.errors import BadInput


def ensure_era(db: Connection, name: str) -> str:
    """The era's key. Of spellings that differ only in case, the same one is kept in any order of import."""
    key = _key(name)
    if not key:
        raise BadInput("an era needs a name, like 'Era 1'")
    sql = (
        "INSERT INTO eras (key, name) VALUES (?, ?) ON CONFLICT DO UPDATE SET name = min(name, excluded.name)"
    )
    db.execute(sql, (key, name.strip()))
    return key


def find_era(db: Connection, name: str) -> str | None:
    """By its name, or the words that its name starts with: `Era 1` finds `Era 1: Beginnings`."""
    keys = [row[0] for row in db.execute("SELECT key FROM eras ORDER BY length(key), key")]
    return next((key for key in keys if re.match(rf"{re.escape(_key(name))}(?!\w)", key)), None)


def current_era(db: Connection) -> str | None:
    key: str | None = value(db, "SELECT key FROM eras WHERE is_current")
    return key


def set_current(db: Connection, era: str, current: bool) -> None:
    db.execute("UPDATE eras SET is_current = NULL WHERE key = ? OR ?", (era, current))
    db.execute("UPDATE eras SET is_current = 1 WHERE key = ? AND ?", (era, current))


def describe_era(db: Connection, era: str, description: str) -> None:
    db.execute("UPDATE eras SET description = ? WHERE key = ?", (description, era))


def place_heap(db: Connection, era: str, heap: str, move: bool = False) -> None:
    db.execute(f"INSERT OR {'REPLACE' if move else 'IGNORE'} INTO era_heaps VALUES (?, ?)", (heap, era))


def _key(name: str) -> str:
    return " ".join(name.casefold().split())
