"""Which context heap a line is in. A heap's id is that of the line that starts it, where there is one."""

import uuid
from functools import lru_cache
from sqlite3 import Connection

from director.common.sqlite import value
from units.memory.ingest.lines import Line
from units.memory.store.order import tiebreak
from units.memory.times import DAY


def join_heap(db: Connection, line: Line, lane: int, mood: str | None, era: str | None) -> str:
    """The new line's heap. Lines that came early, and belong after it, are moved there too."""
    if line.heap_by == "itself":
        return line.uid
    if line.heap_by == "parent":
        return _by_parent(db, line)
    if line.heap_by == "thread":
        latest = """SELECT heap FROM entries WHERE lane = ? AND time <= ? AND NOT is_sidechain
                    ORDER BY time DESC, tiebreak DESC LIMIT 1"""
        return value(db, latest, lane, line.time) or line.uid
    return _by_time(db, line, tiebreak(line.uid, 0), _run_id(line.thread or (mood, line.time // DAY), era))


def _by_parent(db: Connection, line: Line) -> str:
    # Until a parent arrives, its descendants wait in a heap that bears its id.
    heap = str(value(db, "SELECT heap FROM entries WHERE uid = ?", line.parent) or line.parent)
    if db.execute("UPDATE entries SET heap = ? WHERE heap = ?", (heap, line.uid)).rowcount:
        db.execute("UPDATE OR IGNORE era_heaps SET heap = ? WHERE heap = ?", (heap, line.uid))
        db.execute("DELETE FROM era_heaps WHERE heap = ?1 AND ?1 != ?2", (line.uid, heap))
    return heap


def _by_time(db: Connection, line: Line, tiebreak: str, run: str) -> str:
    """Plain lines name no parent: each follows the one before in its era and thread (or day)."""
    latest = """SELECT heap FROM heap_starts WHERE run = ? AND (time, tiebreak) < (?, ?)
                ORDER BY time DESC, tiebreak DESC LIMIT 1"""
    heap: str = value(db, latest, run, line.time, tiebreak) or run
    if not line.is_continuation:
        return heap
    db.execute("INSERT INTO heap_starts VALUES (?, ?, ?, ?)", (run, line.time, tiebreak, line.uid))
    later = "UPDATE entries SET heap = ? WHERE heap = ? AND (time, tiebreak) > (?, ?)"
    db.execute(later, (line.uid, heap, line.time, tiebreak))
    return line.uid


@lru_cache(maxsize=4096)
def _run_id(place: str | tuple[str | None, int], era: str | None) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, ascii((place, era))))
