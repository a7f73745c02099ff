"""Past wakes, and how each went."""

from typing import Any

from units.magenta.core.clock import iso
from units.magenta.core.store import Store
from units.magenta.drives.signals import Emission, Outcome, Signal

_KEPT = 5000


class WakeHistory:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, emission: Emission, at: float) -> None:
        row = (at, emission.signal, emission.pressure, emission.reason, emission.forced)
        self._store.run("INSERT INTO wakes VALUES (NULL, ?, ?, ?, ?, ?, NULL)", *row)
        self._store.run("DELETE FROM wakes WHERE id <= last_insert_rowid() - ?", _KEPT)

    def set_outcome(self, signal: Signal, outcome: Outcome, *, replace: bool = False) -> bool:
        """For the signal's latest wake. Returns whether it was set."""
        latest = "id = (SELECT max(id) FROM wakes WHERE signal = ?) AND (? OR outcome IS NULL)"
        return bool(self._store.run(f"UPDATE wakes SET outcome = ? WHERE {latest}", outcome, signal, replace))

    def of(self, signal: Signal, limit: int = 10) -> list[dict[str, Any]]:
        """Newest first."""
        sql = "SELECT at, pressure, reason, forced, outcome FROM wakes WHERE signal = ? ORDER BY id DESC"
        rows = self._store.rows(f"{sql} LIMIT ?", signal, limit)
        return [dict(row) | {"at": iso(row["at"]), "forced": bool(row["forced"])} for row in rows]

    def last_outcomes(self) -> dict[str, str]:
        sql = "SELECT signal, outcome, max(id) FROM wakes WHERE outcome IS NOT NULL GROUP BY signal"
        return {row["signal"]: row["outcome"] for row in self._store.rows(sql)}

    def clear(self) -> None:
        self._store.run("DELETE FROM wakes")
