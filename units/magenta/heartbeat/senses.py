"""Looking at the world: each platform's notifications, and how full the mind's context is."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from director.common.errors import DirectorError
from units.magenta.core.backoff import Backoff
from units.magenta.core.core import Core
from units.magenta.errors import ConfigError, MagentaError, StoreError
from units.magenta.heartbeat.snapshot import Snapshot, context_usage
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import InboxHooks, Source
from units.magenta.mind import Mind

_RECENT_SECONDS = 30


class Senses:
    def __init__(
        self, core: Core, hooks: InboxHooks, inbox: Inbox, mind: Callable[[], Mind], snapshot: Snapshot
    ) -> None:
        self._core, self._hooks, self._inbox, self._mind, self._snapshot = core, hooks, inbox, mind, snapshot
        self._backoffs: dict[str, Backoff] = defaultdict(lambda: Backoff(core.config.budget, core.clock))
        self._looked_at = float("-inf")
        self._last_pending: object = None
        self.mind_backoff = self._backoffs["mind"]
        self.unchanged_polls = 0
        self.problems: dict[str, Exception] = {}

    @property
    def context_usage(self) -> float | None:
        return context_usage(self._core)

    def refresh(self, *, recent_will_do: bool = False, ask_mind: bool = True) -> None:
        """Observe, and write the snapshot. A service that is down is noted in `problems`, and skipped."""
        if not (recent_will_do and 0 <= self._core.clock() - self._looked_at < _RECENT_SECONDS):
            for platform, source in self._hooks.sources.items():
                self._try(platform, partial(self._poll, source))
            self._inbox.lapse()
            self._count_unchanged()
            if ask_mind:
                self.read_context()
            self._looked_at = self._core.clock()
        self._snapshot.write()

    def read_context(self) -> None:
        def read() -> None:
            usage = self._mind().context().fraction
            self._core.store.put("context", {"at": self._core.clock(), "usage": usage})

        self._try("mind", read)

    def _poll(self, source: Source) -> None:
        self._inbox.add(source.poll())

    def _count_unchanged(self) -> None:
        pending = (self._inbox.pending(), self._inbox.processed_count())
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
        self._core.events.outage(service, self.problems.get(service))
