"""Whom a Mood post answers: the last human to speak before it, unless a human wrote it.

A line that arrives late can change that for the posts after it, so it is worked out again around each batch.
"""

from sqlite3 import Connection

from director.common.sqlite import value
from units.memory.times import EARLIEST, LATEST

SPOKEN = """FROM entries JOIN participants ON key = sender
            WHERE lane = ? AND kind = 'message' AND NOT is_sidechain AND NOT is_continuation"""


def link_answers(db: Connection, spans: dict[int, tuple[int, int]], retyped: list[str]) -> None:
    """`spans` has the times just added to each lane; `retyped`, senders whose being human has changed."""
    for sender in retyped:
        for (lane,) in db.execute("SELECT lane FROM speakers WHERE sender = ?", (sender,)):
            spans[lane] = (EARLIEST, LATEST)
    for lane, (first, last) in spans.items():
        if value(db, "SELECT mood FROM lanes WHERE id = ?", lane):
            _relink(db, lane, first, last)


def _relink(db: Connection, lane: int, first: int, last: int) -> None:
    humans = f"SELECT time {SPOKEN} AND type = 'human'"
    start = value(db, f"{humans} AND time < ? ORDER BY time DESC LIMIT 1", lane, first)
    end = value(db, f"{humans} AND time > ? ORDER BY time LIMIT 1", lane, last)
    posts = db.execute(
        f"""SELECT id, time, sender, type, mood, answers {SPOKEN} AND time BETWEEN ? AND ?
            ORDER BY time, tiebreak""",
        (lane, first if start is None else start, LATEST if end is None else end),
    )
    human = None
    for entry, time, sender, sender_type, mood, old in posts:
        if sender_type == "human":
            human = sender
        new = human if mood and sender_type != "human" else None
        if new == old or time < first:
            continue
        db.execute("UPDATE entries SET answers = ? WHERE id = ?", (new, entry))
        if old:
            same = "recipient = ? AND sender = ? AND time = ? AND message = ? AND how = 'answer'"
            db.execute(f"DELETE FROM addressed WHERE {same}", (old, sender, time, entry))
        if new:
            db.execute("INSERT INTO addressed VALUES (?, ?, ?, ?, 'answer')", (new, sender, time, entry))
