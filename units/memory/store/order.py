"""The order of the entries within one millisecond: parents before their children, and then by id."""

import json
from collections.abc import Iterable
from sqlite3 import Connection

from units.memory.store.schema import ID_SHIFT

SAME_TIME = f"id BETWEEN ?1 << {ID_SHIFT} AND ((?1 + 1) << {ID_SHIFT}) - 1"
_DEPTH_WIDTH = len("~000000")


def tiebreak(line: str, part: int) -> str:
    # By length first, so that m9 comes before m10.
    return f"{len(line):03}{line}/{part:04}"


def line_of(tiebreak: str) -> str:
    """The id of the line that an entry came from."""
    return tiebreak[3 + _DEPTH_WIDTH * tiebreak.startswith("~") : tiebreak.rindex("/")]


def shared_times(db: Connection, times: Iterable[int]) -> list[int]:
    """Those of these milliseconds that may have more than one entry: one whose serial isn't the first."""
    sql = f"""SELECT value FROM json_each(?) WHERE EXISTS (
        SELECT 1 FROM entries e WHERE e.id > value << {ID_SHIFT} AND e.id < (value + 1) << {ID_SHIFT})"""
    return [row[0] for row in db.execute(sql, (json.dumps(list(times)),))]


def put_parents_first(db: Connection, time: int) -> None:
    """Prefix each tiebreak with the number of its ancestors in that millisecond. `~` sorts after digits."""
    rows = db.execute(f"SELECT id, tiebreak, parent FROM entries WHERE {SAME_TIME}", (time,)).fetchall()
    parents = {line_of(old): parent for _, old, parent in rows}
    depths: dict[str, int] = {}
    for line in sorted(parents):
        chain: dict[str, None] = {}
        while line in parents and line not in depths and line not in chain:
            chain[line], line = None, parents[line]
        for depth, descendant in enumerate(reversed(chain), depths.get(line, -1) + 1):
            depths[descendant] = depth
    for entry, old, _ in rows:
        line = line_of(old)
        new = (f"~{depths[line]:06}" if depths[line] else "") + tiebreak(line, int(old.rpartition("/")[2]))
        if new != old:
            db.execute("UPDATE entries SET tiebreak = ? WHERE id = ?", (new, entry))
