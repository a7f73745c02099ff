"""Things that happened, kept for a month: what the drives and the budget count."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from units.magenta.core.clock import DAY, Clock
from units.magenta.core.store.database import Store

log = logging.getLogger(__name__)

ERRORS = ("commit_failed", "preflight_failed", "error")
KEPT_SECONDS = 30 * DAY


@dataclass(frozen=True)
class Event:
    id: int
    at: float
    kind: str
    detail: str
    amount: float


class Events:
    def __init__(self, store: Store, clock: Clock, mask: Callable[[str], str]) -> None:
        self._store = store
        self._clock = clock
        self._mask = mask

    def add(self, kind: str, detail: str = "", amount: float = 1) -> None:
        now = self._clock()
        with self._store.transaction():
            self._store.run("DELETE FROM events WHERE kind = ? AND at < ?", kind, now - KEPT_SECONDS)
            self._store.run("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", now, kind, detail, amount)

    def error(self, message: str, kind: str = "error") -> None:
        """Log a failure, and let it raise anxiety."""
        message = self._mask(message)[:1000]
        log.info("%s", message)
        self.add(kind, message)

    def outage(self, service: str, problem: Exception | None) -> None:
        """Say how a service just fared. However long it stays down, that is one error."""
        key = f"outage.{service}"
        was_down = self._store.get(key)
        if problem and not was_down:
            self._store.put(key, self._mask(str(problem)))
            self._store.put(f"down_since.{service}", self._clock())
            self.error(str(problem))
        elif was_down and not problem:
            self._store.put(key, None)
            log.info("%s works again", service)

    def forget_outages(self) -> None:
        self._store.run("DELETE FROM state WHERE key GLOB 'outage.*'")

    def outages(self) -> dict[str, str]:
        keys = [row["key"] for row in self._store.rows("SELECT key FROM state WHERE key GLOB 'outage.*'")]
        return {key.removeprefix("outage."): self._store.get(key) for key in keys}

    def down_since(self, service: str) -> float:
        """When the outage that it is in began."""
        return float(self._store.get(f"down_since.{service}", 0))

    def since(self, kinds: Sequence[str], start: float) -> list[Event]:
        sql = f"SELECT * FROM events WHERE {_among(kinds)} AND at > ? ORDER BY id"
        return [Event(*row) for row in self._store.rows(sql, *kinds, start)]

    def tally(self, kinds: Sequence[str], start: float, end: float = float("inf")) -> tuple[int, float]:
        """How many there were, and the sum of their amounts."""
        sql = f"SELECT count(*), total(amount) FROM events WHERE {_among(kinds)} AND at > ? AND at <= ?"
        count, total = self._store.rows(sql, *kinds, start, end)[0]
        return count, total


def _among(kinds: Sequence[str]) -> str:
    return f"kind IN ({', '.join('?' * len(kinds))})"
