"""X as a source of notifications."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from units.magenta.core.core import Core
from units.magenta.core.text import as_yaml
from units.magenta.errors import Rejected, Unavailable
from units.magenta.features.x.posts import Post, id_in, link_to
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import Context, Notification, Participant

if TYPE_CHECKING:
    from units.magenta.features.x.client import X

Connect = Callable[[], AbstractContextManager["X"]]

ACCOUNT_KEY = "x.account"


class Mentions:
    def __init__(self, core: Core, inbox: Inbox, connect: Connect) -> None:
        self._core = core
        self._inbox = inbox
        self._connect = connect

    def poll(self) -> list[Notification]:
        """Reads are billed, so all the agent's processes share one cursor and one pace."""
        store, now = self._core.store, self._core.clock()
        if 0 <= now - store.get("x.polled_at", 0) < self._core.config.x.poll_seconds:
            return []
        with self._connect() as x:
            own = self._own_id(x)
            cursor = f"x.since_id.{own}"
            posts = x.mentions(own, since_id=store.get(cursor), start=self._inbox.horizon("x"))
        found = [_notification(post) for post in posts if post.author_id != own]
        # Together, or a crash would leave the cursor past mentions that were never stored.
        with store.transaction():
            self._inbox.add(found)
            store.put("x.polled_at", now)
            if posts:
                store.put(cursor, max((post.id for post in posts), key=int))
        return found

    def handle(self) -> str:
        return str(self._core.store.get(ACCOUNT_KEY, {}).get("username", ""))

    def context(self, notification: Notification) -> Context:
        """Each post that is shown is one billed read."""
        thread: list[Post] = []
        quoted, wanted = None, id_in(notification.id)
        with suppress(Unavailable, Rejected), self._connect() as x:
            while (
                wanted and len(thread) <= self._core.config.flow.thread_parents and (post := x.post(wanted))
            ):
                thread.append(post)
                wanted = post.parent_id
            if not thread:
                return Context("", gone="deleted")
            if thread[-1].parent_id and (first := x.post(thread[-1].conversation_id)):
                thread.append(first)
            quoted = x.post(thread[0].quoted_id) if thread[0].quoted_id else None
        entries = [_entry(post) for post in reversed(thread)]
        if quoted:
            entries[-1]["quoted_post"] = _entry(quoted)
        people = {notification.actor_id: notification.actor} | {
            post.author_id: post.username for post in thread
        }
        people[self._core.store.get(ACCOUNT_KEY, {}).get("id", "")] = self.handle()
        return Context(
            as_yaml(
                {"conversation": entries or [{"text": notification.text, "author_id": notification.actor_id}]}
            ),
            tuple(Participant("x", user_id, username) for user_id, username in people.items()),
            thread_failed=not thread,
        )

    def _own_id(self, x: "X") -> str:
        known = self._core.store.get(ACCOUNT_KEY, {})
        if known.get("login") != x.login or "username" not in known:
            account = x.account()
            known = {"login": x.login, "id": account.id, "username": account.username}
            self._core.store.put(ACCOUNT_KEY, known)
        return str(known["id"])


def _entry(post: Post) -> dict[str, object]:
    entry = {
        "text": post.text,
        "author": {"username": post.username, "name": post.name},
        "author_id": post.author_id,
    }
    return {**entry, **({"media": list(post.media)} if post.media else {})}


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
