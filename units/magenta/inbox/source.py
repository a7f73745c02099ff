"""What a platform gives the flow."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from units.magenta.core.limits import BudgetKind

ADDRESSED = ("mention", "reply")
# These say nothing, so no turn is spent on them.
WORDLESS = ("like", "repost", "like-via-repost", "repost-via-repost")


@dataclass(frozen=True)
class Participant:
    platform: str
    id: str
    handle: str


@dataclass(frozen=True)
class Notification:
    """`id` is the URI of the other person's post or record: a reply to it has that as its `target_uri`."""

    id: str
    platform: str
    reason: str
    actor: str
    actor_id: str
    at: float
    text: str = ""
    cid: str | None = None
    root_uri: str | None = None

    @property
    def addressed(self) -> bool:
        return self.reason in ADDRESSED

    @property
    def author(self) -> Participant:
        return Participant(self.platform, self.actor_id, self.actor)

    @property
    def budget_kind(self) -> BudgetKind:
        """The budget that pays for thinking about it."""
        return "mentions" if self.addressed else "wakes"


@dataclass(frozen=True)
class Context:
    """What the model is shown with a notification.

    `instructions`, when given, replace those that say how to answer. `metadata` joins the draft's.
    `answered` says that the platform shows a reply from this account, which the store may not know of.
    `gone` says why nothing may go to it now: `deleted`, `blocked` or `muted`.
    `post` is the whole post, if there is more to it than its text. A reply may name the `participants`.
    """

    text: str
    participants: tuple[Participant, ...] = ()
    thread_failed: bool = False
    answered: bool = False
    instructions: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    gone: str | None = None
    post: Mapping[str, Any] | None = None


class Source(Protocol):
    """Both methods raise Unavailable when the platform is down."""

    def poll(self) -> list[Notification]:
        """All that the inbox doesn't have yet; repeats are harmless.

        Read every page before returning: part of a backlog would hide the rest from the next poll.
        """

    def context(self, notification: Notification) -> Context: ...
