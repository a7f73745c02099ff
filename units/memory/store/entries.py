"""An entry, and writing entries together with what is looked up by their words and their recipients."""

import json
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any, NamedTuple

from director.common.sqlite import value
from units.memory.names import key_of, mentions_in
from units.memory.store.order import SAME_TIME, line_of
from units.memory.store.schema import ID_SHIFT, TOOL_KINDS
from units.memory.store.words import facets, indexed

# The details of the link that stands where a message was forgotten, and keeps an import from restoring it.
FORGOTTEN = '{"forgotten":true}'
INDEX = "INSERT INTO search (rowid, words, facets) VALUES (?, ?, ?)"
UNINDEX = "INSERT INTO search (search, rowid, words, facets) VALUES ('delete', ?, ?, ?)"
INSERT = f"""
    INSERT INTO entries VALUES (
        (SELECT coalesce(max(id) + 1, ?2 << {ID_SHIFT}) FROM entries
         WHERE id BETWEEN ?2 << {ID_SHIFT} AND ((?2 + 1) << {ID_SHIFT}) - 1),
        {", ".join(f"?{number}" for number in range(1, 20))})"""

to_json = json.JSONEncoder(separators=(",", ":")).encode


class Message(NamedTuple):
    """A row of `entries`."""

    id: int
    uid: str
    time: int
    tiebreak: str
    sender: str
    kind: str
    lane: int
    heap: str
    mood: str | None
    is_sidechain: bool
    is_continuation: bool
    recipients: str | None
    answers: str | None
    parent: str | None
    created_at: int
    details: str
    text: str
    is_aside: bool
    folder: int | None
    subagent: str | None

    @property
    def moment(self) -> dict[str, Any]:
        """Its place in the record's order, as the parameters of BEFORE, AFTER and FROM."""
        return {"time": self.time, "tiebreak": self.tiebreak}

    @property
    def order(self) -> tuple[int, str]:
        return self.time, self.tiebreak

    @property
    def facts(self) -> dict[str, Any]:
        return dict(json.loads(self.details))

    @property
    def is_spoken(self) -> bool:
        return self.kind == "message" and not (self.is_sidechain or self.is_continuation)

    @property
    def has_meaning(self) -> bool:
        """Whether it gets vectors. A tool call is found by its words."""
        return bool(self.text) and self.kind not in TOOL_KINDS and not self.is_aside

    @property
    def is_forgotten(self) -> bool:
        return self.details == FORGOTTEN

    def forgotten(self) -> "Message":
        """What is left of it: its place among its parents and children."""
        return self._replace(
            mood=None,
            recipients=None,
            answers=None,
            folder=None,
            sender="",
            kind="link",
            is_continuation=False,
            is_aside=False,
            details=FORGOTTEN,
            text="",
        )


def entries(db: Connection, where: str, *parameters: object) -> list[Message]:
    """Links included."""
    return [Message(*row) for row in db.execute(f"SELECT * FROM entries WHERE {where}", parameters)]


def line_entries(db: Connection, main: Message) -> list[Message]:
    """All that came from the line whose own id this entry has."""
    line = line_of(main.tiebreak)
    return [each for each in entries(db, SAME_TIME, main.time) if line_of(each.tiebreak) == line]


def ensure_folder(db: Connection, path: str) -> int:
    db.execute("INSERT OR IGNORE INTO folders (path) VALUES (?)", (path,))
    return int(value(db, "SELECT id FROM folders WHERE path = ?", path))


class Writer:
    """Nothing is searchable or addressed until `save`."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._added: dict[int, tuple[Message, str | None]] = {}
        self._removed: list[Message] = []
        self._rewritten: list[Message] = []

    def insert(self, message: Message, handed_to: str | None = None) -> None:
        entry = self._db.execute(INSERT, message[1:]).lastrowid or 0
        if message.kind != "link":
            self._added[entry] = message, handed_to

    def remove(self, message: Message) -> None:
        self._db.execute("DELETE FROM entries WHERE id = ?", (message.id,))
        self._db.execute("DELETE FROM copies WHERE entry = ?", (message.id,))
        if not self._added.pop(message.id, None) and message.kind != "link":
            self._removed.append(message)

    def rewrite(self, old: Message, new: Message) -> None:
        """Change only a stored message's text and details. It keeps its id, and whom it addressed."""
        self._db.execute(
            "UPDATE entries SET text = ?, details = ? WHERE id = ?", (new.text, new.details, old.id)
        )
        self._rewritten.append(old)
        self._added[old.id] = new, None

    def save(self) -> None:
        outdated = self._removed + self._rewritten
        if self._removed:
            gone = json.dumps([message.id for message in self._removed])
            self._db.execute(
                "DELETE FROM addressed WHERE message IN (SELECT value FROM json_each(?))", (gone,)
            )
        for table in ("vectors", "to_embed"):
            self._db.executemany(f"DELETE FROM {table} WHERE entry = ?", [(each.id,) for each in outdated])
        self._db.executemany(
            "INSERT INTO to_embed VALUES (?)",
            sorted((entry,) for entry, (message, _) in self._added.items() if message.has_meaning),
        )
        self._db.executemany("INSERT OR IGNORE INTO addressed VALUES (?, ?, ?, ?, ?)", self._addressed())
        # Together and in order: the index writes out a segment whenever anything else comes between.
        self._db.executemany(UNINDEX, sorted(_index_row(each.id, each) for each in outdated))
        self._db.executemany(INDEX, (_index_row(row, self._added[row][0]) for row in sorted(self._added)))

    def _addressed(self) -> Iterator[tuple[str, str, int, int, str]]:
        for entry, (message, handed_to) in self._added.items():
            if not message.is_spoken:
                continue
            handed = {key_of(handed_to)} if handed_to else set()
            to = set(map(key_of, json.loads(message.recipients))) if message.recipients else set()
            mentioned = set() if message.is_aside else mentions_in(message.text)
            for how, recipients in (("to", to | handed), ("mention", mentioned | handed)):
                for recipient in recipients - {message.sender}:
                    yield recipient, message.sender, message.time, entry, how


def _index_row(entry: int, message: Message) -> tuple[int, str, str]:
    return entry, indexed(message.text, message.kind), facets(message.sender, message.kind, message.folder)
