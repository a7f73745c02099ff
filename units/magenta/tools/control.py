"""Tools with which the agent steers itself and its turn."""

import json
import re
from typing import Annotated

from pydantic import Field

from units.magenta.core.clock import iso, iso_or_none
from units.magenta.core.text import as_text
from units.magenta.errors import BadInput, MagentaError
from units.magenta.outbox.draft import OPEN, Draft
from units.magenta.outbox.preflight import cooldowns, lookback
from units.magenta.turns.offer import MAX_LOADED
from units.magenta.turns.session import Session
from units.magenta.turns.tool import EVERY_TURN, OWN_TURNS, Tags, Words, tool

_CONCLUDED = re.compile(r"\b(?:conclusion[*_]*:|in conclusion\b)", re.IGNORECASE)
_OPENING = (
    "You are talking to yourself, for {purpose}. No one else reads this. "
    "Once you are sure, write a line that starts with CONCLUSION:\n\n{prompt}"
)
_AGAIN = "What is weakest in that? Answer the objection, or write your CONCLUSION:"
_LAST = "Weigh what you have said, and write your CONCLUSION:"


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
    sent = agent.drafts.sent_since(now - lookback(rules))
    general = cooldowns(Draft(), sent, rules, now)
    threads = {
        root: cooldowns(Draft(type="reply", target_uri=root), sent, rules, now).get("thread_pacing_cooldown")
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
    """You have more tools, which you must load by name before you call them."""
    if unknown := [name for name in names if name not in session.tools]:
        raise BadInput(f"there is no tool {unknown[0]} in this turn; this tool's description lists them")
    session.load(names)
    return f"loaded {', '.join(names)}"


@tool("anxiety")
def ping(session: Session, message: str = "ping") -> str:
    """Check that tool calls work."""
    return f"pong: {message}"


@tool("x", needs="x", operator=False)
def add_post_to_x_thread(session: Session, text: Words) -> str:
    """Add a post of up to 280 characters to your reply. CJK and emoji count 2, and a link 23."""
    from units.magenta.features.x.length import LIMIT, weighted_length
    from units.magenta.features.x.platform import text_problem

    posts, length = session.intents.posts, weighted_length(text)
    if session.intents.ignore is not None:
        raise BadInput("you have ignored this notification, and can't also reply to it")
    if problem := text_problem(text):
        raise BadInput(f"not added ({problem}): X counts it as {length}, and the limit is {LIMIT}")
    if text in posts:
        raise BadInput("not added: that post is already in your reply")
    if len(posts) >= session.agent.config.preflight.max_thread_posts:
        raise BadInput(f"not added: a reply has at most {len(posts)} posts")
    posts.append(text)
    return f"added post {len(posts)} ({length} of {LIMIT}); the reply goes to preflight when this turn ends"


@tool("curiosity", "boredom", "drift", "uncanny", max_calls=1, private=True)
def self_dialogue(
    session: Session,
    initial_prompt: Words,
    purpose: str = "deliberation",
    max_turns: Annotated[int, Field(ge=1, le=5)] = 3,
) -> str:
    """Argue something out with yourself in a temporary conversation, which ends at a conclusion."""
    turns: list[str] = []
    message = _OPENING.format(purpose=purpose, prompt=initial_prompt)
    with session.agent.mind.side_conversation() as say:
        while len(turns) < max_turns and (answer := say(message)):
            turns.append(answer)
            if _CONCLUDED.search(answer):
                break
            message = _LAST if len(turns) == max_turns - 1 else _AGAIN
    if not turns:
        raise MagentaError("the dialogue gave no answer")
    return as_text({"purpose": purpose, "turns": turns, "concluded": bool(_CONCLUDED.search(turns[-1]))})
