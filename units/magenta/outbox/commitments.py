"""Promises that the agent has made in public, kept in front of it until it delivers."""

import re
from dataclasses import dataclass

from units.magenta.core.clock import Clock, iso
from units.magenta.core.config.schema import FlowSettings
from units.magenta.core.store import Store
from units.magenta.outbox.draft import TEXT_TYPES, Draft
from units.magenta.outbox.preflight import has_phrase


@dataclass(frozen=True)
class Commitment:
    id: str
    created_at: float
    root_uri: str | None
    target_uri: str | None
    text: str
    post_uri: str


class Commitments:
    def __init__(self, store: Store, settings: FlowSettings, clock: Clock) -> None:
        self._store = store
        self._settings = settings
        self._clock = clock

    def note(self, draft: Draft) -> None:
        """A committed link closes the promises in its thread; a promise without one opens another."""
        if draft.type not in TEXT_TYPES:
            return
        text = " ".join(draft.posts)
        root = draft.thread or draft.commit_uri
        self._store.run("DELETE FROM commitments WHERE created_at <= ?", self._lapsed_before())
        if re.search(r"https?://\S", text):
            self._store.run(
                "DELETE FROM commitments WHERE root_uri = ? OR target_uri = ?", root, draft.target_uri
            )
        elif any(has_phrase(text, phrase) for phrase in self._settings.commitment_phrases):
            promise = (draft.id, self._clock(), root, draft.target_uri, text, draft.parts[-1].uri)
            self._store.run("INSERT INTO commitments VALUES (?, ?, ?, ?, ?, ?)", *promise)

    def open(self) -> list[Commitment]:
        sql = "SELECT * FROM commitments WHERE created_at > ? ORDER BY created_at"
        return [Commitment(*row) for row in self._store.rows(sql, self._lapsed_before())]

    def reminders(self, thread: str | None = None) -> list[str]:
        """Lines for a prompt: of every promise, or of those made in one thread."""
        return [
            f"Open promise, made {iso(promise.created_at)}: {promise.text!r}. "
            f"To keep it, reply with a link to your own post {promise.post_uri}"
            for promise in self.open()
            if thread in (None, promise.root_uri)
        ]

    def _lapsed_before(self) -> float:
        return self._clock() - self._settings.commitment_lapse_seconds
