"""Posts, replies, quotes and likes: what makes each valid, and the records that it becomes."""

import re
from typing import Any

import regex

from units.magenta.errors import Rejected, Withdrawn
from units.magenta.features.bluesky.account import Account
from units.magenta.features.bluesky.names import SESSION_KEY, split_post
from units.magenta.features.bluesky.repo_writes import POST, record_part, timestamp
from units.magenta.outbox.draft import OPERATOR, Draft, Part

MAX_BYTES = 3000
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[A-Za-z0-9]{1,8})*")
_MENTION = re.compile(r"(?<!\w)@([a-z0-9-]+(?:\.[a-z0-9-]+)+)", re.IGNORECASE)


def text_problems(draft: Draft, max_graphemes: int) -> list[str]:
    problems = ["text_too_long"] if any(_too_long(post, max_graphemes) for post in draft.posts) else []
    if any(re.search("[\0\ud800-\udfff]", post) for post in draft.posts):
        problems.append("invalid_text")
    return problems


def check_post(account: Account, draft: Draft) -> list[str]:
    problems = [] if draft.type == "post" else check_target(account, draft)
    problems += text_problems(draft, account.config.preflight.max_graphemes)
    if not _LANGUAGE.fullmatch(_language(draft)):
        problems.append("invalid_lang")
    if not problems and draft.origin != OPERATOR and _starts_on_a_stranger(account, draft):
        problems.append("unsolicited")
    return problems


def check_target(_: Account, draft: Draft) -> list[str]:
    try:
        split_post(_target(draft))
    except Rejected:
        return ["invalid_target" if _target(draft) else "missing_target"]
    return []


def build_post(account: Account, draft: Draft) -> list[Part]:
    now, parts = account.clock(), []
    for index, text in enumerate(draft.posts):
        # A millisecond apart, so that feeds keep the thread in order.
        at = now + index / 1000
        fields: dict[str, Any] = {"text": text, "langs": [_language(draft)], "createdAt": timestamp(at)}
        if facets := account.bluesky.facets(text):
            fields["facets"] = facets
        if index == 0 and draft.type != "post":
            fields |= _attachment(account, draft)
        parts.append(record_part(POST, fields, at, url="https://bsky.app/profile/{handle}/post/{key}"))
    return parts


def build_like(account: Account, draft: Draft) -> list[Part]:
    subject = _reference(_fetch_target(account, draft))
    now = account.clock()
    part = record_part("app.bsky.feed.like", {"subject": subject, "createdAt": timestamp(now)}, now)
    # The server would keep a second like beside the first.
    for post in account.bluesky.query("app.bsky.feed.getPosts", uris=[subject["uri"]])["posts"]:
        part.uri = post.get("viewer", {}).get("like")
    return [part]


def _attachment(account: Account, draft: Draft) -> dict[str, Any]:
    """The target is read from the server, so a wrong CID or root from a model can't misplace a reply."""
    target = _fetch_target(account, draft)
    if draft.type == "quote":
        draft.metadata["quote_uri"] = target["uri"]
        return {"embed": {"$type": "app.bsky.embed.record", "record": _reference(target)}}
    root = _reference(target["value"].get("reply", {}).get("root") or target)
    draft.metadata |= {"reply_to": target["uri"], "root_uri": root["uri"]}
    return {"reply": {"root": root, "parent": _reference(target)}}


def _fetch_target(account: Account, draft: Draft) -> dict[str, Any]:
    draft.target_uri = account.bluesky.post_uri(_target(draft))
    target = account.bluesky.record(draft.target_uri)
    if not target:
        raise Withdrawn(f"the post {draft.target_uri} has been deleted, or never existed")
    draft.metadata["cid"] = target["cid"]
    return target


def _starts_on_a_stranger(account: Account, draft: Draft) -> bool:
    own = {account.store.get(SESSION_KEY, {}).get("did"), (account.config.bluesky.username or "").lower()}
    if draft.type != "post" and split_post(_target(draft))[0] not in own:
        notification = account.inbox.get(_target(draft))
        if not (notification and notification.addressed):
            return True
    named = {handle.lower() for post in draft.posts for handle in _MENTION.findall(post)}
    return not all(account.inbox.addressed_by(handle) for handle in named - own)


def _too_long(text: str, graphemes: int) -> bool:
    return len(text.encode(errors="replace")) > MAX_BYTES or len(regex.findall(r"\X", text)) > graphemes


def _target(draft: Draft) -> str:
    return str(
        draft.target_uri or draft.metadata.get("quote_uri" if draft.type == "quote" else "reply_to") or ""
    )


def _language(draft: Draft) -> str:
    return str(draft.metadata.get("lang") or "en-US")


def _reference(record: dict[str, Any]) -> dict[str, str]:
    return {"uri": record["uri"], "cid": record["cid"]}
