"""Looking at the world: the platforms, the mind's context, what the drives feel of them, and the snapshot."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from director.common.errors import DirectorError
from director.common.files import write_atomic
from units.magenta.core.clock import DAY, HOUR, iso_or_none
from units.magenta.core.limits import Backoff
from units.magenta.core.signals import World
from units.magenta.core.store import ERRORS
from units.magenta.errors import ConfigError, MagentaError, StoreError
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import ADDRESSED, Source
from units.magenta.outbox.preflight import LOOKED_AT

if TYPE_CHECKING:
    from units.magenta.agent import Agent

_RECENT_SECONDS = 30

_USUAL_SECONDS = 7 * DAY


SNAPSHOT_FILE = "sync_state.json"
SNAPSHOT_FORMAT = 1
_BLUESKY_KEYS = {"mention": "mentions", "reply": "replies", "like": "likes", "follow": "follows"}


class Senses:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self._backoffs: dict[str, Backoff] = defaultdict(lambda: Backoff(agent.config.budget, agent.clock))
        self._looked_at = float("-inf")
        self._last_pending: object = None
        self.mind_backoff = self._backoffs["mind"]
        self.unchanged_polls = 0
        self.problems: dict[str, Exception] = {}

    @property
    def context_usage(self) -> float | None:
        return context_usage(self._agent)

    def refresh(self, *, recent_will_do: bool = False, ask_mind: bool = True) -> None:
        """Observe, and write the snapshot. A service that is down is noted in `problems`, and skipped."""
        if not (recent_will_do and 0 <= self._agent.clock() - self._looked_at < _RECENT_SECONDS):
            for platform, source in self._agent.hooks.sources.items():
                self._try(platform, partial(self._poll, source))
            self._agent.inbox.lapse()
            self._count_unchanged()
            if ask_mind:
                self.read_context()
            self._looked_at = self._agent.clock()
        write_snapshot(self._agent)

    def read_context(self) -> None:
        def read() -> None:
            usage = self._agent.mind.context().fraction
            self._agent.store.put("context", {"at": self._agent.clock(), "usage": usage})

        self._try("mind", read)

    def sense(self) -> World:
        """Where each signal's boost comes from."""
        now, pending = self._agent.clock(), pending_counts(self._agent.inbox)
        window = self._agent.config.interoception.boosts.error_window_seconds
        return World(
            # A mention that can't be answered yet must not crowd out the other signals at every tick.
            unhandled_mentions=pending["actionable_total"] if self.can_answer() else 0,
            context_usage=context_usage(self._agent) or 0,
            recent_errors=self._agent.events.tally(ERRORS, now - window)[0],
            seconds_since_commit=now - (self._agent.drafts.last_commit_at() or float("-inf")),
            output_drift=self.output_drift(),
            anomalies=self.anomalies(),
            pending=pending,
        )

    def can_answer(self) -> bool:
        """Whether a mention or reply is waiting, and could be taken up now."""
        waiting = self._agent.inbox.next(self._agent.hooks.sources, addressed=True)
        return (
            bool(waiting) and self._agent.budget.allows("mentions") and not self._agent.model_backoff.waiting
        )

    def output_drift(self) -> float:
        """How far the mean length of recent writing is from that of the month before, as a fraction."""
        boosts = self._agent.config.interoception.boosts
        start = self._agent.clock() - boosts.drift_window_seconds
        count, length = self._agent.events.tally(["output"], start)
        usual_count, usual_length = self._agent.events.tally(["output"], 0, start)
        if min(count, usual_count) < boosts.drift_min_outputs or not usual_length:
            return 0
        return abs(length / count / (usual_length / usual_count) - 1)

    def anomalies(self) -> tuple[str, ...]:
        """The rates that are far above the past week's, unless the agent has looked into one this hour."""
        now, boosts = self._agent.clock(), self._agent.config.interoception.boosts
        if now - self._agent.store.get("reviewed.uncanny", 0) < HOUR:
            return ()
        counters: dict[str, Callable[[float, float], int]] = {
            "notifications": self._agent.inbox.count_between,
            "errors": lambda start, end: self._agent.events.tally(ERRORS, start, end)[0],
        }
        found = []
        for name, count_between in counters.items():
            count = count_between(now - HOUR, now)
            if count >= boosts.anomaly_min_count:
                usual = count_between(now - HOUR - _USUAL_SECONDS, now - HOUR) * HOUR / _USUAL_SECONDS
                if count > boosts.anomaly_ratio * usual:
                    found.append(f"{count} {name} in the past hour, against a usual {usual:.1f}")
        return tuple(found)

    def _poll(self, source: Source) -> None:
        self._agent.inbox.add(source.poll())

    def _count_unchanged(self) -> None:
        pending = (self._agent.inbox.pending(), self._agent.inbox.processed_count())
        self.unchanged_polls = self.unchanged_polls + 1 if pending == self._last_pending else 0
        self._last_pending = pending

    def _try(self, service: str, look: Callable[[], None]) -> None:
        if self._backoffs[service].waiting:
            return
        self.problems.pop(service, None)
        try:
            look()
        except (ConfigError, StoreError, sqlite3.Error):
            raise
        except DirectorError as error:
            self.problems[service] = error
        except Exception as error:
            # One service's odd answer must not stop the others, nor the sends that are due.
            self.problems[service] = MagentaError(f"cannot read what {service} answered: {error!r}")
        self._backoffs[service].note(self.problems.get(service))
        self._agent.events.outage(service, self.problems.get(service))


def write_snapshot(agent: "Agent") -> None:
    """state/sync_state.json is for other programs, and is never read back."""
    home, now, usage = agent.home, agent.clock(), context_usage(agent)
    agent.store.put(LOOKED_AT, now)
    snapshot = {
        "format": SNAPSHOT_FORMAT,
        "timestamp": iso_or_none(now),
        "context": {
            "usage_pct": None if usage is None else round(100 * usage, 1),
            "usage_fraction": usage,
        },
        "pending": pending_counts(agent.inbox),
        "processed_notifications_count": agent.inbox.processed_count(),
        "last_commit_at": iso_or_none(agent.drafts.last_commit_at()),
        "limbic": agent.limbic.summary(),
    }
    write_atomic(home.state / SNAPSHOT_FILE, json.dumps(snapshot, indent=2).encode() + b"\n")


def context_usage(agent: "Agent") -> float | None:
    """As any of the agent's processes last read it; None if none has lately."""
    reading = agent.store.get("context")
    age = agent.clock() - reading["at"] if reading else float("inf")
    return reading["usage"] if age <= agent.config.preflight.max_snapshot_age_seconds else None


def pending_counts(inbox: Inbox) -> dict[str, Any]:
    counts = inbox.pending()
    bluesky = dict.fromkeys([*_BLUESKY_KEYS.values(), "other"], 0)
    for (platform, reason), count in counts.items():
        if platform == "bluesky":
            bluesky[_BLUESKY_KEYS.get(reason, "other")] += count
    return {
        "bluesky": bluesky,
        "x": {"mentions": sum(count for (platform, _), count in counts.items() if platform == "x")},
        "total": sum(counts.values()),
        "actionable_total": sum(count for (_, reason), count in counts.items() if reason in ADDRESSED),
    }
