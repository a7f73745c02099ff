"""What each signal has to show the model. A wake costs money, so one with nothing new is skipped."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from units.magenta.core.clock import DAY, iso, span
from units.magenta.core.core import Core
from units.magenta.core.store.events import ERRORS
from units.magenta.drives.signals import Signal
from units.magenta.errors import Rejected, Unavailable
from units.magenta.heartbeat.world import WorldSensor
from units.magenta.inbox.source import InboxHooks
from units.magenta.mind import Mind
from units.magenta.outbox.commitments import Commitments
from units.magenta.outbox.drafts import Drafts

_SHOWN = 10


@dataclass(frozen=True)
class Findings:
    """`reviewed` is kept once the model has seen them, so that it isn't woken for the same again.

    An `idle` wake has no cause but the passing of time.
    """

    worth_a_turn: bool
    lines: list[str]
    reviewed: Callable[[], Any] = lambda: None
    idle: bool = False


@dataclass(frozen=True)
class Finder:
    core: Core
    hooks: InboxHooks
    world: WorldSensor
    drafts: Drafts
    commitments: Commitments
    mind: Callable[[], Mind]

    def findings_for(self, signal: Signal, *, public: bool) -> Findings:
        finders: dict[Signal, Callable[[Any], Findings]] = {
            Signal.CURIOSITY: lambda seen: self._news(seen, public),
            Signal.BOREDOM: lambda _: Findings(True, [], idle=True),
            Signal.ANXIETY: self._errors,
            Signal.DRIFT: self._drift,
            Signal.STALE: self._stale,
            Signal.UNCANNY: self._uncanny,
        }
        found = finders[signal](self.core.store.get(f"reviewed.{signal}"))
        # Errors, stuck drafts and the names of slots are private. Someone's own tool can make these public.
        return replace(found, lines=[]) if public and signal in (Signal.ANXIETY, Signal.STALE) else found

    def _news(self, seen: dict[str, Any] | None, public: bool) -> Findings:
        now, latest, seen = self.core.clock(), [], seen or {"at": 0, "ids": []}
        for look in self.hooks.news:
            with suppress(Unavailable, Rejected):
                latest += look()
        lines = (
            [f"New posts in your timeline: {count}."] if (count := len({*latest} - {*seen["ids"]})) else []
        )
        if not public and self.core.events.tally(["operator_turn"], seen["at"])[0]:
            lines.append("Your operator has talked to you since you last looked around.")
        return Findings(bool(lines), lines, lambda: {"at": now, "ids": latest or seen["ids"]})

    def _errors(self, seen: int | None) -> Findings:
        errors = [
            event
            for event in self.core.events.since(ERRORS, self.core.clock() - DAY)
            if event.id > (seen or 0)
        ]
        lines = [f"{iso(event.at)} {event.kind}: {event.detail}" for event in errors[-_SHOWN:]]
        # Read afterwards, so that this turn's own errors don't wake it again.
        return Findings(bool(errors), lines, lambda: self.core.store.value("SELECT max(id) FROM events"))

    def _drift(self, reviewed_at: float | None) -> Findings:
        now, boosts = self.core.clock(), self.core.config.interoception.boosts
        written = self.core.events.tally(["output"], reviewed_at or 0)[0]
        due = written >= boosts.drift_min_outputs and now - (reviewed_at or 0) >= boosts.drift_window_seconds
        lines = [
            f"You have written {written} pieces since you last looked.",
            f"Their recent mean length is {self.world.output_drift():.0%} away from your usual.",
            *(
                f"You wrote: {draft.text!r}"
                for draft in self.drafts.newest(["committed"], _SHOWN)
                if draft.text
            ),
        ]
        return Findings(due, lines, lambda: now)

    def _stale(self, shown: list[str] | None) -> Findings:
        now, settings = self.core.clock(), self.core.config.interoception
        before = now - settings.stuck_after_seconds
        stuck = {
            draft.id: f"Draft {draft.id} is {span(now - draft.created_at)} old: {draft.report()}"
            for draft in self.drafts.newest(["draft", "held", "sending"])
            if draft.created_at < before
        } | {
            f"promise {promise.id}": f"Promise {promise.id} is open after {span(now - promise.created_at)}."
            for promise in self.commitments.open()
            if promise.created_at < before
        }
        only_old_facts = {*stuck} <= {*(shown or [])}
        for label, since in self._unchanged_since().items():
            if periods := int((now - since) // settings.recheck_facts_after_seconds):
                stuck[f"{label} {since} {periods}"] = (
                    f"Your {label} block is unchanged for {span(now - since)}."
                )
        new = [line for key, line in stuck.items() if key not in (shown or [])]
        return Findings(bool(new), new[:_SHOWN], lambda: list(stuck), idle=only_old_facts)

    def _unchanged_since(self) -> dict[str, float]:
        """For each block that holds facts, when its present text was first seen."""
        known, now = self.core.store.get("block_ages", {}), self.core.clock()
        ages = {}
        for block in self.mind().blocks.attached():
            if block.label != "persona" and block.value.strip():
                digest = hashlib.sha256(block.value.encode(errors="replace")).hexdigest()[:16]
                old_digest, since = known.get(block.label, (None, now))
                ages[block.label] = (digest, since if digest == old_digest else now)
        self.core.store.put("block_ages", ages)
        return {label: since for label, (_, since) in ages.items()}

    def _uncanny(self, _: float | None) -> Findings:
        """It never builds by itself, so there is always a cause to look into."""
        lines = list(self.world.anomalies()) or [
            "No rate is unusual now: this was raised by hand, or has passed."
        ]
        return Findings(True, lines, self.core.clock)
