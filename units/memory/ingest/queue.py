"""Messages typed while the agent was working.

The client logs each as `enqueue`, and then one of: `dequeue`, with a user's line that repeats it; `remove`,
when the agent took it in mid-turn, in some versions with an attachment that repeats it; or `popAll`, when the
person took it back. The words are stored at once, and dropped when a later line repeats or withdraws them.
"""

from dataclasses import dataclass
from sqlite3 import Connection
from typing import NamedTuple

from units.memory.store.entries import Message, Writer, entries

# In the order that they take within one millisecond.
OPERATIONS = ("enqueue", "remove", "dequeue", "popAll")
# An attachment may bear the time of the typing, and a user's line comes a moment after its `dequeue`.
LEEWAY = 5000
UNSETTLED = "SELECT uid FROM queue WHERE lane = ? AND settled_by IS NULL"


class Delivery(NamedTuple):
    """A message of the transcript proper, which may repeat queued ones."""

    time: int
    uid: str
    text: str
    is_attachment: bool


@dataclass(eq=False)
class Item:
    """`message` is None when it has been dropped already, or never was a person's."""

    message: Message | None
    is_taken: bool = False
    is_settled: bool = False

    def is_in(self, text: str) -> bool:
        """Messages that waited together can be delivered as one, a line break between each."""
        return self.message is not None and f"\n{self.message.text.strip()}\n" in f"\n{text.strip()}\n"


def settle_queue(db: Connection, writer: Writer, lane: int, forgotten: list[Delivery]) -> bool:
    """Drop the queued messages of a thread that it has in another line too. Says whether there were any.

    `forgotten` are lines just read whose words the record no longer has, and must not get back this way.
    """
    queued = {each.uid: each for each in entries(db, f"uid IN ({UNSETTLED}) AND kind != 'link'", lane)}
    if not queued:
        return False
    operations = db.execute("SELECT * FROM queue WHERE lane = ?", (lane,)).fetchall()
    used = {row["settled_by"] for row in operations} | queued.keys()
    since = min(message.time for message in queued.values()) - LEEWAY
    events: list[tuple[int, int, str, str | Delivery]] = [
        (row["time"], OPERATIONS.index(row["operation"]), row["uid"], row["operation"]) for row in operations
    ]
    events += [
        (each.time + LEEWAY * each.is_attachment, len(OPERATIONS), each.uid, each)
        for each in _deliveries(db, lane, since) + forgotten
        if each.uid not in used
    ]
    replay = Replay()
    for time, _, uid, event in sorted(events, key=lambda event: event[:3]):
        if isinstance(event, Delivery):
            replay.deliver(event)
        else:
            replay.operate(event, time, uid, queued.get(uid))
    for message, cause in replay.settled:
        writer.remove(message)
        db.execute("UPDATE queue SET settled_by = ? WHERE uid = ?", (cause, message.uid))
    return bool(replay.settled)


def _deliveries(db: Connection, lane: int, since: int) -> list[Delivery]:
    found = entries(
        db,
        """id IN (SELECT id FROM entries WHERE lane = ?1 AND kind = 'message' AND time >= ?2
                  UNION ALL SELECT entry FROM copies WHERE lane = ?1)
           AND kind = 'message' AND NOT instr(details, '"model":')""",
        lane,
        since,
    )
    return [Delivery(each.time, each.uid, each.text, "queued" in each.facts) for each in found]


class Replay:
    """The queue as it was. Most operations don't say which message they are about: it is the oldest."""

    def __init__(self) -> None:
        self.settled: list[tuple[Message, str]] = []
        self._items: list[Item] = []
        self._waiting: list[Item] = []
        self._last_dequeue: int | None = None

    def operate(self, operation: str, time: int, uid: str, message: Message | None) -> None:
        if operation == "enqueue":
            self._waiting.append(Item(message))
            self._items += self._waiting[-1:] if message else []
        elif operation == "dequeue":
            self._last_dequeue = time
            del self._waiting[:1]
        elif operation == "remove":
            self._take(Item(message, is_taken=True), uid)
        else:
            while self._waiting:
                self._settle(self._waiting.pop(), uid)

    def deliver(self, delivery: Delivery) -> None:
        # What was taken in mid-turn has no user's line, so the same words there were typed again. But
        # notices jump the queue, so right after a `dequeue` the guess of what was taken counts for less.
        just_dequeued = self._last_dequeue is not None and delivery.time - self._last_dequeue < LEEWAY
        repeated = {}
        for item in sorted(self._items, key=lambda item: item.is_taken != delivery.is_attachment)[::-1]:
            is_due = delivery.is_attachment or just_dequeued or not item.is_taken
            if item.message and is_due and not item.is_settled and item.is_in(delivery.text):
                repeated[item.message.text] = item
        for item in repeated.values():
            self._settle(item, delivery.uid)
        self._items = [item for item in self._items if not item.is_settled]

    def _take(self, removal: Item, uid: str) -> None:
        """Some versions repeat the words in the `remove`, and some have them only there."""
        fitting = self._waiting
        if removal.message:
            same = [item for item in self._waiting if item.is_in(removal.message.text)]
            fitting = same or [item for item in self._waiting if not item.message]
        if fitting:
            fitting[0].is_taken = True
            self._waiting.remove(fitting[0])
            self._settle(removal, uid)
        elif removal.message:
            self._items.append(removal)

    def _settle(self, item: Item, cause: str) -> None:
        if item.message and not item.is_settled:
            item.is_settled = True
            self.settled.append((item.message, cause))
