"""One pass of the flow: at most one notification, and at most one commit."""

import json
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from units.magenta.core.clock import iso
from units.magenta.core.signals import Outcome
from units.magenta.errors import Unavailable
from units.magenta.mind import MindError
from units.magenta.outbox.committer import Attempt
from units.magenta.outbox.draft import TEXT_TYPES, Draft
from units.magenta.respond.candidate import Scored, best, gate
from units.magenta.respond.observe import Observation, about, set_aside_on_error
from units.magenta.respond.propose import Proposal, thread_of
from units.magenta.turns.rule import STANDINGS, admit_answer

if TYPE_CHECKING:
    from units.magenta.agent import Agent

FORMAT = 1
MAX_BYTES = 10_000_000
_RUN_ID = secrets.token_hex(6)


@dataclass(frozen=True)
class Cycle:
    outcome: Outcome
    summary: str


class Responder:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent

    def run(self, loop_iter: int = 0) -> Cycle:
        # Held throughout, so that two processes never pay to think about the same notification.
        with self._agent.turn_lock.held():
            self._agent.halt.check()
            try:
                observation = self._agent.hooks.observe(self._agent)
                self._agent.outbox.drop_unwelcome()
                if not observation:
                    return Cycle("skipped", self._why_idle())
                with set_aside_on_error(self._agent.inbox, observation.notification.id):
                    return self._act(
                        observation, self._agent.hooks.propose(self._agent, observation), loop_iter
                    )
            except (MindError, Unavailable) as error:
                reason = self._agent.masker.mask(str(error))
                record_telemetry(self._agent, loop_iter, abort_reason=reason)
                return Cycle("error", f"left for later: {reason}")

    def _act(self, observation: Observation, proposal: Proposal, loop_iter: int) -> Cycle:
        notification, flow = observation.notification, self._agent.config.flow
        name = f"the {notification.reason} from @{notification.actor}"
        if proposal.failure:
            fate = (
                "given up" if self._agent.inbox.fail(notification.id, proposal.failure) else "left for later"
            )
            record_telemetry(self._agent, loop_iter, proposal.tools_called, abort_reason=proposal.failure)
            return Cycle("error", f"{name} is {fate}: {proposal.failure}")
        chosen = best(proposal.candidates, observation, flow)
        verdict = gate(chosen, flow)
        later = chosen.candidate.action_type == "queue"
        wanted = verdict in ("queue", "commit") and (notification.addressed or not later)
        draft = _draft(observation, chosen, proposal) if wanted else None
        # One transaction: a crash leaves the notification pending, or decided together with its draft.
        with self._agent.store.transaction():
            if not self._agent.inbox.decide(
                notification.id, draft.type if draft else verdict, draft.id if draft else None
            ):
                return Cycle("skipped", f"{name} was dealt with meanwhile")
            if verdict == "asked_to_stop":
                self._agent.inbox.opt_outs.add(notification)
            if draft:
                if verdict == "queue":
                    draft.queue_reason = "asked" if later else "medium_salience"
                self._agent.inbox.keep_thread(notification.id, thread_of(observation))
                self._agent.outbox.add(draft, "draft" if later and not draft.text.strip() else "queued")
        self._agent.outbox.drop_unwelcome()
        attempt = self._agent.outbox.commit(draft.id) if draft and verdict == "commit" else None
        record_telemetry(
            self._agent, loop_iter, proposal.tools_called, chosen, attempt, None if draft else verdict
        )
        if not draft:
            return Cycle("acknowledged", f"{name}: no action ({verdict})")
        draft = attempt.draft if attempt else draft
        outcome: Outcome = "high_engagement" if attempt and draft.type in TEXT_TYPES else "low_engagement"
        failed = attempt and (attempt.error or draft.status == "aborted")
        return Cycle("error" if failed else outcome, f"{name}: {draft.report()}")

    def _why_idle(self) -> str:
        if not self._agent.hooks.sources:
            return "neither Bluesky nor X is on"
        if any(
            self._agent.inbox.next(self._agent.hooks.sources, addressed=addressed)
            for addressed in (True, False)
        ):
            return "the daily budget is spent"
        if self._agent.inbox.set_aside():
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


def record_telemetry(
    agent: "Agent",
    loop_iter: int = 0,
    tools_called: Sequence[str] = (),
    chosen: Scored | None = None,
    attempt: Attempt | None = None,
    abort_reason: str | None = None,
) -> None:
    draft = attempt.draft if attempt else None
    line = {
        "format": FORMAT,
        "timestamp": iso(agent.clock()),
        "run_id": _RUN_ID,
        "loop_iter": loop_iter,
        "tools_called": list(tools_called),
        "chosen_action": chosen.candidate.action_type if chosen else draft and draft.type,
        "j_components": chosen and chosen.components | {"J": chosen.j},
        "salience_components": {"salience": chosen.salience} if chosen else None,
        "preflight": attempt and attempt.verdict and attempt.verdict.view(),
        "commit_result": attempt
        and {
            "draft_id": attempt.draft.id,
            "status": attempt.draft.status,
            "success": attempt.draft.status == "committed",
            "external_uri": attempt.draft.commit_uri,
            "error": attempt.error,
        },
        "abort_reason": abort_reason or (draft and draft.abort_reason),
    }
    path = agent.home.state / "telemetry.jsonl"
    with suppress(FileNotFoundError):
        if path.stat().st_size > MAX_BYTES:
            path.replace(path.with_suffix(".1.jsonl"))
    with path.open("a") as file:
        file.write(json.dumps(line) + "\n")
