"""The checks that every draft passes before it is sent. All the reasons are collected, not just the first."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from units.magenta.core.config.schema import PreflightSettings
from units.magenta.core.core import Core
from units.magenta.inbox.inbox import Inbox
from units.magenta.mind.replies import has_thinking
from units.magenta.outbox import pacing
from units.magenta.outbox.draft import SHIELD_TYPES, TEXT_TYPES, Draft
from units.magenta.outbox.drafts import Drafts
from units.magenta.outbox.handler import OutboxHooks

_FOR_A_PERSON = ("unsolicited", "platform_off")
_EDITS = {"text_too_long": "shorten_text", "missing_text": "add_text", "holds_secret": "remove_secret"}


@dataclass(frozen=True)
class Verdict:
    """`fatal` reasons abort a draft, `human` ones hold it, and `timing` ones defer it until their time."""

    fatal: list[str] = field(default_factory=list)
    human: list[str] = field(default_factory=list)
    timing: dict[str, float] = field(default_factory=dict)

    @property
    def reasons(self) -> list[str]:
        return [*self.fatal, *self.human, *self.timing]

    def view(self) -> dict[str, Any]:
        return {
            "passed": not self.reasons,
            "reasons": self.reasons,
            "suggested_edits": [_EDITS[reason] for reason in self.reasons if reason in _EDITS],
            "require_human": bool(self.human),
            "need_more_context": any(r.startswith(("sync_state", "confidence")) for r in self.reasons),
        }


@dataclass(frozen=True)
class Preflight:
    core: Core
    hooks: OutboxHooks
    inbox: Inbox
    drafts: Drafts
    # Why the last look at the world can't be trusted, if it can't.
    snapshot_problem: Callable[[], str | None]

    def check(self, draft: Draft) -> Verdict:
        if handler := self.hooks.handlers.get((draft.platform, draft.type)):
            problems = handler.problems(draft)
        else:
            problems = ["unsupported_type" if draft.platform in self.hooks.sources else "platform_off"]
        content = self.check_content(draft, problems)
        if draft.bypass_preflight:
            return content
        now, rules = self.core.clock(), self.core.config.preflight
        sent = [old for old in self.drafts.sent_since(now - pacing.lookback(rules)) if old.id != draft.id]
        timing = pacing.cooldowns(draft, sent, rules, now)
        if problem := self.snapshot_problem():
            timing[problem] = now
        return Verdict([*content.fatal, *self._repeats(draft, sent)], content.human, timing)

    def check_content(self, draft: Draft, problems: Sequence[str]) -> Verdict:
        """The checks that don't depend on what was sent before, with the `problems` that its platform found.

        Bypassing preflight skips those that are matters of judgement: never a secret, nor a malformed draft.
        """
        rules = self.core.config.preflight
        human = [reason for reason in problems if reason in _FOR_A_PERSON]
        fatal = [reason for reason in problems if reason not in _FOR_A_PERSON]
        if draft.type in TEXT_TYPES and not (draft.posts and all(post.strip() for post in draft.posts)):
            fatal.append("missing_text")
        if len(draft.posts) > rules.max_thread_posts:
            fatal.append("thread_too_long")
        # Joined up as well, for a secret that is split between two posts.
        words = [*draft.posts, "".join(draft.posts), draft.target_uri or "", *_strings(draft.metadata)]
        if self.core.masker.finds_secret("\n".join(words)):
            fatal.append("holds_secret")
        published = "\n".join([*draft.posts, *_strings(draft.metadata.get("record"))])
        if has_thinking(published):
            fatal.append("holds_thinking")
        if draft.bypass_preflight:
            return Verdict(fatal)
        if any(has_phrase(published, phrase) for phrase in rules.blocked_phrases):
            fatal.append("blocked_phrase")
        if self.is_unwelcome(draft):
            fatal.append("asked_to_stop")
        if draft.type not in SHIELD_TYPES:
            if draft.confidence is not None and draft.confidence < rules.min_confidence:
                human.append("confidence_below_threshold")
            human += _risks(draft, rules)
        return Verdict(fatal, [] if draft.approved else [*human, *draft.holds])

    def is_unwelcome(self, draft: Draft) -> bool:
        """Whether it would reach someone who has asked the agent to stop."""
        reached = [] if draft.type in SHIELD_TYPES else [draft.person, *draft.named]
        return any(self.inbox.opt_outs.has(draft.platform, person) for person in reached)

    def _repeats(self, draft: Draft, sent: Sequence[Draft]) -> Iterator[str]:
        rules, now = self.core.config.preflight, self.core.clock()

        def within(seconds: float) -> list[Draft]:
            return [
                old for old in sent if old.platform == draft.platform and now - (old.sent_at or 0) < seconds
            ]

        # Two people who ask the same thing may well get the same answer.
        texts = {
            text_hash(old)
            for old in within(rules.duplicate_text_seconds)
            if old.type in TEXT_TYPES
            and not (draft.is_answer and old.is_answer and old.person != draft.person)
        }
        if draft.type in TEXT_TYPES and text_hash(draft) in texts:
            yield "duplicate_recent_post"
        targets = {(old.type, old.target_uri) for old in within(rules.duplicate_target_seconds)}
        if draft.target_uri and (draft.type, draft.target_uri) in targets:
            yield "duplicate_target_recent"
        notification = str(draft.metadata.get("notification_id"))
        answered = draft.type == "reply" and self.inbox.answered(draft.target_uri or "")
        if answered or self.inbox.processed(notification, except_by=draft.id):
            yield "notification_already_processed"


def has_phrase(text: str, phrase: str) -> bool:
    """As whole words, in any case, with any spacing and either kind of apostrophe."""
    words = r"\s+".join(re.escape(word) for word in phrase.replace("’", "'").split())
    return bool(words and re.search(rf"(?<!\w){words}(?!\w)", text.replace("’", "'"), re.IGNORECASE))


def text_hash(draft: Draft) -> str:
    text = "\n".join(post.strip().lower() for post in draft.posts)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _risks(draft: Draft, rules: PreflightSettings) -> list[str]:
    raised = {re.sub(r"[\s-]+", "_", flag.strip().lower()) for flag in draft.risk_flags}
    return [f"risk_flag:{flag}" for flag in rules.human_risk_flags if flag.lower() in raised]


def _strings(value: object) -> Iterable[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return [text for item in value for text in _strings(item)]
    return [value] if isinstance(value, str) else []
