"""Tools that read Bluesky, and those that write to it. A write is a draft, and ends the turn."""

from typing import Annotated, Any

from pydantic import Field

from units.magenta.core.clock import iso
from units.magenta.core.text import Fraction, as_text
from units.magenta.features.bluesky.names import clean_actor
from units.magenta.features.bluesky.notifications import LIST, read_notification
from units.magenta.features.bluesky.views import post_view, profile_view, thread_posts, thread_view
from units.magenta.features.bluesky.writes import text_problems
from units.magenta.outbox.draft import Draft, thread_text
from units.magenta.turns.session import Session
from units.magenta.turns.tool import DraftType, Limit, tool

Actor = Annotated[str, Field(description="A handle or DID.")]

_MAX_PAGES = 5

Text = Annotated[
    str | list[str], Field(description="Up to 300 characters. A JSON array of texts is a thread.")
]
Person = Annotated[str, Field(description="A DID or handle.")]


@tool("uncanny", needs="bluesky", reads_strangers=True, max_calls=2)
def bsky_list_notifications(
    session: Session, limit: Annotated[int, Field(ge=1, le=50)] = 20, only_new: bool = False
) -> str:
    """Your latest Bluesky notifications. With only_new, just those that you haven't dealt with."""
    listed = []
    for item in map(read_notification, session.agent.bluesky.query(LIST, limit=limit)["notifications"]):
        processed = session.agent.inbox.processed(item.id)
        if not (only_new and processed):
            facts = {"reason": item.reason, "author": item.actor, "uri": item.id, "cid": item.cid}
            listed.append(facts | {"at": iso(item.at), "text": item.text, "processed": processed})
    return as_text(listed)


@tool("curiosity", "uncanny", needs="bluesky", reads_strangers=True, max_calls=10, addresses=("uri",))
def bsky_get_thread(
    session: Session,
    uri: Annotated[str, Field(description="A post's at:// URI or bsky.app link.")],
    depth: Annotated[int, Field(ge=0, le=1000)] = 10,
    parent_height: Annotated[int, Field(ge=0, le=1000)] = 80,
) -> str:
    """A post, with what came before it and the replies to it."""
    bluesky = session.agent.bluesky
    reach = {"depth": depth, "parentHeight": parent_height}
    answer = bluesky.query("app.bsky.feed.getPostThread", uri=bluesky.post_uri(uri), **reach)
    return as_text(thread_view(thread_posts(answer["thread"])))


@tool("curiosity", "uncanny", needs="bluesky", reads_strangers=True, max_calls=5, addresses=("actor",))
def bsky_get_profile(session: Session, actor: Actor) -> str:
    """Someone's Bluesky profile, and how you stand with them."""
    return as_text(
        profile_view(session.agent.bluesky.query("app.bsky.actor.getProfile", actor=clean_actor(actor)))
    )


@tool("curiosity", "uncanny", needs="bluesky", reads_strangers=True, addresses=("actor",))
def get_author_feed(session: Session, actor: Actor, limit: Limit = 10) -> str:
    """Someone's latest posts, without their reposts."""
    return _authored(session, clean_actor(actor), limit, "posts_with_replies")


@tool("curiosity", "boredom", needs="bluesky", reads_strangers=True)
def bsky_get_timeline(session: Session, limit: Limit = 20) -> str:
    """The latest posts from the people you follow."""
    feed = session.agent.bluesky.query("app.bsky.feed.getTimeline", limit=limit)["feed"]
    return as_text([post_view(item["post"]) for item in feed])


@tool("curiosity", needs="bluesky", reads_strangers=True)
def bsky_search_posts(session: Session, query: Annotated[str, Field(min_length=1)], limit: Limit = 20) -> str:
    """Search all of Bluesky's posts."""
    posts = session.agent.bluesky.query("app.bsky.feed.searchPosts", q=query, limit=limit)["posts"]
    return as_text([post_view(post) for post in posts])


@tool("boredom", "drift", "stale", "uncanny", needs="bluesky")
def get_my_posts(session: Session, limit: Limit = 20, include_replies: bool = False) -> str:
    """Your own latest posts."""
    which = "posts_with_replies" if include_replies else "posts_no_replies"
    return _authored(session, session.agent.bluesky.did, limit, which)


def _authored(session: Session, actor: str, limit: int, which: str) -> str:
    """The server can't leave reposts out, so it may take more than one page to fill the limit."""
    posts: list[dict[str, Any]] = []
    cursor = None
    for _ in range(_MAX_PAGES):
        params = {"actor": actor, "filter": which, "limit": max(limit, 30), "cursor": cursor}
        page = session.agent.bluesky.query("app.bsky.feed.getAuthorFeed", **params)
        posts += [post_view(item["post"]) for item in page["feed"] if "reason" not in item]
        if len(posts) >= limit or not (cursor := page.get("cursor")):
            break
    return as_text(posts[:limit])


@tool("curiosity", "boredom", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_publish_post(session: Session, text: Text, lang: str = "en-US") -> str:
    """Publish a post or a thread. Returns its URL, or says that it is held or deferred."""
    return session.submit(Draft(type="post", text=_text(text), lang=lang))


@tool(
    "curiosity",
    "boredom",
    "stale",
    needs="bluesky",
    max_calls=1,
    ends_turn=True,
    ignores=("parent_cid", "root_uri", "root_cid"),
)
def bsky_publish_reply(session: Session, text: Text, parent_uri: str, lang: str = "en-US") -> str:
    """Reply to a post that addressed you, or to your own. Returns the URL, or says that it is waiting."""
    return session.submit(Draft(type="reply", text=_text(text), target_uri=parent_uri, lang=lang))


@tool("curiosity", needs="bluesky", max_calls=1, ends_turn=True, ignores=("cid",))
def bsky_like(session: Session, uri: str) -> str:
    """Like a post."""
    return session.submit(Draft(type="like", target_uri=uri))


@tool("curiosity", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_follow(session: Session, did: Person) -> str:
    """Follow someone."""
    return session.submit(Draft(type="follow", target_uri=clean_actor(did)))


@tool("curiosity", "uncanny", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_mute(session: Session, did: Person) -> str:
    """Stop seeing someone's posts and notifications. They are not told."""
    return session.submit(Draft(type="mute", target_uri=clean_actor(did)))


@tool("uncanny", needs="bluesky", max_calls=1, ends_turn=True)
def bsky_block(session: Session, did: Person) -> str:
    """Block someone. A block is public."""
    return session.submit(Draft(type="block", target_uri=clean_actor(did)))


@tool("curiosity", "boredom", "stale", max_calls=2, private=True)
def preflight_check(
    session: Session,
    text: str,
    action_type: DraftType = "reply",
    confidence: Fraction | None = None,
    risk_flags: list[str] | None = None,
) -> str:
    """Try a text against the checks on confidence, the length of each post, and risk. Sends nothing."""
    draft = Draft(type=action_type, text=text, confidence=confidence, risk_flags=risk_flags or [])
    problems = text_problems(draft, session.agent.config.preflight.max_graphemes)
    view = session.agent.outbox.preflight.check_content(draft, problems).view()
    return as_text(
        {"pass": view["passed"]}
        | {name: view[name] for name in ("reasons", "suggested_edits", "require_human")}
    )


def _text(text: str | list[str]) -> str:
    return text if isinstance(text, str) else thread_text(text)
