"""Filling in what a new format adds, from what the record already holds. No text or sender changes."""

import json
from functools import cache, partial
from sqlite3 import Connection

from units.memory.client_text import split_text
from units.memory.ingest.chain import follow_parents
from units.memory.ingest.tally import Tally
from units.memory.store import titles
from units.memory.store.entries import INDEX, Writer, ensure_folder
from units.memory.store.order import put_parents_first
from units.memory.store.words import facets, indexed


def fill_format_2(db: Connection) -> None:
    folder = cache(partial(ensure_folder, db))

    def folder_of(details: str) -> int | None:
        path = json.loads(details).get("cwd")
        return folder(path) if path else None

    db.create_function("folder_of", 1, folder_of)
    db.create_function("is_speech", 1, lambda text: any(each.role == "speech" for each in split_text(text)))
    # Only a transcript's lines have a `cwd`.
    db.execute(
        """UPDATE entries SET folder = folder_of(details),
               is_aside = kind = 'message' AND iif(instr(details, '"model":'),
                   instr(details, '"model":"<synthetic>"') > 0, sender = 'system' OR NOT is_speech(text))
           WHERE instr(details, '"cwd":')"""
    )
    db.execute(
        "DELETE FROM addressed WHERE how = 'mention' AND (SELECT is_aside FROM entries WHERE id = message)"
    )
    shared = """SELECT DISTINCT child.time FROM entries child
                CROSS JOIN entries parent ON parent.uid = child.parent AND parent.time = child.time"""
    for (time,) in db.execute(shared).fetchall():
        put_parents_first(db, time)
    db.execute(
        """UPDATE lanes SET origin = (SELECT parent FROM entries WHERE lane = lanes.id
           ORDER BY time, tiebreak LIMIT 1) WHERE thread IS NOT NULL"""
    )


def fill_format_3(db: Connection) -> None:
    rows = db.execute("SELECT id, text, sender, kind, folder FROM entries NOT INDEXED WHERE kind != 'link'")
    db.executemany(
        INDEX, ((row, indexed(text, kind), facets(sender, kind, at)) for row, text, sender, kind, at in rows)
    )
    db.executemany(INDEX, [titles.index_row(*row) for row in db.execute("SELECT id, text FROM titles")])
    writer, tally = Writer(db), Tally()
    threads = [lane for (lane,) in db.execute("SELECT id FROM lanes WHERE thread IS NOT NULL")]
    moved = follow_parents(db, writer, threads)
    writer.save()
    for lane in moved:
        tally.recount(db, lane)
