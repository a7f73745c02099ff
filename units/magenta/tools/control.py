"""Tools with which the agent steers itself."""

import json
from typing import Annotated

from pydantic import Field

from units.magenta.core.clock import iso, iso_or_none
from units.magenta.core.text import as_text
from units.magenta.errors import BadInput
from units.magenta.outbox import pacing
from units.magenta.outbox.draft import OPEN, Draft
from units.magenta.turns.arguments import Tags
from units.magenta.turns.offer import MAX_LOADED
from units.magenta.turns.session import Session
from units.magenta.turns.tool import EVERY_TURN, OWN_TURNS, tool


@tool("social", "x", ends_turn=True, operator=False)
def ignore_notification(
    session: Session,
    reason: str,
    category: Annotated[str, Field(description="Such as bot, spam or not_relevant.")] = "bot",
) -> str:
    """Leave this notification unanswered. Don't combine it with a reply."""
    session.intents.ignore = f"{category}: {reason}"
    if session.intents.posts:
        raise BadInput("you have already added a reply, and can't also ignore this notification")
    return f"ignored ({category}): {reason}"


@tool(*OWN_TURNS, ends_turn=True, changes_config=True)
def halt_activity(session: Session, reason: str) -> str:
    """Stop all your activity until your operator resumes it. For emergencies only."""
    session.agent.halt.set(reason)
    return f"halted: {reason}"


@tool("curiosity", "boredom", "anxiety", "stale", private=True)
def rate_limit_check(session: Session) -> str:
    """The cooldowns that would delay a post now and when each ends, and what is left of today's budget."""
    agent = session.agent
    now, rules = agent.clock(), agent.config.preflight
    sent = agent.drafts.sent_since(now - pacing.lookback(rules))
    general = pacing.cooldowns(Draft(), sent, rules, now)
    threads = {
        root: pacing.cooldowns(Draft(type="reply", target_uri=root), sent, rules, now).get(
            "thread_pacing_cooldown"
        )
        for root in {draft.thread for draft in sent if draft.thread}
    }
    return as_text(
        {
            "can_post": not general,
            "cooldowns": {reason: iso(end) for reason, end in general.items()},
            "thread_cooldowns": {root: iso(end) for root, end in threads.items() if end},
            "budget_left": {
                what: left for what in agent.budget.limits if (left := agent.budget.left(what)) is not None
            },
        }
    )


@tool("anxiety", "stale", "uncanny", private=True)
def load_agent_state(session: Session, note: str = "") -> str:
    """Your cooldowns, what you sent lately and so can't repeat, and what is still open."""
    agent = session.agent
    sent = agent.drafts.sent_since(agent.clock() - agent.config.preflight.duplicate_target_seconds)
    state = {
        "last_commit_at": iso_or_none(agent.drafts.last_commit_at()),
        "recent_commits": [
            {
                "type": draft.type,
                "target_uri": draft.target_uri,
                "text": draft.text[:80],
                "at": iso(draft.sent_at or 0),
            }
            for draft in sent[-20:]
        ],
        "processed_notifications_count": agent.inbox.processed_count(),
        "open_drafts": {status: agent.drafts.count(status) for status in OPEN},
        "open_commitments": agent.commitments.reminders(),
        "outages": agent.events.outages(),
    }
    limits = json.loads(rate_limit_check.call(session, {}))
    return as_text(limits | state | ({"note": note} if note else {}))


@tool("anxiety", "drift", "stale", "uncanny")
def postmortem_write(session: Session, summary: str) -> str:
    """Keep a lesson in archival memory: what happened, why, and what to do next time."""
    return f"postmortem saved as {session.agent.mind.passages.add(summary, ['postmortem']).id}"


@tool(*EVERY_TURN)
def load_tools(session: Session, names: Annotated[Tags, Field(min_length=1, max_length=MAX_LOADED)]) -> str:
    """Load more tools by name, and then call them."""
    if unknown := [name for name in names if name not in session.tools]:
        raise BadInput(f"there is no tool {unknown[0]} in this turn; this tool's description lists them")
    session.load(names)
    return f"loaded {', '.join(names)}"


@tool("anxiety")
def ping(session: Session, message: str = "ping") -> str:
    """Check that tool calls work."""
    return f"pong: {message}"
