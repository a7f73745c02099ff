"""Keys. Only a hash is stored; a key is 256 random bits, so a plain SHA-256 is enough."""

import hashlib
import secrets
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

    @property
    def id(self) -> str:
        return self.hash[:8]


def issue(db: Connection, name: str, purpose: Purpose, now: int) -> str:
    key = PREFIX + secrets.token_hex(32)
    db.execute("INSERT INTO keys VALUES (?, ?, ?, ?)", (hash_of(key), name, purpose, now))
    return key


def owner_of(db: Connection, key: str, purpose: Purpose) -> str | None:
    name: str | None = value(
        db, "SELECT name FROM keys WHERE hash = ? AND purpose = ?", hash_of(key), purpose
    )
    return name


def all_keys(db: Connection) -> list[Key]:
    return [Key(*row) for row in db.execute("SELECT * FROM keys ORDER BY created_at")]


def revoke(db: Connection, key_hash: str) -> bool:
    """Returns whether this record had the key."""
    return db.execute("DELETE FROM keys WHERE hash = ?", (key_hash,)).rowcount > 0


def hash_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
