"""A resumed or forked session repeats the lines of its original, under its own thread id.

Such a line is stored once. It lies in whichever of those threads first ended or went on alone, which is the
original as far as the lines can tell, and doesn't depend on the order of import.
"""

from collections import defaultdict
from functools import cache, partial
from sqlite3 import Connection

from director.common.sqlite import value
from units.memory.store.schema import ID_SHIFT


def note_copy(db: Connection, uid: str, lane: int) -> None:
    """Remember that the stored line `uid` is in this lane's transcript too."""
    # The messages of one line differ only in what follows the slash of their tiebreak.
    db.execute(
        """INSERT OR IGNORE INTO copies SELECT value, part.id FROM entries line
           CROSS JOIN entries part ON part.lane = line.lane AND part.time = line.time
               AND rtrim(part.tiebreak, '0123456789') = rtrim(line.tiebreak, '0123456789')
           CROSS JOIN json_each(json_array(line.lane, ?2)) WHERE line.uid = ?1""",
        (uid, lane),
    )


def settle_copies(db: Connection, changed: set[int]) -> set[int]:
    """Move what the `changed` lanes share to where it belongs. Returns the lanes that gained or lost."""
    holders: dict[tuple[int, int], set[int]] = defaultdict(set)
    for lane in changed:
        for entry, now_in, holder in db.execute(
            """SELECT e.id, e.lane, other.lane FROM copies own CROSS JOIN copies other USING (entry)
               CROSS JOIN entries e ON e.id = own.entry WHERE own.lane = ?""",
            (lane,),
        ):
            holders[entry, now_in].add(holder)
    parting, moved = cache(partial(_parting, db)), set()
    for (entry, now_in), lanes in holders.items():
        if (home := min(lanes, key=parting)) != now_in:
            db.execute("UPDATE entries SET lane = ? WHERE id = ?", (home, entry))
            moved |= {home, now_in}
    return moved


def _parting(db: Connection, lane: int) -> tuple[int, str]:
    """When a thread first had a line that no other has, or else when it ended. Its name settles a tie."""
    time = value(
        db,
        f"""SELECT coalesce(
            (SELECT time FROM entries e WHERE lane = ?1
             AND NOT EXISTS (SELECT 1 FROM queue q WHERE q.uid = e.uid)
             AND NOT EXISTS (SELECT 1 FROM copies WHERE entry = id) ORDER BY time LIMIT 1),
            (SELECT max(entry) >> {ID_SHIFT} FROM copies WHERE lane = ?1))""",
        lane,
    )
    return time, value(db, "SELECT key FROM lanes WHERE id = ?", lane)
