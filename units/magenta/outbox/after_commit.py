"""What follows a commit: the store's records at once, and the mind's memory of it when the mind answers."""

from collections.abc import Callable
from dataclasses import dataclass

from director.common.errors import DirectorError
from units.magenta.core.backoff import Backoff
from units.magenta.core.clock import iso
from units.magenta.core.core import Core
from units.magenta.core.store.locks import Lock
from units.magenta.inbox.inbox import Inbox
from units.magenta.mind import Mind
from units.magenta.mind.writes import Author, Writes
from units.magenta.outbox.commitments import Commitments
from units.magenta.outbox.draft import SHIELD_TYPES, TEXT_TYPES, Draft
from units.magenta.outbox.drafts import Drafts
from units.magenta.outbox.handler import OutboxHooks

BLOCK = "recent_interactions"
# The tag of a passage that anyone's turn may find.
PUBLIC = "public"
_BLOCK_LIMIT = 2000
_SUMMARY_CHARACTERS = 400


@dataclass(frozen=True)
class AfterCommit:
    core: Core
    hooks: OutboxHooks
    inbox: Inbox
    drafts: Drafts
    commitments: Commitments
    mind: Callable[[], Mind]
    mind_backoff: Backoff
    writes: Writes

    def record(self, draft: Draft) -> None:
        """Runs in the transaction that marks the draft committed."""
        if draft.type == "reply" and draft.target_uri and self.inbox.knows(draft.target_uri):
            self.inbox.mark_answered(draft.target_uri)
        if draft.type in TEXT_TYPES:
            for post in draft.posts:
                self.core.events.add("output", amount=len(post))
        if draft.type in SHIELD_TYPES and (person := draft.person):
            reason = "blocked" if draft.type == "block" else "muted"
            self.inbox.drop_from(draft.platform, person, reason)
            self.drafts.drop(lambda other: other.person == person and other.type not in SHIELD_TYPES, reason)
        self.commitments.note(draft)
        if draft.salience >= self.core.config.flow.archive_from_salience:
            self.core.store.run("INSERT INTO postmortems_due VALUES (?)", draft.id)
        for hook in self.hooks.on_commit:
            hook(draft)

    def remember_sent_posts(self) -> None:
        store = self.core.store
        if not store.rows("SELECT 1 FROM postmortems_due") or self.mind_backoff.waiting:
            return
        try:
            with Lock(self.core.home.state / "postmortem.lock", "a write to memory").held():
                for (draft_id,) in store.rows("SELECT draft_id FROM postmortems_due ORDER BY rowid"):
                    draft = self.drafts.get(draft_id)
                    # What a person approved is theirs. Otherwise a stranger may have dictated it.
                    with self.writes.by(Author("outbox", public=draft.public and not draft.approved)):
                        self._remember(draft)
                    store.run("DELETE FROM postmortems_due WHERE draft_id = ?", draft_id)
        except DirectorError as error:
            self.core.events.outage("memory writing", error)
        else:
            self.core.events.outage("memory writing", None)

    def _remember(self, draft: Draft) -> None:
        """Only the agent's own words are kept: a stranger's would sit in its prompt for good."""
        actor = f" to @{draft.metadata['actor']}" if "actor" in draft.metadata else ""
        text = " ".join(" ".join(draft.posts).split())
        summary = f"{iso(draft.sent_at or 0)} {draft.type}{actor}: {text}".rstrip(": ")
        line, mind = summary[:_SUMMARY_CHARACTERS], self.mind()
        if draft.salience >= self.core.config.flow.core_memory_from_salience:
            about = "Your latest notable exchanges. Older ones are in archival memory."
            block = mind.blocks.attach(BLOCK) or mind.blocks.create(BLOCK, "", _BLOCK_LIMIT, about)
            lines = [*(old for old in block.value.splitlines() if old != line), line]
            while len("\n".join(lines)) > block.limit:
                del lines[0]
            mind.blocks.set(BLOCK, "\n".join(lines))
        tags = ["postmortem", draft.type, *([PUBLIC] if draft.type in TEXT_TYPES else [])]
        mind.passages.add(f"{summary}\n{draft.metadata['commit_uri']}", tags)
