"""Bluesky's answers, cut down to what a model needs."""

from collections import deque
from typing import Any

from units.magenta.core.text import clipped

Json = dict[str, Any]

MAX_THREAD_POSTS = 100
_MAX_ALT = 2000


def dig(value: Any, *path: str) -> str | None:
    """The string at a path in a record, which its author may have filled with anything."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def profile_view(profile: Json) -> Json:
    names = ("handle", "did", "displayName", "description", "followersCount", "followsCount", "postsCount")
    viewer = profile.get("viewer", {})
    relations = {name: True for name in ("following", "followedBy", "muted", "blocking") if viewer.get(name)}
    return {name: profile[name] for name in names if profile.get(name) is not None} | relations


def is_blocked(profile: Json) -> bool:
    """In either direction, and by a list too."""
    return any(profile.get("viewer", {}).get(name) for name in ("blocking", "blockedBy", "blockingByList"))


def post_view(post: Json) -> Json:
    view = {
        "uri": post["uri"],
        "cid": post["cid"],
        "author": post["author"]["handle"],
        "at": post.get("indexedAt"),
        **content_view(post),
        "reply_to": dig(post, "record", "reply", "parent", "uri"),
        "quotes": dig(post, "record", "embed", "record", "uri")
        or dig(post, "record", "embed", "record", "record", "uri"),
        "likes": post.get("likeCount"),
        "replies": post.get("replyCount"),
    }
    return {name: value for name, value in view.items() if value}


def content_view(post: Json) -> Json:
    """All that a reader sees of a post: its words, its pictures, its link and the post that it quotes."""
    view = _record_view(post.get("record"))
    quoted = _part(post, "embed", "record")
    # Beside a picture, it is one level further down.
    quoted = _part(quoted, "record") or quoted
    if author := dig(quoted, "author", "handle"):
        view["quoted_post"] = {"author": author} | _record_view(quoted.get("value"))
    elif "/app.bsky.feed.post/" in (dig(quoted, "uri") or ""):
        view["quoted_post"] = "deleted or hidden"
    return view


def whole_text(record: Any) -> str:
    """The app shortens a link in the text, and keeps its address in a facet."""
    text = (dig(record, "text") or "").encode(errors="replace")
    links = []
    for facet in _parts(record, "facets"):
        match facet.get("index"):
            case {"byteStart": int(start), "byteEnd": int(end)} if 0 <= start < end <= len(text):
                links += [
                    (start, end, uri) for each in _parts(facet, "features")[:1] if (uri := dig(each, "uri"))
                ]
    for start, end, uri in sorted(links, reverse=True):
        shown = text[start:end].decode(errors="replace")
        whole = uri if shown.rstrip(".…") in uri else f"{shown} ({uri})"
        text = text[:start] + whole.encode(errors="replace") + text[end:]
    return text.decode(errors="replace")


def _record_view(record: Any) -> Json:
    embed = _part(record, "embed")
    media = _part(embed, "media") or embed
    view = {
        "text": whole_text(record),
        "images": [_described(image) for image in _parts(media, "images") + _parts(media, "items")],
        "video": "video" in media and _described(media),
        "link": dig(media, "external", "uri"),
        "link_title": dig(media, "external", "title"),
    }
    return {name: value for name, value in view.items() if value}


def _described(media: Json) -> Json:
    return {"alt": clipped(dig(media, "alt") or "", _MAX_ALT) or "none given; you can't see it"}


def _part(value: Any, *path: str) -> Json:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def _parts(value: Any, name: str) -> list[Json]:
    items = _part(value).get(name)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def thread_posts(thread: Json) -> list[Json]:
    """The parents, the post, then its replies level by level. Deleted and blocked posts are left out."""
    posts: list[Json] = []
    node: Json | None = thread
    while node := node and node.get("parent"):
        if "post" in node:
            posts.insert(0, node["post"])
    waiting = deque([thread])
    while waiting:
        node = waiting.popleft()
        if "post" in node:
            posts.append(node["post"])
        waiting += node.get("replies") or []
    return posts


def thread_view(posts: list[Json], limit: int = MAX_THREAD_POSTS) -> Json:
    left_out = {"left_out": len(posts) - limit} if len(posts) > limit else {}
    return {"thread": [post_view(post) for post in posts[:limit]]} | left_out
