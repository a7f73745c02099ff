"""X in an agent: its mentions as a source, and the commit handler for a reply chain."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from typing import TYPE_CHECKING

from director.common.errors import DirectorError
from units.magenta.core.text import as_yaml
from units.magenta.errors import Rejected, Unavailable, Unknowable
from units.magenta.features.x.length import LIMIT, weighted_length
from units.magenta.features.x.posts import Post, id_in, link_to
from units.magenta.inbox.inbox import Inbox
from units.magenta.inbox.source import Context, Notification, Participant
from units.magenta.outbox.draft import OPERATOR, Draft, Part
from units.magenta.outbox.handler import Receipt

if TYPE_CHECKING:
    from units.magenta.agent import Agent
    from units.magenta.features.x.client import X

Connect = Callable[[], AbstractContextManager["X"]]

ACCOUNT_KEY = "x.account"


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

    def handle(self) -> str:
        return str(self._agent.store.get(ACCOUNT_KEY, {}).get("username", ""))

    def context(self, notification: Notification) -> Context:
        """Each post that is shown is one billed read."""
        thread: list[Post] = []
        quoted, wanted = None, id_in(notification.id)
        with suppress(Unavailable, Rejected), self._connect() as x:
            while (
                wanted and len(thread) <= self._agent.config.flow.thread_parents and (post := x.post(wanted))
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
        people[self._agent.store.get(ACCOUNT_KEY, {}).get("id", "")] = self.handle()
        return Context(
            as_yaml(
                {"conversation": entries or [{"text": notification.text, "author_id": notification.actor_id}]}
            ),
            tuple(Participant("x", user_id, username) for user_id, username in people.items()),
            thread_failed=not thread,
        )

    def _own_id(self, x: "X") -> str:
        known = self._agent.store.get(ACCOUNT_KEY, {})
        if known.get("login") != x.login or "username" not in known:
            account = x.account()
            known = {"login": x.login, "id": account.id, "username": account.username}
            self._agent.store.put(ACCOUNT_KEY, known)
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


def text_problem(text: str) -> str | None:
    if re.search("[\0\ud800-\udfff\ufeff\ufffe\uffff]", text):
        return "invalid_text"
    return "text_too_long" if weighted_length(text) > LIMIT else None


class Replies:
    def __init__(self, inbox: Inbox, connect: Connect) -> None:
        self._inbox = inbox
        self._connect = connect

    def problems(self, draft: Draft) -> list[str]:
        problems = sorted({problem for post in draft.posts if (problem := text_problem(post))})
        if not (target := id_in(draft.target_uri)):
            problems.append("invalid_target" if draft.target_uri else "missing_target")
        elif draft.origin != OPERATOR and self._reaches_a_stranger(draft, link_to(target)):
            problems.append("unsolicited")
        return problems

    def prepare(self, draft: Draft) -> list[Part]:
        draft.target_uri = link_to(str(id_in(draft.target_uri)))
        return [Part(key=str(index), payload={"text": text}) for index, text in enumerate(draft.posts)]

    def send(self, draft: Draft, part: Part) -> Receipt:
        index = draft.parts.index(part)
        parent = draft.parts[index - 1].uri if index else draft.target_uri
        try:
            with self._connect() as x:
                link = link_to(x.reply(part.payload["text"], str(id_in(parent))))
        except (Rejected, Unavailable):
            raise
        except DirectorError as error:
            # A missing credential or a locked keychain: nothing has left this machine.
            raise Unavailable(str(error), in_doubt=False) from None
        return Receipt(link, url=link)

    def find(self, draft: Draft, part: Part) -> Receipt | None:
        raise Unknowable(
            f"X did not confirm post {int(part.key) + 1} of {len(draft.parts)}. Look at {draft.target_uri}: "
            "approve the draft to send that post again, or reject it if the post is there"
        )

    def _reaches_a_stranger(self, draft: Draft, target: str) -> bool:
        named = {name for post in draft.posts for name in re.findall(r"(?<!\w)[@＠](\w+)", post, re.ASCII)}
        return not (self._inbox.knows(target) and all(map(self._inbox.addressed_by, named)))


def install(agent: "Agent") -> None:
    def connect() -> "closing[X]":
        """Afresh each time, so that a running heartbeat takes up new credentials."""
        from units.magenta.features.x.client import X

        return closing(X(agent.config, clock=agent.clock))

    mentions = agent.hooks.sources["x"] = Mentions(agent, connect)
    agent.hooks.handles["x"] = mentions.handle
    agent.hooks.handlers["x", "reply"] = Replies(agent.inbox, connect)
