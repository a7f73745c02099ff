"""Forgetting. A link takes each message's place, which keeps its thread whole and a new import out."""

from sqlite3 import Connection

from units.memory.ingest import participants
from units.memory.ingest.answers import link_answers
from units.memory.ingest.tally import Tally
from units.memory.store.entries import Message, Writer, entries
from units.memory.store.titles import drop_forgotten_titles


def forget(db: Connection, messages: list[Message], lanes: list[int]) -> int:
    """Call it within a transaction, and `purge` after. Returns how many messages went."""
    doomed = {message.id: message for message in messages}
    for lane in lanes:
        db.execute("UPDATE lanes SET is_forgotten = 1 WHERE id = ?", (lane,))
        db.execute("DELETE FROM copies WHERE lane = ?", (lane,))
        doomed |= {entry.id: entry for entry in entries(db, "lane = ?", lane)}
    writer, tally = Writer(db), Tally()
    for entry in doomed.values():
        holders = db.execute("SELECT lane, ? FROM copies WHERE entry = ?", (entry.uid, entry.id)).fetchall()
        writer.remove(entry)
        writer.insert(entry.forgotten())
        # Without these, the link would pass for a line of its thread alone, and shared lines might move.
        if entry.lane not in lanes:
            db.executemany("INSERT INTO copies SELECT ?, id FROM entries WHERE uid = ?", map(tuple, holders))
    writer.save()
    for lane in {entry.lane for entry in doomed.values()}:
        tally.recount(db, lane)
    link_answers(db, tally.spans(), [])
    drop_forgotten_titles(db)
    participants.drop_absent(db, participants.involved(doomed.values()))
    db.execute("DELETE FROM folders WHERE id NOT IN (SELECT folder FROM entries WHERE folder IS NOT NULL)")
    return sum(entry.kind != "link" for entry in doomed.values())
