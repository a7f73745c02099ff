"""The cooldowns, worked out from what was sent, so that there is no second record to go wrong."""

from collections.abc import Sequence

from units.magenta.core.clock import DAY
from units.magenta.core.config.schema import PreflightSettings
from units.magenta.outbox.draft import CALL, OPERATOR, SHIELD_TYPES, Draft

# An acknowledgement is a footnote to its reply, not a further commit.
_UNPACED = ("ack", CALL, *SHIELD_TYPES)
_LIGHT = ("like", *_UNPACED)
_REPLIES = ("reply", "quote")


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
