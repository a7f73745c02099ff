"""What a batch adds to each thread's totals, gathered in memory and written once."""

from collections import Counter
from sqlite3 import Connection

from units.memory.store import moods
from units.memory.store.entries import Message
from units.memory.times import EARLIEST, LATEST

RESIZE = """UPDATE lanes SET size = {size},
    first = (SELECT time FROM messages WHERE lane = ?1 ORDER BY time LIMIT 1),
    last = (SELECT time FROM messages WHERE lane = ?1 ORDER BY time DESC LIMIT 1),
    origin = (SELECT parent FROM entries WHERE lane = ?1 AND thread IS NOT NULL
              ORDER BY time, tiebreak LIMIT 1)
    WHERE id = ?1"""


class Tally:
    """Lines must be added in time order."""

    def __init__(self) -> None:
        self._sizes: Counter[int] = Counter()
        self._speakers: dict[tuple[str, int], list[int | None]] = {}
        self._claims: dict[tuple[str, int], int] = {}
        self._spans: dict[int, list[int]] = {}

    def add(self, entry: Message) -> None:
        lane, time, is_message = entry.lane, entry.time, entry.kind != "link"
        self._sizes[lane] += is_message
        if is_message and not entry.is_sidechain:
            times = self._speakers.setdefault((entry.sender, lane), [time, None, None])
            times[1] = time
            if entry.is_spoken and not (entry.mood or entry.recipients):
                times[2] = time
        if entry.mood:
            self._claims.setdefault((entry.mood, lane), time)
        self._spans.setdefault(lane, [time, 0])[1] = time

    def spans(self) -> dict[int, tuple[int, int]]:
        """The first and last time added to each lane."""
        return {lane: (first, last) for lane, (first, last) in self._spans.items()}

    def save(self, db: Connection) -> None:
        db.executemany(RESIZE.format(size="size + ?2"), self._sizes.items())
        db.executemany(
            """INSERT INTO speakers VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
               first = min(first, excluded.first), last = max(last, excluded.last),
               last_open = coalesce(max(last_open, excluded.last_open), last_open, excluded.last_open)""",
            [(*who, *times) for who, times in self._speakers.items()],
        )
        for (mood, lane), time in self._claims.items():
            moods.claim(db, mood, lane, time)

    def recount(self, db: Connection, lane: int) -> None:
        """After `save`: work out afresh the totals of a lane whose entries were moved or replaced."""
        db.execute(RESIZE.format(size="(SELECT count(*) FROM messages WHERE lane = ?1)"), (lane,))
        db.execute("DELETE FROM speakers WHERE lane = ?", (lane,))
        db.execute(
            """INSERT INTO speakers SELECT sender, lane, min(time), max(time), max(time) FILTER (
                   WHERE kind = 'message' AND NOT is_continuation AND coalesce(mood, recipients) IS NULL)
               FROM messages WHERE lane = ? AND NOT is_sidechain GROUP BY +sender""",
            (lane,),
        )
        self._spans[lane] = [EARLIEST, LATEST]
