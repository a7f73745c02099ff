"""The one committer. It sends each draft exactly once, whenever the process dies or the server fails.

A part is stored, with its key, as started before it is sent. A part that is started and has no receipt is
in doubt, and the server is asked about it before anything else is done.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from director.common.errors import DirectorError
from units.magenta.core.clock import iso
from units.magenta.core.limits import delay
from units.magenta.core.store import Lock
from units.magenta.errors import Rejected, StoreError, Unavailable, Unknowable, Withdrawn
from units.magenta.mind.writes import Author
from units.magenta.outbox.draft import SHIELD_TYPES, TEXT_TYPES, Draft, Part, Status
from units.magenta.outbox.handler import Handler, Receipt
from units.magenta.outbox.preflight import Verdict

if TYPE_CHECKING:
    from units.magenta.agent import Agent

BLOCK = "recent_interactions"
# The tag of a passage that anyone's turn may find.
PUBLIC = "public"
_BLOCK_LIMIT = 2000
_SUMMARY_CHARACTERS = 400


@dataclass
class Attempt:
    """`verdict` is None when preflight wasn't reached; `tried` says whether the platform was."""

    draft: Draft
    verdict: Verdict | None = None
    tried: bool = False
    error: str | None = None


def commit(agent: "Agent", draft_id: str) -> Attempt:
    """Take a queued or unfinished draft as far as it can go now. Any other is left as it is."""
    with agent.commit_lock.held():
        attempt = Attempt(draft := agent.drafts.get(draft_id))
        if draft.status not in ("queued", "sending"):
            return attempt
        if agent.halt.reason and not draft.approved:
            _move(agent, draft, draft.status, ["halted"])
            return attempt
        try:
            if draft.begun or _clear_to_send(agent, attempt):
                attempt.tried = True
                _send(agent, draft)
        except Withdrawn as error:
            if not draft.begun:
                draft.parts = []
            _move(agent, draft, "held" if draft.begun else "aborted", [f"withdrawn: {error}"])
        except StoreError:
            raise
        except Exception as error:
            # Even a handler's bug: one draft must not stop those behind it.
            said = str(error) if isinstance(error, DirectorError) else repr(error)
            attempt.tried, attempt.error = True, agent.masker.mask(said)
            _fail(agent, draft, error, attempt.error)
        return attempt


def _clear_to_send(agent: "Agent", attempt: Attempt) -> bool:
    draft = attempt.draft
    # A send doesn't ask the mind, which may be hanging.
    agent.senses.refresh(recent_will_do=True, ask_mind=False)
    if not _passes(agent, attempt):
        return False
    parts = _handler(agent, draft).prepare(draft)
    # Only now are its target and thread known in the form that earlier commits have them.
    if not _passes(agent, attempt):
        return False
    draft.parts = parts
    return True


def _passes(agent: "Agent", attempt: Attempt) -> bool:
    draft = attempt.draft
    verdict = attempt.verdict = agent.outbox.preflight.check(draft)
    review = ["review"] if agent.config.autonomy == "review" and not draft.approved else []
    if verdict.fatal:
        _move(agent, draft, "aborted", verdict.reasons)
        if verdict.fatal != ["asked_to_stop"]:
            agent.events.error(draft.report(), "preflight_failed")
    elif verdict.human or review:
        _move(agent, draft, "held", [*verdict.human, *review])
    elif verdict.timing:
        _move(agent, draft, "queued", list(verdict.timing), not_before=max(verdict.timing.values()))
    return not (verdict.reasons or review)


def _send(agent: "Agent", draft: Draft) -> None:
    handler = _handler(agent, draft)
    for number, part in enumerate(draft.parts, 1):
        if part.uri:
            continue
        receipt = handler.find(draft, part) if part.started else None
        note = f"part {number} of {len(draft.parts)} {'was found on the server' if receipt else 'was sent'}"
        receipt = receipt or _write(agent, handler, draft, part)
        part.uri, part.cid = receipt.uri, receipt.cid
        if number == 1 and receipt.url:
            draft.url = receipt.url
        agent.drafts.save(draft, note)
    draft.sent_at = agent.clock()
    draft.commit_uri = draft.parts[0].uri
    with agent.store.transaction():
        _move(agent, draft, "committed", [])
        _record_commit(agent, draft)


def _write(agent: "Agent", handler: Handler, draft: Draft, part: Part) -> Receipt:
    if look_again := agent.hooks.before_send.get(draft.platform):
        look_again(draft)
    was_in_doubt, part.started = part.started, True
    draft.sent_at = agent.clock()
    _move(agent, draft, "sending", [])
    try:
        return handler.send(draft, part)
    except (Rejected, Unavailable) as error:
        if isinstance(error, Rejected) or not error.in_doubt:
            part.started = was_in_doubt
        # An earlier try may have landed since the server was asked, and be the cause of this error.
        if part.started and (receipt := handler.find(draft, part)):
            return receipt
        raise


def _fail(agent: "Agent", draft: Draft, error: Exception, reason: str) -> None:
    draft.failures += 1
    if not draft.begun:
        draft.parts, draft.sent_at = [], None
    if isinstance(error, Unknowable):
        _move(agent, draft, "held", [f"outcome_unknown: {reason}"])
    elif isinstance(error, Rejected):
        # Part of a thread is out: whether to finish it is for a person to say.
        _move(agent, draft, "held" if draft.begun else "aborted", [f"rejected: {reason}"])
    else:
        wait = max(getattr(error, "retry_after", 0), delay(draft.failures, agent.config.budget))
        _move(agent, draft, "sending" if draft.begun else "queued", [reason], agent.clock() + wait)
    if draft.failures == 1 or draft.status in ("held", "aborted"):
        agent.events.error(draft.report(), "commit_failed")


def _move(agent: "Agent", draft: Draft, status: Status, reasons: list[str], not_before: float = 0) -> None:
    draft.status, draft.reasons, draft.not_before = status, reasons, not_before
    if reasons and status == "aborted":
        draft.abort_reason = ", ".join(reasons)
    elif reasons:
        draft.queue_reason = ", ".join(reasons)
    agent.drafts.save(draft, status)


def _handler(agent: "Agent", draft: Draft) -> Handler:
    if handler := agent.hooks.handlers.get((draft.platform, draft.type)):
        return handler
    raise Unavailable(f"{draft.platform} is switched off", in_doubt=False)


def _record_commit(agent: "Agent", draft: Draft) -> None:
    """Runs in the transaction that marks the draft committed."""
    if draft.type == "reply" and draft.target_uri and agent.inbox.knows(draft.target_uri):
        agent.inbox.mark_answered(draft.target_uri)
    if draft.type in TEXT_TYPES:
        for post in draft.posts:
            agent.events.add("output", amount=len(post))
    if draft.type in SHIELD_TYPES and (person := draft.person):
        reason = "blocked" if draft.type == "block" else "muted"
        agent.inbox.drop_from(draft.platform, person, reason)
        agent.drafts.drop(lambda other: other.person == person and other.type not in SHIELD_TYPES, reason)
    agent.commitments.note(draft)
    if draft.salience >= agent.config.flow.archive_from_salience:
        agent.store.run("INSERT INTO postmortems_due VALUES (?)", draft.id)
    for hook in agent.hooks.on_commit:
        hook(draft)


def remember_sent_posts(agent: "Agent") -> None:
    store = agent.store
    if not store.rows("SELECT 1 FROM postmortems_due") or agent.senses.mind_backoff.waiting:
        return
    try:
        with Lock(agent.home.state / "postmortem.lock", "a write to memory").held():
            for (draft_id,) in store.rows("SELECT draft_id FROM postmortems_due ORDER BY rowid"):
                draft = agent.drafts.get(draft_id)
                # What a person approved is theirs. Otherwise a stranger may have dictated it.
                with agent.writes.by(Author("outbox", public=draft.public and not draft.approved)):
                    _remember(agent, draft)
                store.run("DELETE FROM postmortems_due WHERE draft_id = ?", draft_id)
    except DirectorError as error:
        agent.events.outage("memory writing", error)
    else:
        agent.events.outage("memory writing", None)


def _remember(agent: "Agent", draft: Draft) -> None:
    """Only the agent's own words are kept: a stranger's would sit in its prompt for good."""
    actor = f" to @{draft.actor}" if draft.actor else ""
    text = " ".join(" ".join(draft.posts).split())
    summary = f"{iso(draft.sent_at or 0)} {draft.type}{actor}: {text}".rstrip(": ")
    line, mind = summary[:_SUMMARY_CHARACTERS], agent.mind
    if draft.salience >= agent.config.flow.core_memory_from_salience:
        about = "Your latest notable exchanges. Older ones are in archival memory."
        block = mind.blocks.attach(BLOCK) or mind.blocks.create(BLOCK, "", _BLOCK_LIMIT, about)
        lines = [*(old for old in block.value.splitlines() if old != line), line]
        while len("\n".join(lines)) > block.limit:
            del lines[0]
        mind.blocks.set(BLOCK, "\n".join(lines))
    tags = ["postmortem", draft.type, *([PUBLIC] if draft.type in TEXT_TYPES else [])]
    mind.passages.add(f"{summary}\n{draft.commit_uri}", tags)
