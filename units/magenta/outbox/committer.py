"""The one committer. It sends each draft exactly once, whenever the process dies or the server fails.

A part is stored, with its key, as started before it is sent. A part that is started and has no receipt is
in doubt, and the server is asked about it before anything else is done.
"""

from collections.abc import Callable
from dataclasses import dataclass

from director.common.errors import DirectorError
from units.magenta.core.backoff import delay
from units.magenta.core.core import Core
from units.magenta.core.store.locks import Lock
from units.magenta.errors import Rejected, StoreError, Unavailable, Unknowable, Withdrawn
from units.magenta.outbox.after_commit import AfterCommit
from units.magenta.outbox.draft import Draft, Part, Status
from units.magenta.outbox.drafts import Drafts
from units.magenta.outbox.handler import Handler, OutboxHooks, Receipt
from units.magenta.outbox.preflight import Preflight, Verdict


@dataclass
class Attempt:
    """`verdict` is None when preflight wasn't reached; `tried` says whether the platform was."""

    draft: Draft
    verdict: Verdict | None = None
    tried: bool = False
    error: str | None = None


@dataclass(frozen=True)
class Committer:
    core: Core
    hooks: OutboxHooks
    drafts: Drafts
    preflight: Preflight
    after_commit: AfterCommit
    lock: Lock
    # Polls the platforms, unless that was done moments ago.
    look: Callable[[], None]

    def commit(self, draft_id: str) -> Attempt:
        """Take a queued or unfinished draft as far as it can go now. Any other is left as it is."""
        with self.lock.held():
            attempt = Attempt(draft := self.drafts.get(draft_id))
            if draft.status not in ("queued", "sending"):
                return attempt
            if self.core.halt.reason and not draft.approved:
                self._move(draft, draft.status, ["halted"])
                return attempt
            try:
                if draft.begun or self._clear_to_send(attempt):
                    attempt.tried = True
                    self._send(draft)
            except Withdrawn as error:
                if not draft.begun:
                    draft.parts = []
                self._move(draft, "held" if draft.begun else "aborted", [f"withdrawn: {error}"])
            except StoreError:
                raise
            except Exception as error:
                # Even a handler's bug: one draft must not stop those behind it.
                said = str(error) if isinstance(error, DirectorError) else repr(error)
                attempt.tried, attempt.error = True, self.core.masker.mask(said)
                self._fail(draft, error, attempt.error)
            return attempt

    def _clear_to_send(self, attempt: Attempt) -> bool:
        draft = attempt.draft
        self.look()
        if not self._passes(attempt):
            return False
        parts = self._handler(draft).prepare(draft)
        # Only now are its target and thread known in the form that earlier commits have them.
        if not self._passes(attempt):
            return False
        draft.parts = parts
        return True

    def _passes(self, attempt: Attempt) -> bool:
        draft = attempt.draft
        verdict = attempt.verdict = self.preflight.check(draft)
        review = ["review"] if self.core.config.autonomy == "review" and not draft.approved else []
        if verdict.fatal:
            self._move(draft, "aborted", verdict.reasons)
            if verdict.fatal != ["asked_to_stop"]:
                self.core.events.error(draft.report(), "preflight_failed")
        elif verdict.human or review:
            self._move(draft, "held", [*verdict.human, *review])
        elif verdict.timing:
            self._move(draft, "queued", list(verdict.timing), not_before=max(verdict.timing.values()))
        return not (verdict.reasons or review)

    def _send(self, draft: Draft) -> None:
        handler = self._handler(draft)
        for number, part in enumerate(draft.parts, 1):
            if part.uri:
                continue
            receipt = handler.find(draft, part) if part.started else None
            note = (
                f"part {number} of {len(draft.parts)} {'was found on the server' if receipt else 'was sent'}"
            )
            receipt = receipt or self._write(handler, draft, part)
            part.uri, part.cid = receipt.uri, receipt.cid
            if number == 1 and receipt.url:
                draft.metadata["url"] = receipt.url
            self.drafts.save(draft, note)
        draft.sent_at = self.core.clock()
        draft.metadata["commit_uri"] = draft.parts[0].uri
        with self.core.store.transaction():
            self._move(draft, "committed", [])
            self.after_commit.record(draft)

    def _write(self, handler: Handler, draft: Draft, part: Part) -> Receipt:
        if look_again := self.hooks.before_send.get(draft.platform):
            look_again(draft)
        was_in_doubt, part.started = part.started, True
        draft.sent_at = self.core.clock()
        self._move(draft, "sending", [])
        try:
            return handler.send(draft, part)
        except (Rejected, Unavailable) as error:
            if isinstance(error, Rejected) or not error.in_doubt:
                part.started = was_in_doubt
            # An earlier try may have landed since the server was asked, and be the cause of this error.
            if part.started and (receipt := handler.find(draft, part)):
                return receipt
            raise

    def _fail(self, draft: Draft, error: Exception, reason: str) -> None:
        draft.failures += 1
        if not draft.begun:
            draft.parts, draft.sent_at = [], None
        if isinstance(error, Unknowable):
            self._move(draft, "held", [f"outcome_unknown: {reason}"])
        elif isinstance(error, Rejected):
            # Part of a thread is out: whether to finish it is for a person to say.
            self._move(draft, "held" if draft.begun else "aborted", [f"rejected: {reason}"])
        else:
            wait = max(getattr(error, "retry_after", 0), delay(draft.failures, self.core.config.budget))
            self._move(draft, "sending" if draft.begun else "queued", [reason], self.core.clock() + wait)
        if draft.failures == 1 or draft.status in ("held", "aborted"):
            self.core.events.error(draft.report(), "commit_failed")

    def _move(self, draft: Draft, status: Status, reasons: list[str], not_before: float = 0) -> None:
        draft.status, draft.reasons, draft.not_before = status, reasons, not_before
        if reasons:
            draft.metadata["abort_reason" if status == "aborted" else "queue_reason"] = ", ".join(reasons)
        self.drafts.save(draft, status)

    def _handler(self, draft: Draft) -> Handler:
        if handler := self.hooks.handlers.get((draft.platform, draft.type)):
            return handler
        raise Unavailable(f"{draft.platform} is switched off", in_doubt=False)
