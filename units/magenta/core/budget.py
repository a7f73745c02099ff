"""How much the agent may use its model in 24 hours."""

from typing import Literal

from units.magenta.core.clock import DAY, Clock
from units.magenta.core.config.schema import BudgetSettings
from units.magenta.core.store.events import Events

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
