"""Bluesky as a source of notifications."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from units.magenta.core.clock import from_iso
from units.magenta.core.text import as_text
from units.magenta.errors import Rejected, Unavailable
from units.magenta.features.bluesky.views import (
    content_view,
    dig,
    is_blocked,
    profile_view,
    thread_posts,
    whole_text,
)
from units.magenta.inbox.source import Context, Notification, Participant

if TYPE_CHECKING:
    from units.magenta.agent import Agent

LIST = "app.bsky.notification.listNotifications"
_SHOWN_REPLIES = 10


class BlueskySource:
    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self._polled_at: float | None = None

    def poll(self) -> list[Notification]:
        """`isRead` can't be trusted and arrivals are out of order, so pages overlap what is known."""
        agent, flow = self._agent, self._agent.config.flow
        horizon, started = agent.inbox.horizon("bluesky"), agent.clock()
        since, cursor = self._polled_at, None
        found: list[Notification] = []
        while True:
            answer = agent.bluesky.query(LIST, limit=flow.page_size, cursor=cursor)
            page = [read_notification(item) for item in answer.get("notifications", [])]
            found += [item for item in page if item.at >= horizon]
            known = [item for item in page if agent.inbox.knows(item.id)]
            since = since or max((item.at for item in known), default=None)
            caught_up = (
                since and known and known[-1] is page[-1] and page[-1].at < since - flow.overlap_seconds
            )
            # A page that the server filtered down to nothing is not the end: only the cursor says that.
            cursor, previous = answer.get("cursor"), cursor
            if cursor in (None, previous) or caught_up or (page and page[-1].at < horizon):
                self._polled_at = started
                return found

    def timeline(self) -> list[str]:
        """Other people's latest posts."""
        bluesky = self._agent.bluesky
        feed = bluesky.query("app.bsky.feed.getTimeline", limit=30)["feed"]
        return [item["post"]["uri"] for item in feed if item["post"]["author"]["did"] != bluesky.did]

    def context(self, notification: Notification) -> Context:
        """What can't be read now is left out. The committer looks again before anything is sent."""
        about = ""
        with suppress(Unavailable, Rejected):
            profile = self._agent.bluesky.query("app.bsky.actor.getProfile", actor=notification.actor_id)
            if is_blocked(profile) or profile.get("viewer", {}).get("muted"):
                return Context("", gone="blocked" if is_blocked(profile) else "muted")
            facts = {
                name: fact for name, fact in profile_view(profile).items() if name not in ("handle", "did")
            }
            about = f"About @{notification.actor}: {as_text(facts)}"
        if notification.addressed or notification.reason == "quote":
            with suppress(Unavailable, Rejected):
                return self._with_thread(notification, about)
        return Context(about, (notification.author,), thread_failed=notification.addressed)

    def _with_thread(self, notification: Notification, about: str) -> Context:
        bluesky, flow = self._agent.bluesky, self._agent.config.flow
        reach = {"depth": flow.thread_depth, "parentHeight": flow.thread_parents}
        try:
            thread = bluesky.query("app.bsky.feed.getPostThread", uri=notification.id, **reach)["thread"]
        except Rejected:
            if bluesky.record(notification.id):
                raise
            thread = {}
        if "post" not in thread:
            return Context("", gone="blocked" if thread.get("blocked") else "deleted")
        posts = thread_posts(thread)
        place = posts.index(thread["post"])
        earlier, replies, first = posts[:place], posts[place + 1 :][:_SHOWN_REPLIES], []
        if notification.root_uri and notification.root_uri not in [post["uri"] for post in earlier]:
            with suppress(Unavailable, Rejected):
                first = bluesky.query("app.bsky.feed.getPosts", uris=[notification.root_uri])["posts"]
        lines = [about] if about else []
        for heading, some in (
            ("The thread's first post:", first),
            ("Earlier in the thread:", earlier),
            ("Replies that it already has:", replies),
        ):
            if some:
                lines.append(heading)
            lines += [f"@{post['author']['handle']}: {as_text(content_view(post))}" for post in some]
        people = {post["author"]["did"]: post["author"]["handle"] for post in [*first, *posts]}
        return Context(
            "\n".join(lines),
            tuple(
                Participant("bluesky", did, handle)
                for did, handle in (people | {bluesky.did: bluesky.handle}).items()
            ),
            answered=bluesky.did
            in [dig(reply, "post", "author", "did") for reply in thread.get("replies") or []],
            post=content_view(thread["post"]),
        )


def read_notification(item: dict[str, Any]) -> Notification:
    return Notification(
        id=item["uri"],
        platform="bluesky",
        reason=item["reason"],
        actor=item["author"]["handle"],
        actor_id=item["author"]["did"],
        at=from_iso(item["indexedAt"]),
        text=whole_text(item.get("record")),
        cid=item["cid"],
        root_uri=dig(item, "record", "reply", "root", "uri"),
    )
