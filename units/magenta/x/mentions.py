"""X as a source of notifications."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from units.magenta.errors import Rejected, Unavailable
from units.magenta.inbox.source import Context, Notification, Participant
from units.magenta.turns.results import as_yaml
from units.magenta.x.posts import Post, id_in, link_to

if TYPE_CHECKING:
    from units.magenta.agent import Agent
    from units.magenta.x.client import X

Connect = Callable[[], AbstractContextManager["X"]]

ACCOUNT_KEY = "x.account"
_INSTRUCTIONS = (
    "To answer the last post, call add_post_to_x_thread: once for one reply, or several times, in order, for "
    "a chain. Each holds up to 280 characters, and each is billed, so be brief. To leave it unanswered, call "
    "ignore_notification. Do one or the other: text outside a tool call is not posted."
)


class Mentions:
    def __init__(self, agent: "Agent", connect: Connect) -> None:
        self._agent = agent
        self._connect = connect

    def poll(self) -> list[Notification]:
        """Reads are billed, so all the agent's processes share one cursor and one pace."""
        store, now = self._agent.store, self._agent.clock()
        if 0 <= now - store.get("x.polled_at", 0) < self._agent.config.x.poll_seconds:
            return []
        with self._connect() as x:
            own = self._own_id(x)
            cursor = f"x.since_id.{own}"
            posts = x.mentions(own, since_id=store.get(cursor), start=self._agent.inbox.horizon("x"))
        found = [_notification(post) for post in posts if post.author_id != own]
        # Together, or a crash would leave the cursor past mentions that were never stored.
        with store.transaction():
            self._agent.inbox.add(found)
            store.put("x.polled_at", now)
            if posts:
                store.put(cursor, max((post.id for post in posts), key=int))
        return found

    def context(self, notification: Notification) -> Context:
        thread: list[Post] = []
        wanted = id_in(notification.id)
        with suppress(Unavailable, Rejected), self._connect() as x:
            while (
                wanted and len(thread) <= self._agent.config.flow.thread_parents and (post := x.post(wanted))
            ):
                thread.append(post)
                wanted = post.parent_id
        entries = [_entry(post.text, post.username, post.name, post.author_id) for post in reversed(thread)]
        alone = _entry(notification.text, notification.actor, "", notification.actor_id)
        people = {notification.actor_id: notification.actor} | {
            post.author_id: post.username for post in thread
        }
        people.pop(self._agent.store.get(ACCOUNT_KEY, {}).get("id"), None)
        return Context(
            as_yaml({"conversation": entries or [alone]}),
            tuple(Participant("x", user_id, username) for user_id, username in people.items()),
            thread_failed=not thread,
            instructions=_INSTRUCTIONS,
        )

    def _own_id(self, x: "X") -> str:
        known = self._agent.store.get(ACCOUNT_KEY, {})
        if known.get("login") != x.login:
            known = {"login": x.login, "id": x.account().id}
            self._agent.store.put(ACCOUNT_KEY, known)
        return str(known["id"])


def _entry(text: str, username: str, name: str, author_id: str) -> dict[str, object]:
    return {"text": text, "author": {"username": username, "name": name}, "author_id": author_id}


def _notification(post: Post) -> Notification:
    return Notification(
        id=link_to(post.first_id),
        platform="x",
        reason="mention",
        actor=post.username,
        actor_id=post.author_id,
        at=post.at,
        text=post.text,
        root_uri=link_to(post.conversation_id),
    )
