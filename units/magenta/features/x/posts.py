"""A post on X, read from the API's answers, and the link that names it in the store. No network."""

import html
import re
from dataclasses import dataclass
from typing import Any

from units.magenta.core.clock import from_iso
from units.magenta.errors import Unavailable

FIELDS = {
    "tweet.fields": "attachments,author_id,conversation_id,created_at,entities,note_tweet,referenced_tweets",
    "expansions": "author_id,attachments.media_keys",
    "media.fields": "alt_text,type",
    "user.fields": "name,username",
}
NEWER_FIELDS = {
    "post.fields": "attachments,conversation_id,created_at,entities,note_post",
    "expansions": "author_id,attachments.media_keys,edit_history_post_ids,referenced_posts",
    "media.fields": FIELDS["media.fields"],
    "user.fields": FIELDS["user.fields"],
}
_LINK = re.compile(r"(?:https://(?:www\.|mobile\.)?(?:x|twitter)\.com/\w+/status/)?([0-9]{1,19})/?(?:\?.*)?")


@dataclass(frozen=True)
class Post:
    """An edit gets a new `id`; `first_id` is the same for every version."""

    id: str
    first_id: str
    text: str
    author_id: str
    username: str
    name: str
    at: float
    conversation_id: str
    parent_id: str | None
    quoted_id: str | None = None
    media: tuple[dict[str, str], ...] = ()


def link_to(post_id: str) -> str:
    return f"https://x.com/i/status/{post_id}"


def id_in(link: str | None) -> str | None:
    """Of a post's link as people paste it, or of a bare id."""
    match = _LINK.fullmatch((link or "").strip())
    return match[1] if match else None


def read_posts(answer: dict[str, Any]) -> list[Post]:
    """With nothing to list, and for a deleted or protected post, X answers 200 with no `data`."""
    data = answer.get("data") or []
    try:
        users = {user["id"]: user for user in answer.get("includes", {}).get("users", [])}
        media = {item["media_key"]: item for item in answer.get("includes", {}).get("media", [])}
        return [_post(item, users, media) for item in (data if isinstance(data, list) else [data])]
    except (KeyError, TypeError, ValueError) as error:
        raise Unavailable(f"X sent a post that can't be read ({error!r}); its API may have changed") from None


def _post(item: dict[str, Any], users: dict[str, dict[str, str]], media: dict[str, dict[str, str]]) -> Post:
    # X is renaming its fields, as in `note_tweet` to `note_post`, and an answer may use either name.
    item = {name.replace("_post", "_tweet"): value for name, value in item.items()}
    author = users.get(item["author_id"], {})
    # `text` holds only the start of a long post.
    whole = item.get("note_tweet") or item
    text = html.unescape(whole["text"])
    for link in whole.get("entities", {}).get("urls", []):
        text = text.replace(link["url"], link.get("expanded_url") or link["url"])
    referenced = {other["type"]: other["id"] for other in item.get("referenced_tweets", [])}
    attached = [media.get(key, {}) for key in item.get("attachments", {}).get("media_keys", [])]
    return Post(
        id=item["id"],
        first_id=(item.get("edit_history_tweet_ids") or [item["id"]])[0],
        text=text,
        author_id=item["author_id"],
        username=author.get("username", item["author_id"]),
        name=author.get("name", ""),
        at=from_iso(item["created_at"]),
        conversation_id=item.get("conversation_id", item["id"]),
        parent_id=referenced.get("replied_to"),
        quoted_id=referenced.get("quoted"),
        media=tuple(
            {"type": each.get("type", "photo"), "alt": each.get("alt_text") or "none given"}
            for each in attached
        ),
    )
