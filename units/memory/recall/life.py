"""A caller's own life: when it arrived, and which messages are its memory."""

from functools import cache, partial
from sqlite3 import Connection
from typing import Any

from director.common.sqlite import value
from units.memory.names import key_of
from units.memory.recall.messages import CONVERSATION, NEWEST_FIRST, by_row, select
from units.memory.recall.scope import in_folders
from units.memory.store.entries import Message
from units.memory.store.moods import mood_of_lane
from units.memory.times import LATEST, show_time

# Its messages, its threads, and what was sent to it; an @mention counts only in a Mood.
# In a thread that it shares, it never saw another agent's thoughts, calls, journal or summaries.
OWN = """(m.time >= :arrival AND NOT m.is_sidechain AND (
    m.sender = :me
    OR (+m.kind IN ('message', 'tool_result') AND NOT m.is_continuation
        AND EXISTS (SELECT 1 FROM speakers s JOIN lanes l ON l.id = s.lane
                    WHERE s.sender = :me AND s.lane = m.lane AND l.thread IS NOT NULL))
    OR EXISTS (SELECT 1 FROM addressed a
               WHERE a.recipient = :me AND a.sender = m.sender AND a.time = m.time AND a.message = m.id
               AND (a.how != 'mention' OR m.mood IS NOT NULL OR mood_of_lane(m.lane) IS NOT NULL))))"""
# The ids of all that, and some more, from the indexes alone.
AROUND_OWN = """SELECT e.id FROM speakers s CROSS JOIN entries e ON e.lane = s.lane WHERE s.sender = :me
    UNION ALL SELECT message FROM addressed WHERE recipient = :me"""


class Life:
    def __init__(self, db: Connection, name: str) -> None:
        self.db, self.name, self.key = db, name, key_of(name)
        self.arrival: int | None = value(
            db,
            """SELECT iif(thread IS NULL, s.first, l.first) FROM speakers s JOIN lanes l ON l.id = s.lane
               WHERE sender = ?1 AND s.first = (SELECT min(first) FROM speakers WHERE sender = ?1)
               ORDER BY 1 LIMIT 1""",
            self.key,
        )
        db.create_function("mood_of_lane", 1, cache(partial(mood_of_lane, db)))

    @property
    def parameters(self) -> dict[str, Any]:
        """What OWN needs. Before a caller has arrived, nothing matches."""
        return {"me": self.key, "arrival": LATEST if self.arrival is None else self.arrival}

    @property
    def opening(self) -> str:
        if self.arrival is None:
            return (
                f"You are {self.name}. You have not arrived yet: you have never spoken in this record, "
                "so nothing in it is your memory."
            )
        return (
            f"You are {self.name}. You arrived at {show_time(self.arrival)}; nothing earlier is your memory."
        )

    def own(self, where: str, **parameters: Any) -> list[Message]:
        return select(self.db, f"{OWN} AND {where}", **self.parameters, **parameters)

    def owns(self, message: Message) -> bool:
        return bool(self.own("m.id = :id", id=message.id))

    def latest_continuation(self, folders: list[int] | None) -> Message | None:
        # Without the hint, SQLite walks all that the caller ever said.
        sql = f"""SELECT id FROM entries m INDEXED BY continuations WHERE is_continuation AND sender = ?
                  AND NOT is_sidechain AND {in_folders(folders)} {NEWEST_FIRST} LIMIT 1"""
        row = value(self.db, sql, self.key)
        return None if row is None else by_row(self.db, row)

    def recent_conversation(self, count: int, folders: list[int] | None) -> list[Message]:
        """The newest of its conversation, in these working folders if any are given. Newest first."""
        newest = f"{CONVERSATION} {NEWEST_FIRST} LIMIT {count}"
        if folders is None:
            found = self._latest_exchanges(newest, count)
        else:
            found = [each for folder in folders for each in self.own(f"m.folder = {folder} AND {newest}")]
        return sorted(set(found), key=lambda message: message.order, reverse=True)[:count]

    def _latest_exchanges(self, newest: str, count: int) -> list[Message]:
        """What it last said, what followed in those threads, and what it was last sent."""
        found = self.own(f"m.sender = :me AND {newest}")
        lanes = {message.lane for message in found}
        # An agent that only thought or called a tool in a thread was there all the same.
        lanes.add(value(self.db, "SELECT lane FROM speakers WHERE sender = ? ORDER BY last DESC", self.key))
        for lane in lanes:
            if value(self.db, "SELECT thread FROM lanes WHERE id = ?", lane):
                found += self.own(f"m.lane = :lane AND {newest}", lane=lane)
        last_sent = f"""SELECT a.message FROM participants p CROSS JOIN addressed a
            ON a.recipient = :me AND a.sender = p.key AND a.time IN (
                SELECT time FROM addressed WHERE recipient = :me AND sender = p.key
                ORDER BY time DESC LIMIT {count})"""
        return found + self.own(f"m.id IN ({last_sent}) AND +{newest}")
