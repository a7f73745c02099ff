"""What the agent does when a signal fires."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from units.magenta.core.clock import iso
from units.magenta.core.core import Core
from units.magenta.drives.history import WakeHistory
from units.magenta.drives.limbic import BY_HAND
from units.magenta.drives.prompts import prompt_for
from units.magenta.drives.signals import Emission, Outcome, Signal
from units.magenta.errors import Halted
from units.magenta.heartbeat.findings import Finder
from units.magenta.heartbeat.senses import Senses
from units.magenta.mind import Mind, MindError
from units.magenta.outbox.commitments import Commitments
from units.magenta.outbox.drafts import Drafts
from units.magenta.respond.cycle import Responder
from units.magenta.turns.runner import Turns
from units.magenta.turns.session import Session
from units.magenta.turns.tool import Kind

_EMPTY_WAKES = "empty_wakes"


@dataclass(frozen=True)
class Wake:
    emission: Emission
    outcome: Outcome
    summary: str

    def __str__(self) -> str:
        emission = self.emission
        return (
            f"{emission.signal} ({emission.pressure:.2f}, {emission.reason}) {self.outcome}: {self.summary}"
        )


@dataclass(frozen=True)
class Waker:
    core: Core
    senses: Senses
    finder: Finder
    responder: Responder
    turns: Turns
    drafts: Drafts
    commitments: Commitments
    history: WakeHistory
    mind: Callable[[], Mind]

    def wake(self, emission: Emission) -> Wake:
        try:
            outcome, summary = self._respond(emission)
        except MindError as error:
            self.core.events.outage("model", error)
            outcome, summary = "error", self.core.masker.mask(str(error))
        except Halted:
            outcome, summary = "skipped", "the agent is halted"
        self.history.set_outcome(emission.signal, outcome)
        return Wake(emission, outcome, summary)

    def _respond(self, emission: Emission) -> tuple[Outcome, str]:
        by_hand = emission.reason == BY_HAND
        if emission.signal in (Signal.MAINTENANCE, Signal.STALE):
            self._purge_in_turn()
        if self.turns.model_backoff.waiting or self.senses.mind_backoff.waiting:
            return "skipped", "backing off after the mind failed"
        if emission.signal == Signal.SOCIAL:
            return self._answer()
        if emission.signal == Signal.MAINTENANCE:
            return self._compact(by_hand)
        kind = cast(Kind, emission.signal.value)
        findings = self.finder.findings_for(emission.signal, public=self.turns.is_public(kind))
        if not by_hand:
            if not findings.worth_a_turn:
                return "skipped", "nothing new to show the model"
            if findings.idle and self._is_backing_off():
                return "skipped", "backing off after a wake that made nothing"
            if not self.core.budget.allows("wakes"):
                return "skipped", "the daily budget is spent"
        lines = [prompt_for(emission), f"The time is {iso(self.core.clock())}.", *findings.lines]
        prompt = "\n".join([*lines, *self.commitments.reminders()])
        session = self.turns.run(kind, prompt, budget="wakes")
        self.core.store.put(f"reviewed.{emission.signal}", findings.reviewed())
        outcome, summary = self._outcome(session)
        if findings.idle:
            count = self.core.store.get(_EMPTY_WAKES, {"count": 0})["count"] + 1
            empty = None if outcome == "high_engagement" else {"count": count, "at": self.core.clock()}
            self.core.store.put(_EMPTY_WAKES, empty)
        return outcome, summary

    def _is_backing_off(self) -> bool:
        if not (empty := self.core.store.get(_EMPTY_WAKES)):
            return False
        settings = self.core.config.interoception
        wait = settings.idle_backoff_seconds * 2.0 ** min(empty["count"] - 1, 30)
        return bool(0 <= self.core.clock() - empty["at"] < min(wait, settings.max_idle_backoff_seconds))

    def _answer(self) -> tuple[Outcome, str]:
        """Several at a time, so that a crowd is not kept to the pace of the ticks that this signal wins."""
        cycles = [self.responder.run()]
        while (
            len(cycles) < self.core.config.flow.mentions_per_wake
            and cycles[-1].outcome not in ("error", "skipped")
            and self.finder.world.can_answer()
            and not self.core.halt.reason
        ):
            cycles.append(self.responder.run())
        taken = [cycle for cycle in cycles if cycle.outcome != "skipped"] or cycles
        return taken[-1].outcome, "; ".join(cycle.summary for cycle in taken)

    def _outcome(self, session: Session) -> tuple[Outcome, str]:
        """From what the tools did, never from what the model says it did."""
        if session.failure:
            return "error", session.failure
        drafts = [self.drafts.get(id) for id in session.drafts]
        if made := [draft.report() for draft in drafts if draft.status not in ("aborted", "finalized")]:
            return "high_engagement", "; ".join(made)
        if used := [call.name for call in session.calls if call.ok]:
            return "low_engagement", f"used {', '.join(dict.fromkeys(used))}"
        return ("error", "every tool call failed") if session.calls else ("acknowledged", "used no tool")

    def _compact(self, by_hand: bool) -> tuple[Outcome, str]:
        usage = self.senses.context_usage or 0
        if usage <= self.core.config.interoception.boosts.context_above and not by_hand:
            return "skipped", "the context has room"
        if not (by_hand or self.core.budget.allows_calls()):
            return "skipped", "the daily budget is spent"
        with self.turns.lock.held():
            try:
                compacted = self.mind().compact()
            except MindError as error:
                self.turns.model_backoff.note(error)
                raise
        self.senses.read_context()
        if not compacted:
            return "skipped", "there are too few messages to compact"
        return (
            "acknowledged",
            f"compacted the context from {usage:.0%} to {self.senses.context_usage or 0:.0%}",
        )

    def _purge_in_turn(self) -> None:
        settings, store = self.core.config.interoception, self.core.store
        with store.transaction():
            count = store.get("tidying_wakes", 0) + 1
            store.put("tidying_wakes", count)
            if count % settings.purge_every_wakes == 0:
                self.drafts.purge(self.core.clock() - settings.purge_after_seconds)
