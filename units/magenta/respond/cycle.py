"""One pass of the flow: at most one notification, and at most one commit."""

from collections.abc import Callable
from dataclasses import dataclass

from units.magenta.core.core import Core
from units.magenta.core.store.locks import Lock
from units.magenta.drives.signals import Outcome
from units.magenta.errors import Unavailable
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import InboxHooks
from units.magenta.mind import MindError
from units.magenta.outbox.draft import TEXT_TYPES, Draft
from units.magenta.outbox.outbox import Outbox
from units.magenta.respond.observe import Observation, about, set_aside_on_error
from units.magenta.respond.prompt import thread_of
from units.magenta.respond.propose import Proposal
from units.magenta.respond.score import Scored, best, gate
from units.magenta.respond.telemetry import Telemetry
from units.magenta.turns.rule import STANDINGS, admit_answer


@dataclass(frozen=True)
class Cycle:
    outcome: Outcome
    summary: str


@dataclass(frozen=True)
class Responder:
    core: Core
    hooks: InboxHooks
    inbox: Inbox
    outbox: Outbox
    telemetry: Telemetry
    turn_lock: Lock
    observe: Callable[[], Observation | None]
    propose: Callable[[Observation], Proposal]

    def run(self, loop_iter: int = 0) -> Cycle:
        # Held throughout, so that two processes never pay to think about the same notification.
        with self.turn_lock.held():
            self.core.halt.check()
            try:
                observation = self.observe()
                self.outbox.drop_unwelcome()
                if not observation:
                    return Cycle("skipped", self._why_idle())
                with set_aside_on_error(self.inbox, observation.notification.id):
                    return self._act(observation, self.propose(observation), loop_iter)
            except (MindError, Unavailable) as error:
                reason = self.core.masker.mask(str(error))
                self.telemetry.record(loop_iter, abort_reason=reason)
                return Cycle("error", f"left for later: {reason}")

    def _act(self, observation: Observation, proposal: Proposal, loop_iter: int) -> Cycle:
        notification, flow = observation.notification, self.core.config.flow
        name = f"the {notification.reason} from @{notification.actor}"
        if proposal.failure:
            fate = "given up" if self.inbox.fail(notification.id, proposal.failure) else "left for later"
            self.telemetry.record(loop_iter, proposal.tools_called, abort_reason=proposal.failure)
            return Cycle("error", f"{name} is {fate}: {proposal.failure}")
        chosen = best(proposal.candidates, observation, flow)
        verdict = gate(chosen, flow)
        later = chosen.candidate.action_type == "queue"
        wanted = verdict in ("queue", "commit") and (notification.addressed or not later)
        draft = _draft(observation, chosen, proposal) if wanted else None
        # One transaction: a crash leaves the notification pending, or decided together with its draft.
        with self.core.store.transaction():
            if not self.inbox.decide(
                notification.id, draft.type if draft else verdict, draft.id if draft else None
            ):
                return Cycle("skipped", f"{name} was dealt with meanwhile")
            if verdict == "asked_to_stop":
                self.inbox.opt_outs.add(notification)
            if draft:
                if verdict == "queue":
                    draft.metadata["queue_reason"] = "asked" if later else "medium_salience"
                self.inbox.keep_thread(notification.id, thread_of(observation))
                self.outbox.add(draft, "draft" if later and not draft.text.strip() else "queued")
        self.outbox.drop_unwelcome()
        attempt = self.outbox.commit(draft.id) if draft and verdict == "commit" else None
        self.telemetry.record(loop_iter, proposal.tools_called, chosen, attempt, None if draft else verdict)
        if not draft:
            return Cycle("acknowledged", f"{name}: no action ({verdict})")
        draft = attempt.draft if attempt else draft
        outcome: Outcome = "high_engagement" if attempt and draft.type in TEXT_TYPES else "low_engagement"
        failed = attempt and (attempt.error or draft.status == "aborted")
        return Cycle("error" if failed else outcome, f"{name}: {draft.report()}")

    def _why_idle(self) -> str:
        if not self.hooks.sources:
            return "neither Bluesky nor X is on"
        if any(self.inbox.next(self.hooks.sources, addressed=addressed) for addressed in (True, False)):
            return "the daily budget is spent"
        if self.inbox.set_aside():
            return "what is pending has failed before, and waits for its next attempt"
        return "no notification is waiting"


def _draft(observation: Observation, chosen: Scored, proposal: Proposal) -> Draft:
    notification, context, candidate = observation.notification, observation.context, chosen.candidate
    kind = "reply" if candidate.action_type == "queue" else candidate.action_type
    draft = Draft(
        type=kind,
        target_uri=notification.actor_id if kind in STANDINGS else notification.id,
        text=candidate.text if kind in TEXT_TYPES else "",
        salience=chosen.salience,
        salience_factors={notification.reason: chosen.salience},
        metadata={**context.metadata, **proposal.metadata, **about(notification, kind)},
        origin="social",
        turn=proposal.turn,
        public=True,
        holds=[] if proposal.kept_apart else ["saw_private"],
        **candidate.model_dump(include={"intent", "constraints", "confidence", "risk_flags", "abort_if"}),
    )
    admit_answer(draft, notification, context.participants)
    return draft
