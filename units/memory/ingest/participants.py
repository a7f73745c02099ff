"""Who is in the record, and under what names a transcript's two speakers were stored."""

import json
from collections.abc import Iterable
from sqlite3 import Connection

from director.common.sqlite import value
from units.memory.ingest.lines import DEFAULT_AGENT, DEFAULT_USER, Sender
from units.memory.names import key_of
from units.memory.store.entries import Message

# Where lines disagree on a participant's type, the later in this list wins.
TYPES = ("human", "tool", "system", "oracle", "ai")


def note_participant(db: Connection, sender: Sender) -> bool:
    """Add or correct a participant. Says whether that changed a known one to or from a human."""
    key, name = key_of(sender.name), sender.name.removeprefix("@")
    certainty = TYPES.index(sender.type) + len(TYPES) * sender.is_stated
    before = value(db, "SELECT type = 'human' FROM participants WHERE key = ?", key)
    db.execute(
        """INSERT INTO participants VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET
           name = min(name, excluded.name), certainty = max(certainty, excluded.certainty),
           type = iif(excluded.certainty > certainty, excluded.type, type)""",
        (key, name, sender.type, certainty),
    )
    return before not in (None, value(db, "SELECT type = 'human' FROM participants WHERE key = ?", key))


def doubt_type(db: Connection, key: str) -> None:
    """Lines have become theirs, perhaps by a swap of two names, so the type that they state is believed."""
    db.execute("UPDATE participants SET certainty = 0 WHERE key = ?", (key,))


def drop_absent(db: Connection, keys: Iterable[str]) -> None:
    db.executemany(
        """DELETE FROM participants WHERE key = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE sender = ?1)
           AND NOT EXISTS (SELECT 1 FROM addressed WHERE recipient = ?1 AND how != 'mention')""",
        [(key,) for key in keys],
    )


def involved(messages: Iterable[Message]) -> set[str]:
    return {key_of(name) for each in messages for name in (each.sender, *json.loads(each.recipients or "[]"))}


def stored_names(db: Connection, messages: Iterable[Message]) -> dict[str, str]:
    """For each default name, the one that these messages of a transcript have instead."""
    names: dict[str, str] = {}
    for message in messages:
        known = db.execute("SELECT name, type FROM participants WHERE key = ?", (message.sender,)).fetchone()
        if known and known["type"] in ("ai", "human"):
            roles = [DEFAULT_AGENT, DEFAULT_USER][:: 1 if known["type"] == "ai" else -1]
            names |= dict(zip(roles, [known["name"], *json.loads(message.recipients or "[]")], strict=False))
    return names
