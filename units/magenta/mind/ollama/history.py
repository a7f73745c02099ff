"""The conversation in Magenta's store: every message, and which of them the model still sees."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from director.common.sqlite import transaction
from units.magenta.mind.checks import storable
from units.magenta.mind.state import MindState
from units.magenta.mind.values import Kind, Message

Chat = dict[str, Any]
"""A message as /api/chat takes it."""

_KINDS: dict[str, Kind] = {
    "user": "user_message",
    "assistant": "assistant_message",
    "tool": "tool_return_message",
    "system": "summary_message",
}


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
    def __init__(self, db: sqlite3.Connection, now: Callable[[], datetime]) -> None:
        self._db = db
        self._now = now

    @property
    def summary(self) -> str:
        return MindState(self._db).get("summary") or ""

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
            MindState(self._db).set("summary", storable(summary))
            self.append([{"role": "system", "content": summary}], in_context=False)

    def last(self, limit: int) -> list[Message]:
        query = "SELECT body, created_at FROM mind_messages ORDER BY seq DESC LIMIT ?"
        messages = [
            Message(kind, text, datetime.fromisoformat(when))
            for body, when in reversed(self._db.execute(query, (max(limit, 0),)).fetchall())
            for kind, text in parts(json.loads(body))
        ]
        return messages[-limit:]
