"""Keeping the record's order, which goes by time, true to a transcript's chain of parents.

A resumed session stamps earlier replies with the time of resuming. So a line takes the earliest stamp that it
was seen with, and is never later than a line that follows from it. Its own stamp stays in its details.
"""

import json
from collections.abc import Iterable
from sqlite3 import Connection

from units.memory.ingest.copies import note_copy
from units.memory.store.entries import FORGOTTEN, Message, Writer, entries, line_entries, to_json
from units.memory.store.order import put_parents_first
from units.memory.times import parse_time, show_time

# A message typed in mid-turn bears the time of its typing, and is rightly earlier than its parent.
IS_QUEUED = """instr({}.details, '"queued":true')"""
OUT_OF_ORDER = f"""SELECT child.time, child.parent FROM entries child
    CROSS JOIN entries parent ON parent.uid = child.parent
    WHERE child.lane = ? AND (parent.time > child.time OR {IS_QUEUED.format("parent")})
    AND NOT {IS_QUEUED.format("child")} AND child.details != '{FORGOTTEN}'"""


def follow_parents(db: Connection, writer: Writer, lanes: Iterable[int]) -> set[int]:
    """Move back whatever is later than its descendants in these lanes. Returns the lanes that changed."""
    starts = sorted(tuple(row) for lane in lanes for row in db.execute(OUT_OF_ORDER, (lane,)))
    changed, times, seen = set(), set(), set()
    for time, uid in starts:
        while uid not in seen and (found := entries(db, "uid = ?", uid)):
            seen.add(uid)
            line = found[0]
            if line.time > time:
                move(db, writer, line, time, stamp_of(line))
                changed.add(line.lane)
                times |= {line.time, time}
            elif "queued" not in line.facts:
                break
            uid = line.parent
    for time in times:
        put_parents_first(db, time)
    return changed


def stamp_of(entry: Message) -> int:
    return parse_time(entry.facts["stamped"]) if "stamped" in entry.facts else entry.time


def placed(entry: Message, time: int, stamp: int) -> Message:
    """The entry at that time, remembering its stamp if that differs."""
    if entry.is_forgotten:
        return entry._replace(time=time)
    facts = {key: fact for key, fact in json.loads(entry.details).items() if key != "stamped"}
    if stamp != time:
        facts["stamped"] = show_time(stamp)
    return entry._replace(time=time, details=to_json(facts))


def move(db: Connection, writer: Writer, line: Message, time: int, stamp: int) -> None:
    """Give all of a line's entries another time, and so other ids. Then call `put_parents_first` on both."""
    holders = [lane for (lane,) in db.execute("SELECT lane FROM copies WHERE entry = ?", (line.id,))]
    for entry in line_entries(db, line):
        writer.remove(entry)
        writer.insert(placed(entry, time, stamp))
    for lane in holders:
        note_copy(db, line.uid, lane)
