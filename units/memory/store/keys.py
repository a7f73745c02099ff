"""Keys. Only a hash is stored; a key is 256 random bits, so a plain SHA-256 is enough."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Literal

from director.common.sqlite import value

Purpose = Literal["mcp", "ingest"]
PREFIX = "mrk_"


@dataclass(frozen=True)
class Key:
    hash: str
    name: str
    purpose: Purpose
    created_at: int
    senders: list[str] | None
    """The names and patterns that an ingest key may write as. None is anyone."""

    @property
    def id(self) -> str:
        return self.hash[:8]


def issue(db: Connection, name: str, purpose: Purpose, now: int, senders: Sequence[str] = ()) -> str:
    key = PREFIX + secrets.token_hex(32)
    limit = json.dumps(list(senders)) if senders else None
    db.execute("INSERT INTO keys VALUES (?, ?, ?, ?, ?)", (hash_of(key), name, purpose, now, limit))
    return key


def owner_of(db: Connection, key: str, purpose: Purpose) -> str | None:
    name: str | None = value(
        db, "SELECT name FROM keys WHERE hash = ? AND purpose = ?", hash_of(key), purpose
    )
    return name


def senders_of(db: Connection, key: str) -> list[str] | None:
    return next((each.senders for each in all_keys(db) if each.hash == hash_of(key)), None)


def all_keys(db: Connection) -> list[Key]:
    return [
        Key(hashed, name, purpose, created_at, senders and json.loads(senders))
        for hashed, name, purpose, created_at, senders in db.execute("SELECT * FROM keys ORDER BY created_at")
    ]


def revoke(db: Connection, key_hash: str) -> bool:
    """Returns whether this record had the key."""
    return db.execute("DELETE FROM keys WHERE hash = ?", (key_hash,)).rowcount > 0


def hash_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
