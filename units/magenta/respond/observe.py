"""Choosing the notification to think about, and gathering what surrounds it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from director.common.errors import DirectorError
from units.magenta.core.clock import DAY
from units.magenta.core.core import Core
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import Context, InboxHooks, Notification
from units.magenta.mind import DoesNotFit
from units.magenta.outbox.draft import Draft
from units.magenta.outbox.drafts import Drafts
from units.magenta.outbox.pacing import reply_limits


@dataclass(frozen=True)
class Observation:
    notification: Notification
    context: Context


@dataclass(frozen=True)
class Observer:
    core: Core
    hooks: InboxHooks
    inbox: Inbox
    drafts: Drafts
    # Polls the platforms, unless that was done moments ago.
    look: Callable[[], None]

    def observe(self) -> Observation | None:
        """The oldest pending notification that is worth a turn, mentions and replies first."""
        self.look()
        if observation := self._next(addressed=True):
            return observation
        self.inbox.pass_over_wordless()
        return self._next(addressed=False)

    def _next(self, *, addressed: bool) -> Observation | None:
        while notification := self.inbox.next(self.hooks.sources, addressed=addressed):
            if decision := self._reason_to_let_go(notification):
                self.inbox.decide(notification.id, decision)
                continue
            if not self.core.budget.allows(notification.budget_kind):
                break
            with set_aside_on_error(self.inbox, notification.id):
                context = self.hooks.sources[notification.platform].context(notification)
            if context.answered:
                self.inbox.mark_answered(notification.id)
            elif not context.gone:
                return Observation(notification, context)
            self.inbox.decide(notification.id, context.gone or "answered_elsewhere")
        return None

    def _reason_to_let_go(self, notification: Notification) -> str | None:
        if self.inbox.opt_outs.has(notification.platform, notification.actor_id):
            return "asked_to_stop"
        if not notification.addressed:
            return None
        now = self.core.clock()
        reply = Draft(type="reply", target_uri=notification.id, metadata=about(notification, "reply"))
        ends = reply_limits(reply, self.drafts.made_since(now - DAY), self.core.config.preflight)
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
