"""Messages as they are read back, and finding one by the id or time that a caller gives."""

from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any

from director.common.sqlite import value
from units.memory.errors import BadInput
from units.memory.names import key_of
from units.memory.store.entries import Message
from units.memory.times import LATEST, parse_time

OLDEST_FIRST = "ORDER BY m.time, m.tiebreak"
NEWEST_FIRST = "ORDER BY m.time DESC, m.tiebreak DESC"
SPOKEN = "m.kind = 'message' AND NOT m.is_sidechain AND NOT m.is_continuation"
# What people and agents said to each other: no command to the client, and nothing in a machine's name.
CONVERSATION = f"""{SPOKEN} AND NOT m.is_aside
    AND (SELECT type FROM participants WHERE key = m.sender) NOT IN ('tool', 'system')"""
# A call that went well and whose output wasn't kept. There is nothing in it to read.
EMPTY = "(m.kind = 'tool_result' AND m.text = '' AND NOT instr(m.details, '\"is_error\":true'))"
# The comparison of `time` alone is what lets SQLite use an index.
BEFORE = "m.time <= :time AND (m.time, m.tiebreak) < (:time, :tiebreak)"
AFTER = "m.time >= :time AND (m.time, m.tiebreak) > (:time, :tiebreak)"
FROM = "m.time >= :time AND (m.time, m.tiebreak) >= (:time, :tiebreak)"
MIN_PREFIX, MAX_CANDIDATES = 8, 20


def scan(db: Connection, where: str, **parameters: Any) -> Iterator[Message]:
    """Messages, which `where` calls `m`. It may go on to ORDER BY and LIMIT."""
    return (Message(*row) for row in db.execute(f"SELECT m.* FROM messages m WHERE {where}", parameters))


def select(db: Connection, where: str, **parameters: Any) -> list[Message]:
    return list(scan(db, where, **parameters))


def by_row(db: Connection, row: int) -> Message:
    return select(db, "m.id = :id", id=row)[0]


def first(db: Connection, where: str, **parameters: Any) -> Message | None:
    return next(scan(db, f"{where} LIMIT 1", **parameters), None)


def strand_of(message: Message) -> tuple[str, dict[str, Any]]:
    """A test for the other messages of its conversation: its thread's main one, or its own sub-agent's."""
    parameters = {"lane": message.lane, "subagent": message.subagent, "heap": message.heap}
    if not message.is_sidechain:
        return "m.lane = :lane AND NOT m.is_sidechain", parameters
    # Older transcripts don't name a sub-agent, but each has a heap of its own.
    same = "m.subagent = :subagent" if message.subagent else "+m.heap = :heap"
    return f"m.lane = :lane AND m.is_sidechain AND {same}", parameters


def neighbouring_turns(db: Connection, message: Message, earlier: bool) -> list[int]:
    """The two things said before a message, or after it, nearest first."""
    strand, parameters = strand_of(message)
    side = f"{BEFORE} {NEWEST_FIRST}" if earlier else f"{AFTER} {OLDEST_FIRST}"
    sql = f"""SELECT id FROM entries m INDEXED BY turns
              WHERE m.kind = 'message' AND NOT m.is_aside AND {strand} AND {side} LIMIT 2"""
    return [row[0] for row in db.execute(sql, parameters | message.moment)]


def candidates(db: Connection, reference: str, table: str = "messages", column: str = "uid") -> list[str]:
    """The ids that a full id, a prefix or a `#m-` link could mean."""
    wanted = reference.strip().rpartition("#m-")[2]
    between = f"SELECT DISTINCT {column} FROM {table} WHERE {column} BETWEEN ? AND ? ORDER BY 1 LIMIT ?"
    for end in ("", "\U0010ffff") if len(wanted) >= MIN_PREFIX else ("",):
        for spelling in (wanted, wanted.lower()):
            if rows := db.execute(between, (spelling, spelling + end, MAX_CANDIDATES + 1)).fetchall():
                return [row[0] for row in rows]
    return []


def only(found: list[str], what: str) -> str:
    if not found:
        raise BadInput(
            f"no {what} has that id. Give a full id, or at least its first {MIN_PREFIX} characters."
        )
    if len(found) > 1:
        more = ["(and more: give a longer prefix)"] if len(found) > MAX_CANDIDATES else []
        listed = "\n".join(found[:MAX_CANDIDATES] + more)
        raise BadInput(f"that id is ambiguous: it starts more than one {what}'s. Candidates:\n{listed}")
    return found[0]


def find_message(db: Connection, reference: str) -> Message:
    return select(db, "m.uid = :uid", uid=only(candidates(db, reference), "message"))[0]


def find_lane(db: Connection, thread: str) -> int:
    name = only(candidates(db, thread, "lanes", "thread"), "thread")
    return int(value(db, "SELECT id FROM lanes WHERE key = ?", f"thread:{name}"))


def find_heap(db: Connection, reference: str) -> str:
    """By its own id, or by that of a message in it."""
    heaps = candidates(db, reference, "messages", "heap")
    if heaps and (heaps == [reference] or candidates(db, reference) != [reference]):
        return only(heaps, "heap")
    return find_message(db, only(candidates(db, reference), "heap")).heap


def find_moment(db: Connection, reference: str | None) -> dict[str, Any]:
    """A place in the record's order, from a message's id or a time. With neither, the end."""
    if not reference:
        return {"time": LATEST, "tiebreak": ""}
    found = candidates(db, reference)
    try:
        # A date can also be the start of some ids.
        if found != [reference]:
            return {"time": parse_time(reference), "tiebreak": ""}
    except BadInput as error:
        if not found:
            raise BadInput(f"that is neither a message's id nor a time: {error}") from None
    return find_message(db, reference).moment


def find_participant(db: Connection, name: str) -> str:
    if not value(db, "SELECT 1 FROM participants WHERE key = ?", key_of(name)):
        raise BadInput(f"no one named {name!r} is in the record. Names are whole, in any case.")
    return key_of(name)
