"""Choosing the notification to think about, and gathering what surrounds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from director.common.errors import DirectorError
from units.magenta.core.clock import DAY
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import Context, Notification
from units.magenta.mind import DoesNotFit
from units.magenta.outbox.draft import Draft
from units.magenta.outbox.preflight import reply_limits

if TYPE_CHECKING:
    from units.magenta.agent import Agent


@dataclass(frozen=True)
class Observation:
    notification: Notification
    context: Context


def observe(agent: "Agent") -> Observation | None:
    """The oldest pending notification that is worth a turn, mentions and replies first."""
    agent.senses.refresh(recent_will_do=True)
    if observation := _next(agent, addressed=True):
        return observation
    agent.inbox.pass_over_wordless()
    return _next(agent, addressed=False)


def _next(agent: "Agent", *, addressed: bool) -> Observation | None:
    while notification := agent.inbox.next(agent.hooks.sources, addressed=addressed):
        if decision := _reason_to_let_go(agent, notification):
            agent.inbox.decide(notification.id, decision)
            continue
        if not agent.budget.allows(notification.budget_kind):
            break
        with set_aside_on_error(agent.inbox, notification.id):
            context = agent.hooks.sources[notification.platform].context(notification)
        if context.answered:
            agent.inbox.mark_answered(notification.id)
        elif not context.gone:
            return Observation(notification, context)
        agent.inbox.decide(notification.id, context.gone or "answered_elsewhere")
    return None


def _reason_to_let_go(agent: "Agent", notification: Notification) -> str | None:
    if agent.inbox.opt_outs.has(notification.platform, notification.actor_id):
        return "asked_to_stop"
    if not notification.addressed:
        return None
    now = agent.clock()
    reply = Draft(type="reply", target_uri=notification.id, metadata=about(notification, "reply"))
    ends = reply_limits(reply, agent.drafts.made_since(now - DAY), agent.config.preflight)
    return next((limit for limit, end in ends.items() if end > now), None)


def about(notification: Notification, kind: str) -> dict[str, str]:
    """The metadata of a draft that answers it."""
    metadata = {
        "platform": notification.platform,
        "notification_id": notification.id,
        "actor": notification.actor,
        "actor_id": notification.actor_id,
    }
    if kind == "reply":
        metadata |= {"reply_to": notification.id, "root_uri": notification.root_uri or notification.id}
    if kind == "quote":
        metadata["quote_uri"] = notification.id
    if kind in ("reply", "quote", "like") and notification.cid:
        metadata["cid"] = notification.cid
    return metadata


@contextmanager
def set_aside_on_error(inbox: Inbox, id: str) -> Iterator[None]:
    """The cause may be this one's own text, which must not hold up those behind it."""
    try:
        yield
    except DoesNotFit as error:
        inbox.fail(id, str(error))
        raise
    except DirectorError:
        # A service that fails is backed off from as a whole, and uses up none of this one's attempts.
        inbox.postpone(id, wait=False)
        raise
    except Exception as error:
        inbox.fail(id, f"a bug: {type(error).__name__}")
        raise
