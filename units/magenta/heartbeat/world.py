"""Where each signal's boost comes from, in a real agent."""

from collections.abc import Callable
from dataclasses import dataclass

from units.magenta.core.backoff import Backoff
from units.magenta.core.clock import DAY, HOUR
from units.magenta.core.core import Core
from units.magenta.core.store.events import ERRORS
from units.magenta.drives.signals import World
from units.magenta.heartbeat.snapshot import context_usage, pending_counts
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import InboxHooks
from units.magenta.outbox.drafts import Drafts

_USUAL_SECONDS = 7 * DAY


@dataclass(frozen=True)
class WorldSensor:
    core: Core
    hooks: InboxHooks
    inbox: Inbox
    drafts: Drafts
    model_backoff: Backoff

    def sense(self) -> World:
        now, pending = self.core.clock(), pending_counts(self.inbox)
        window = self.core.config.interoception.boosts.error_window_seconds
        return World(
            # A mention that can't be answered yet must not crowd out the other signals at every tick.
            unhandled_mentions=pending["actionable_total"] if self.can_answer() else 0,
            context_usage=context_usage(self.core) or 0,
            recent_errors=self.core.events.tally(ERRORS, now - window)[0],
            seconds_since_commit=now - (self.drafts.last_commit_at() or float("-inf")),
            output_drift=self.output_drift(),
            anomalies=self.anomalies(),
            pending=pending,
        )

    def can_answer(self) -> bool:
        """Whether a mention or reply is waiting, and could be taken up now."""
        waiting = self.inbox.next(self.hooks.sources, addressed=True)
        return bool(waiting) and self.core.budget.allows("mentions") and not self.model_backoff.waiting

    def output_drift(self) -> float:
        """How far the mean length of recent writing is from that of the month before, as a fraction."""
        boosts = self.core.config.interoception.boosts
        start = self.core.clock() - boosts.drift_window_seconds
        count, length = self.core.events.tally(["output"], start)
        usual_count, usual_length = self.core.events.tally(["output"], 0, start)
        if min(count, usual_count) < boosts.drift_min_outputs or not usual_length:
            return 0
        return abs(length / count / (usual_length / usual_count) - 1)

    def anomalies(self) -> tuple[str, ...]:
        """The rates that are far above the past week's, unless the agent has looked into one this hour."""
        now, boosts = self.core.clock(), self.core.config.interoception.boosts
        if now - self.core.store.get("reviewed.uncanny", 0) < HOUR:
            return ()
        counters: dict[str, Callable[[float, float], int]] = {
            "notifications": self.inbox.count_between,
            "errors": lambda start, end: self.core.events.tally(ERRORS, start, end)[0],
        }
        found = []
        for name, count_between in counters.items():
            count = count_between(now - HOUR, now)
            if count >= boosts.anomaly_min_count:
                usual = count_between(now - HOUR - _USUAL_SECONDS, now - HOUR) * HOUR / _USUAL_SECONDS
                if count > boosts.anomaly_ratio * usual:
                    found.append(f"{count} {name} in the past hour, against a usual {usual:.1f}")
        return tuple(found)
