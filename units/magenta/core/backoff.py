"""Waiting longer after each failure."""

from units.magenta.core.clock import Clock
from units.magenta.core.config.schema import BudgetSettings


def delay(failures: int, settings: BudgetSettings) -> float:
    """Most failures are blips, so the first costs no wait beyond the next tick."""
    if failures < 2:
        return 0
    return min(settings.max_backoff_seconds, settings.backoff_seconds * 2.0 ** min(failures - 2, 30))


class Backoff:
    """For one service, in one process: a command typed at a terminal always gets its try."""

    def __init__(self, settings: BudgetSettings, clock: Clock) -> None:
        self._settings = settings
        self._clock = clock
        self._failures = 0
        self._since = self._until = 0.0

    @property
    def waiting(self) -> bool:
        return self._since <= self._clock() < self._until

    def note(self, problem: Exception | None) -> None:
        self._failures = self._failures + 1 if problem else 0
        self._since = self._clock()
        asked = getattr(problem, "retry_after", 0)
        self._until = self._since + max(asked, delay(self._failures, self._settings))
