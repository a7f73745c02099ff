"""The checks that every draft passes before it is sent. All the reasons are collected, not just the first."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from units.magenta.core.clock import DAY
from units.magenta.core.config.schema import PreflightSettings
from units.magenta.mind.turn_loop import has_thinking
from units.magenta.outbox.draft import CALL, OPERATOR, SHIELD_TYPES, TEXT_TYPES, Draft

if TYPE_CHECKING:
    from units.magenta.agent import Agent

# In the store: when any of the agent's processes last looked at the world.
LOOKED_AT = "looked_at"
_FOR_A_PERSON = ("unsolicited", "platform_off")
_EDITS = {"text_too_long": "shorten_text", "missing_text": "add_text", "holds_secret": "remove_secret"}

# An acknowledgement is a footnote to its reply, not a further commit.
_UNPACED = ("ack", CALL, *SHIELD_TYPES)
_LIGHT = ("like", *_UNPACED)
_REPLIES = ("reply", "quote")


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


class Preflight:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent

    def check(self, draft: Draft) -> Verdict:
        if handler := self._agent.hooks.handlers.get((draft.platform, draft.type)):
            problems = handler.problems(draft)
        else:
            problems = ["unsupported_type" if draft.platform in self._agent.hooks.sources else "platform_off"]
        content = self.check_content(draft, problems)
        if draft.bypass_preflight:
            return content
        now, rules = self._agent.clock(), self._agent.config.preflight
        sent = [old for old in self._agent.drafts.sent_since(now - lookback(rules)) if old.id != draft.id]
        timing = cooldowns(draft, sent, rules, now)
        looked_at = self._agent.store.get(LOOKED_AT)
        if looked_at is None or now - looked_at > rules.max_snapshot_age_seconds:
            timing["sync_state_missing" if looked_at is None else "sync_state_stale"] = now
        return Verdict([*content.fatal, *self._repeats(draft, sent)], content.human, timing)

    def check_content(self, draft: Draft, problems: Sequence[str]) -> Verdict:
        """The checks that don't depend on what was sent before, with the `problems` that its platform found.

        Bypassing preflight skips those that are matters of judgement: never a secret, nor a malformed draft.
        """
        rules = self._agent.config.preflight
        human = [reason for reason in problems if reason in _FOR_A_PERSON]
        fatal = [reason for reason in problems if reason not in _FOR_A_PERSON]
        if draft.type in TEXT_TYPES and not (draft.posts and all(post.strip() for post in draft.posts)):
            fatal.append("missing_text")
        if len(draft.posts) > rules.max_thread_posts:
            fatal.append("thread_too_long")
        # Joined up as well, for a secret that is split between two posts.
        words = [*draft.posts, "".join(draft.posts), draft.target_uri or "", *_strings(draft.details)]
        if self._agent.masker.finds_secret("\n".join(words)):
            fatal.append("holds_secret")
        published = "\n".join([*draft.posts, *_strings(draft.record)])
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
        return any(self._agent.inbox.opt_outs.has(draft.platform, person) for person in reached)

    def _repeats(self, draft: Draft, sent: Sequence[Draft]) -> Iterator[str]:
        rules, now = self._agent.config.preflight, self._agent.clock()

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
        notification = str(draft.notification_id)
        answered = draft.type == "reply" and self._agent.inbox.answered(draft.target_uri or "")
        if answered or self._agent.inbox.processed(notification, except_by=draft.id):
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


def lookback(rules: PreflightSettings) -> float:
    """How far back a commit can still matter to preflight."""
    return max(
        DAY,
        rules.cooldown_seconds,
        rules.burst_window_seconds + rules.burst_cooldown_seconds,
        rules.thread_window_seconds + rules.thread_cooldown_seconds,
        rules.duplicate_text_seconds,
        rules.duplicate_target_seconds,
    )


def cooldowns(draft: Draft, sent: Sequence[Draft], rules: PreflightSettings, now: float) -> dict[str, float]:
    """The cooldowns that stop this draft now, each with the time it ends. `sent` is oldest first."""
    if draft.type in _UNPACED:
        return {}
    ends = {
        "cooldown_active": _end(
            [old for old in sent if old.type not in _UNPACED], 1, 0, rules.cooldown_seconds
        )
    }
    if draft.type not in _LIGHT and not draft.approved:
        counted = [old for old in sent if old.type not in _LIGHT]
        if not draft.is_answer:
            chatter = [old for old in counted if not old.is_answer]
            ends["burst_cooldown_active"] = _end(
                chatter, rules.burst_commits, rules.burst_window_seconds, rules.burst_cooldown_seconds
            )
        if draft.origin != OPERATOR:
            ends |= reply_limits(draft, sent, rules)
        ends["thread_pacing_cooldown"] = _end(
            [old for old in counted if draft.thread and old.thread == draft.thread],
            rules.thread_actions,
            rules.thread_window_seconds,
            rules.thread_cooldown_seconds,
        )
    return {reason: end for reason, end in ends.items() if end > now}


def reply_limits(draft: Draft, others: Sequence[Draft], rules: PreflightSettings) -> dict[str, float]:
    """For the draft's thread and its person, when the day's replies last stop being at their limit."""
    if draft.type not in _REPLIES:
        return {}
    replies = [old for old in others if old.type in _REPLIES and old.platform == draft.platform]

    def end(same: list[Draft], most: int) -> float:
        times = sorted(old.sent_at or old.created_at for old in same)
        return times[-most] + DAY if len(times) >= most else 0

    in_thread = [old for old in replies if draft.thread and old.thread == draft.thread]
    to_person = [old for old in replies if draft.person and old.person == draft.person]
    return {
        "thread_reply_limit": end(in_thread, rules.daily_replies_per_thread),
        "person_reply_limit": end(to_person, rules.daily_replies_per_person),
    }


def _end(sent: Sequence[Draft], count: int, window: float, cooldown: float) -> float:
    """When the cooldown after the latest run of `count` commits within `window` ends."""
    times = [draft.sent_at or 0 for draft in sent]
    runs = zip(times, times[count - 1 :], strict=False)
    return max((last + cooldown for first, last in runs if last - first <= window), default=0)
