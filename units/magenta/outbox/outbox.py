"""What the flow, the tools, the pilot and a person may do with a draft."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from units.magenta.errors import BadInput, describe
from units.magenta.mind import MindError
from units.magenta.outbox.committer import Attempt, commit, remember_sent_posts
from units.magenta.outbox.draft import (
    CALL,
    OPEN,
    OPERATOR,
    SHIELD_TYPES,
    STRANGERS,
    TEXT_TYPES,
    Draft,
    DraftFields,
    Status,
)
from units.magenta.outbox.preflight import Preflight

if TYPE_CHECKING:
    from units.magenta.agent import Agent


class Outbox:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self.preflight = Preflight(agent)

    def add(self, draft: Draft, status: Status = "draft") -> Draft:
        """Store a new draft. With status `queued`, the next tick takes it on."""
        draft.status = status
        if draft.confidence is None:
            draft.confidence = self._agent.config.flow.fallbacks.confidence
        if answered := self._agent.inbox.get(draft.target_uri or ""):
            draft.actor_id = answered.actor_id
        bypass = ", with bypass_preflight" if draft.bypass_preflight else ""
        self._agent.drafts.save(draft, f"created by {draft.origin}{bypass}")
        return draft

    def submit(self, draft: Draft) -> Attempt:
        """Store a new draft and try it now. It ends up committed, held, deferred or aborted."""
        return self.commit(self.add(draft, "queued").id)

    def commit(self, draft_id: str) -> Attempt:
        attempt = commit(self._agent, draft_id)
        draft = attempt.draft
        if draft.type == "reply" and draft.target_uri and draft.status != "aborted":
            # So that the flow doesn't also answer a mention that a tool or the pilot has.
            self._agent.inbox.decide(draft.target_uri, "reply", draft.id)
        if attempt.tried and draft.status == "committed":
            remember_sent_posts(self._agent)
        return attempt

    def send_due(self) -> list[Attempt]:
        """Try the drafts whose time has come, stopping for each platform at its first failure."""
        attempts: list[Attempt] = []
        self.drop_unwelcome()
        due = self._agent.drafts.waiting(due_by=self._agent.clock())
        # A block first, since it drops that person's other drafts; then what is partly out; then the oldest.
        due.sort(key=lambda draft: (draft.type not in SHIELD_TYPES, not draft.begun, draft.created_at))
        for draft in due:
            # Once one has met the cooldown, a backlog that waits for nothing else needn't be asked again.
            if draft.reasons == ["cooldown_active"] == (attempts[-1].draft.reasons if attempts else None):
                continue
            if not any(tried.error and tried.draft.platform == draft.platform for tried in attempts):
                attempts.append(self.commit(draft.id))
        remember_sent_posts(self._agent)
        return attempts

    def drop_unwelcome(self) -> None:
        """Abort the drafts for people who have asked it to stop, so that nobody is asked to approve them."""
        if self._agent.inbox.opt_outs.all():
            with self._agent.commit_lock.held():
                self._agent.drafts.drop(
                    lambda draft: not draft.bypass_preflight and self.preflight.is_unwelcome(draft),
                    "asked_to_stop",
                )

    def work_queue(self, due_by: float) -> list[Attempt]:
        """Preflight a few queued drafts, stopping after one commit attempt."""
        attempts = []
        for draft in self._agent.drafts.waiting(due_by, self._agent.config.flow.queue_batch):
            attempts.append(self.commit(draft.id))
            if attempts[-1].tried:
                break
        return attempts

    def edit(self, draft_id: str, edits: Mapping[str, Any], by: str) -> Draft:
        """Takes it out of the queue. A held one can't be edited: a person may be approving what they read."""
        with self._changing(draft_id, "edited", ("draft", "queued")) as draft:
            if draft.begun:
                raise BadInput(f"part of draft {draft.id} may be published, so it can't be edited")
            if draft.type == CALL:
                raise BadInput(f"draft {draft.id} is a call, which can't be edited")
            try:
                fields = DraftFields.model_validate(
                    draft.model_dump(include=set(DraftFields.model_fields)) | {**edits}
                )
            except ValidationError as error:
                raise BadInput(describe(error)) from None
            fields.metadata = draft.metadata | fields.metadata
            fields.risk_flags = sorted({*draft.risk_flags, *fields.risk_flags})
            fields.confidence = draft.confidence if fields.confidence is None else fields.confidence
            afresh = {
                "approved": False,
                "bypass_preflight": False,
                "not_before": 0,
                "reasons": [],
                "origin": by,
                "status": "draft",
            }
            edited = draft.model_copy(update=dict(fields) | afresh)
            self._agent.drafts.save(edited, f"edited by {by}")
            return edited

    def rewrite(self, draft_id: str, text: str) -> Draft:
        """A person's new text, after which it is held. One that preflight would abort is refused."""
        with self._changing(draft_id, "edited", ("draft", "queued", "held")) as draft:
            if draft.type not in TEXT_TYPES:
                raise BadInput(f"draft {draft.id} is a {draft.type}, and only a post's text can be edited")
            if draft.begun:
                raise BadInput(f"part of draft {draft.id} may be published, so it can't be edited")
            draft.text, draft.approved, draft.not_before = text, False, 0
            if fatal := (verdict := self.preflight.check(draft)).fatal:
                raise BadInput(f"that text would be aborted ({', '.join(fatal)}), so the draft is unchanged")
            draft.status, draft.reasons = "held", [*verdict.human, "edited"]
            self._agent.drafts.save(draft, "edited by a person")
            return draft

    def reject(self, draft_id: str, reason: str) -> Draft:
        """A person's no. The agent is told, and the memory writes of the draft's turn are undone."""
        with self._agent.commit_lock.held(), self._agent.store.transaction():
            draft = self.close(draft_id, "aborted", reason)
            facts = {"type": draft.type, "person": draft.person, "text": draft.text, "reason": reason}
            kept_apart = (draft.public or draft.origin in STRANGERS) and not draft.holds
            self._agent.events.add("rejected", json.dumps(facts | {"kept_apart": kept_apart}))
            self._agent.writes.reject(draft.turn)
        if self._agent.writes.rejected():
            # If the mind is down, the next turn does this before it begins.
            with self._agent.turn_lock.held(), suppress(MindError):
                self._agent.writes.undo_rejected()
        return draft

    def hand_in(self, draft: Draft) -> None:
        """Store what the rule for turns has decided about a draft that isn't queued yet."""
        with self._changing(draft.id, "queued", ("draft",)):
            self._agent.drafts.save(draft, f"handed in by {draft.origin}")

    def queue(self, draft_id: str) -> Draft:
        with self._changing(draft_id, "queued", ("draft", "queued")) as draft:
            draft.status = "queued"
            self._agent.drafts.save(draft, "queued")
            return draft

    def approve(self, draft_id: str, *, as_read: str | None = None) -> Attempt:
        """A person's yes. Preflight still runs, and a send whose outcome is unknown is made again."""
        # A call may write to memory, which a turn may be between reading and writing.
        with self._agent.turn_lock.held() if self._agent.drafts.get(draft_id).type == CALL else nullcontext():
            return self.commit(self._approved(draft_id, as_read).id)

    def _approved(self, draft_id: str, as_read: str | None) -> Draft:
        with self._changing(draft_id, "approved", OPEN) as draft:
            if as_read not in (None, draft.text):
                raise BadInput(f"draft {draft.id} was edited after you read it, so it was not approved")
            if any(reason.startswith("outcome_unknown") for reason in draft.reasons):
                for part in draft.parts:
                    part.started = part.uri is not None
            draft.approved, draft.not_before, draft.reasons = True, 0, []
            draft.status = "sending" if draft.begun else "queued"
            self._agent.drafts.save(draft, "approved by a person")
            return draft

    def close(self, draft_id: str, status: Status, reason: str, by: str = OPERATOR) -> Draft:
        """End a draft without sending it. Only a person may abandon one that is partly out."""
        with self._changing(draft_id, status, OPEN) as draft:
            if draft.begun and by != OPERATOR:
                raise BadInput(f"part of draft {draft.id} may be published; only a person can abandon it")
            draft.status, draft.reasons, draft.not_before = status, [reason], 0
            if status == "aborted":
                draft.abort_reason = reason
            self._agent.drafts.save(draft, f"{status} by {by}")
            return draft

    @contextmanager
    def _changing(self, draft_id: str, verb: str, allowed: tuple[Status, ...]) -> Iterator[Draft]:
        with self._agent.commit_lock.held():
            draft = self._agent.drafts.get(draft_id)
            if draft.status not in allowed:
                raise BadInput(f"draft {draft.id} is {draft.status}, so it can't be {verb}")
            yield draft
