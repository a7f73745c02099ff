"""What holds the agent back: its budget, the wait after a failure, and the stop switch."""

from typing import Literal

from units.magenta.core.clock import DAY, Clock
from units.magenta.core.config.schema import BudgetSettings
from units.magenta.core.store import Events, Store
from units.magenta.errors import Halted

BudgetKind = Literal["wakes", "mentions"]


class Budget:
    """Mentions have turns of their own, so that musing never crowds out an answer, nor the reverse.

    Model calls and tokens are counted across every use of the model, the operator's included.
    """

    def __init__(self, settings: BudgetSettings, events: Events, clock: Clock) -> None:
        self.limits: dict[str, int | None] = {
            "wakes": settings.daily_wakes,
            "mentions": settings.daily_mentions,
            "model_calls": settings.daily_model_calls,
            "tokens": settings.daily_tokens,
        }
        self._events = events
        self._clock = clock

    def spent(self, what: str) -> int:
        return int(self._events.tally([f"spent_{what}"], self._clock() - DAY)[1])

    def left(self, what: str) -> int | None:
        """None when there is no limit."""
        limit = self.limits[what]
        return None if limit is None else max(0, limit - self.spent(what))

    def allows(self, kind: BudgetKind) -> bool:
        return self.left(kind) != 0 and self.allows_calls()

    def allows_calls(self) -> bool:
        return self.left("model_calls") != 0 and self.left("tokens") != 0

    def spend(self, kind: BudgetKind) -> None:
        self._events.add(f"spent_{kind}")

    def count_use(self, calls: int, tokens: int) -> None:
        self._events.add("spent_model_calls", amount=calls)
        self._events.add("spent_tokens", amount=tokens)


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
