"""The stop switch. It is in the store, so a supervisor's restart doesn't undo it."""

from units.magenta.core.store import Store
from units.magenta.errors import Halted


class Halt:
    def __init__(self, store: Store) -> None:
        self._store = store

    @property
    def reason(self) -> str | None:
        """None unless the agent is halted."""
        reason: str | None = self._store.get("halted")
        return reason

    def set(self, reason: str) -> None:
        self._store.put("halted", reason.strip() or "no reason given")

    def clear(self) -> None:
        self._store.put("halted", None)

    def check(self) -> None:
        if self.reason:
            raise Halted(f"the agent is halted: {self.reason!r}. Run `magenta resume` to let it go on.")
