"""Core memory, archival memory and the conversation, in Magenta's store."""

import json
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from director.common.sqlite import transaction
from units.magenta.core.store import Store
from units.magenta.mind.checks import (
    checked_label,
    checked_passage,
    checked_value,
    label_in_use,
    no_block,
    no_passage,
    search_words,
    storable,
)
from units.magenta.mind.interface import BLOCK_LIMIT, Block, Kind, Message, Passage

_TAGGED = """(:tags = '[]' OR EXISTS (
    SELECT 1 FROM json_each(p.tags) WHERE value IN (SELECT value FROM json_each(:tags))))"""
_BY_WORDS = f"""JOIN mind_passage_words ON mind_passage_words.rowid = p.seq
    WHERE mind_passage_words MATCH :words AND {_TAGGED} ORDER BY rank, p.seq DESC LIMIT :limit"""
# For what the index can't find: part of a word, an emoji, a script with no spaces.
_BY_SUBSTRING = f"WHERE instr(lower(p.text), lower(:query)) AND {_TAGGED} ORDER BY p.seq DESC LIMIT :limit"

Chat = dict[str, Any]
"""A message as /api/chat takes it."""

_KINDS: dict[str, Kind] = {
    "user": "user_message",
    "assistant": "assistant_message",
    "tool": "tool_return_message",
    "system": "summary_message",
}


class StoredBlocks:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def attached(self) -> list[Block]:
        return self._where("attached")

    def detached(self) -> list[Block]:
        return self._where("NOT attached")

    def get(self, label: str) -> Block | None:
        return next(iter(self._where("attached AND label = ?", storable(label))), None)

    def create(self, label: str, value: str, limit: int = BLOCK_LIMIT, description: str = "") -> Block:
        value = checked_value(checked_label(label), value, limit)
        block = Block(f"block-{uuid.uuid4()}", label, value, limit, storable(description))
        with transaction(self._db):
            if self.get(label):
                raise label_in_use(label)
            self._db.execute(
                "INSERT OR REPLACE INTO mind_blocks VALUES (?, ?, ?, ?, ?, 1)",
                (label, block.id, value, limit, block.description),
            )
        return block

    def set(self, label: str, value: str) -> Block:
        block = self.get(label)
        if not block:
            raise no_block(label)
        value = checked_value(label, value, block.limit)
        self._db.execute("UPDATE mind_blocks SET value = ? WHERE label = ?", (value, label))
        return replace(block, value=value)

    def detach(self, label: str) -> None:
        self._db.execute("UPDATE mind_blocks SET attached = 0 WHERE label = ?", (storable(label),))

    def attach(self, label: str) -> Block | None:
        self._db.execute("UPDATE mind_blocks SET attached = 1 WHERE label = ?", (storable(label),))
        return self.get(label)

    def _where(self, condition: str, *values: str) -> list[Block]:
        query = f"SELECT id, label, value, char_limit, description FROM mind_blocks WHERE {condition}"
        return [Block(*row) for row in self._db.execute(f"{query} ORDER BY label", values)]


class StoredPassages:
    def __init__(self, db: sqlite3.Connection, now: Callable[[], datetime]) -> None:
        self._db = db
        self._now = now

    def add(self, text: str, tags: Sequence[str] = (), created_at: datetime | None = None) -> Passage:
        when = (created_at or self._now()).astimezone(UTC)
        unique = tuple(sorted({storable(tag) for tag in tags}))
        passage = Passage(f"passage-{uuid.uuid4()}", checked_passage(text), unique, when)
        self._db.execute(
            "INSERT INTO mind_passages (id, text, tags, created_at) VALUES (?, ?, ?, ?)",
            (passage.id, passage.text, json.dumps(unique), when.isoformat(timespec="microseconds")),
        )
        return passage

    def recent(self, limit: int | None = 20) -> list[Passage]:
        count = -1 if limit is None else max(limit, 0)
        return self._select("ORDER BY p.created_at DESC, p.seq DESC LIMIT :limit", limit=count)

    def search(self, query: str, limit: int = 5, tags: Sequence[str] = ()) -> list[Passage]:
        query = storable(query).strip()
        if not query or limit < 1:
            return []
        words = " OR ".join(f'"{word}"' for word in search_words(query))
        narrowed = {"tags": json.dumps([storable(tag) for tag in tags]), "limit": limit}
        found = self._select(_BY_WORDS, words=words, **narrowed) if words else []
        if len(found) < limit:
            found += self._select(_BY_SUBSTRING, query=query, **narrowed)
        return list(dict.fromkeys(found))[:limit]

    def delete(self, passage_id: str) -> None:
        if not self._db.execute("DELETE FROM mind_passages WHERE id = ?", (storable(passage_id),)).rowcount:
            raise no_passage(passage_id)

    def _select(self, clauses: str, **values: object) -> list[Passage]:
        query = f"SELECT p.id, p.text, p.tags, p.created_at FROM mind_passages p {clauses}"
        return [
            Passage(passage_id, text, tuple(json.loads(tags)), datetime.fromisoformat(when))
            for passage_id, text, tags, when in self._db.execute(query, values)
        ]


def parts(message: Chat) -> Iterator[tuple[Kind, str]]:
    """One stored message as the kinds that the interface tells apart."""
    if message.get("thinking"):
        yield "reasoning_message", storable(message["thinking"])
    if message["content"] or message["role"] != "assistant":
        yield _KINDS[message["role"]], storable(message["content"])
    for call in message.get("tool_calls", ()):
        arguments = json.dumps(call["function"]["arguments"], ensure_ascii=False)
        yield "tool_call_message", storable(f"{call['function']['name']}({arguments})")


class History:
    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store, self._db = store, store.db
        self._now = now

    @property
    def summary(self) -> str:
        return str(self._store.get("mind.summary", ""))

    def append(self, messages: Iterable[Chat], in_context: bool = True) -> None:
        with transaction(self._db):
            self._db.executemany(
                "INSERT INTO mind_messages (body, in_context, created_at) VALUES (?, ?, ?)",
                [(json.dumps(message), in_context, self._now().isoformat()) for message in messages],
            )

    def in_context(self) -> dict[int, Chat]:
        """By position, oldest first."""
        rows = self._db.execute("SELECT seq, body FROM mind_messages WHERE in_context ORDER BY seq")
        return {position: json.loads(body) for position, body in rows}

    def fold(self, positions: Iterable[int], summary: str) -> None:
        """Take messages out of the context, and put the summary that covers them in."""
        with transaction(self._db):
            self._db.executemany(
                "UPDATE mind_messages SET in_context = 0 WHERE seq = ?", [(each,) for each in positions]
            )
            self._store.put("mind.summary", storable(summary))
            self.append([{"role": "system", "content": summary}], in_context=False)

    def last(self, limit: int) -> list[Message]:
        query = "SELECT body, created_at FROM mind_messages ORDER BY seq DESC LIMIT ?"
        messages = [
            Message(kind, text, datetime.fromisoformat(when))
            for body, when in reversed(self._db.execute(query, (max(limit, 0),)).fetchall())
            for kind, text in parts(json.loads(body))
        ]
        return messages[-limit:]
