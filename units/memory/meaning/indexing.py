"""Giving vectors to the messages that wait for them."""

import textwrap
from sqlite3 import Connection

from director.common.sqlite import transaction, value
from units.memory.meaning.model import Model
from units.memory.meaning.vectors import packed

# The model was trained on short paragraphs, and blurs a longer text into one vague vector.
PASSAGE, MAX_PASSAGES = 600, 16
# About a second's work.
BATCH = 64


def waiting(db: Connection) -> int:
    return int(value(db, "SELECT count(*) FROM to_embed"))


def passages(text: str) -> list[str]:
    words = " ".join(text[: 2 * PASSAGE * MAX_PASSAGES].split())
    return textwrap.wrap(words, PASSAGE)[:MAX_PASSAGES]


def embed_some(db: Connection, model: Model, *, newest_first: bool) -> int:
    """Returns how many messages it dealt with, which is 0 once none waits."""
    rows = db.execute(
        f"""SELECT entry, text FROM to_embed CROSS JOIN entries ON id = entry
            ORDER BY entry {"DESC" if newest_first else ""} LIMIT {BATCH}"""
    ).fetchall()
    done, count = [], 0
    for entry, text in rows:
        vectors = [packed(model.embed(passage)) for passage in passages(text)]
        done.append((entry, text, vectors))
        count += len(vectors)
        if count >= BATCH:
            break
    if not done:
        return 0
    with transaction(db):
        for entry, text, vectors in done:
            # Meanwhile it may have been forgotten, redacted, or indexed by another process.
            still_waits = """DELETE FROM to_embed WHERE entry = ?1
                AND EXISTS (SELECT 1 FROM entries WHERE id = ?1 AND text = ?2)"""
            if db.execute(still_waits, (entry, text)).rowcount:
                sql = "INSERT INTO vectors (entry, vector) VALUES (?, ?)"
                db.executemany(sql, [(entry, vector) for vector in vectors])
    return len(done)
