"""Writing to the account, exactly once: a record's key is ours, so the server can be asked about it."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import regex

from units.magenta.errors import Rejected, Withdrawn
from units.magenta.features.bluesky.names import SESSION_KEY, clean_actor, new_key, split_post
from units.magenta.features.bluesky.views import dig, is_blocked
from units.magenta.outbox.draft import OPERATOR, SHIELD_TYPES, Draft, Part
from units.magenta.outbox.handler import Receipt

if TYPE_CHECKING:
    from units.magenta.agent import Agent

POST = "app.bsky.feed.post"

MAX_BYTES = 3000
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[A-Za-z0-9]{1,8})*")
_MENTION = re.compile(r"(?<!\w)@([a-z0-9-]+(?:\.[a-z0-9-]+)+)", re.IGNORECASE)


def timestamp(now: float) -> str:
    return datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def record_part(
    collection: str, fields: dict[str, Any], now: float, *, key: str | None = None, url: str | None = None
) -> Part:
    """With a `key` it replaces any record of that name. In `url`, {handle} and {key} are filled in."""
    payload = {"record": {"$type": collection, **fields}, "upsert": key is not None, "url": url}
    return Part(key=key or new_key(now), payload=payload)


class Records:
    """A handler for any type of draft that `build` can turn into `record_part`s."""

    def __init__(
        self,
        agent: "Agent",
        build: Callable[["Agent", Draft], list[Part]],
        check: Callable[["Agent", Draft], list[str]],
    ) -> None:
        self._agent = agent
        self._build = build
        self._check = check

    def problems(self, draft: Draft) -> list[str]:
        return self._check(self._agent, draft)

    def prepare(self, draft: Draft) -> list[Part]:
        return self._build(self._agent, draft)

    def send(self, draft: Draft, part: Part) -> Receipt:
        bluesky, record = self._agent.bluesky, _chained(draft, part)
        method = "putRecord" if part.payload["upsert"] else "createRecord"
        body = {"repo": bluesky.did, "collection": record["$type"], "rkey": part.key, "record": record}
        return self._receipt(part, bluesky.procedure(f"com.atproto.repo.{method}", body))

    def find(self, draft: Draft, part: Part) -> Receipt | None:
        bluesky, record = self._agent.bluesky, part.payload["record"]
        found = bluesky.record(f"at://{bluesky.did}/{record['$type']}/{part.key}")
        # An upsert's key may still hold the older record.
        if not found or (part.payload["upsert"] and found["value"] != record):
            return None
        return self._receipt(part, found)

    def _receipt(self, part: Part, answer: dict[str, Any]) -> Receipt:
        url = part.payload["url"] and part.payload["url"].format(
            handle=self._agent.bluesky.handle, key=part.key
        )
        return Receipt(answer["uri"], answer["cid"], url)


def _chained(draft: Draft, part: Part) -> dict[str, Any]:
    """A thread's later posts answer the one before, whose CID is known only once it is sent."""
    record: dict[str, Any] = part.payload["record"]
    first, index = draft.parts[0], draft.parts.index(part)
    if index == 0 or record["$type"] != POST:
        return record
    previous = draft.parts[index - 1]
    root = first.payload["record"].get("reply", {}).get("root") or {"uri": first.uri, "cid": first.cid}
    return record | {"reply": {"root": root, "parent": {"uri": previous.uri, "cid": previous.cid}}}


def text_problems(draft: Draft, max_graphemes: int) -> list[str]:
    problems = ["text_too_long"] if any(_too_long(post, max_graphemes) for post in draft.posts) else []
    if any(re.search("[\0\ud800-\udfff]", post) for post in draft.posts):
        problems.append("invalid_text")
    return problems


def check_post(agent: "Agent", draft: Draft) -> list[str]:
    problems = [] if draft.type == "post" else check_target(agent, draft)
    problems += text_problems(draft, agent.config.preflight.max_graphemes)
    if not _LANGUAGE.fullmatch(_language(draft)):
        problems.append("invalid_lang")
    if not problems and draft.origin != OPERATOR and _starts_on_a_stranger(agent, draft):
        problems.append("unsolicited")
    return problems


def check_target(_: "Agent", draft: Draft) -> list[str]:
    try:
        split_post(_target(draft))
    except Rejected:
        return ["invalid_target" if _target(draft) else "missing_target"]
    return []


def build_post(agent: "Agent", draft: Draft) -> list[Part]:
    now, parts = agent.clock(), []
    for index, text in enumerate(draft.posts):
        # A millisecond apart, so that feeds keep the thread in order.
        at = now + index / 1000
        fields: dict[str, Any] = {"text": text, "langs": [_language(draft)], "createdAt": timestamp(at)}
        if facets := agent.bluesky.facets(text):
            fields["facets"] = facets
        if index == 0 and draft.type != "post":
            fields |= _attachment(agent, draft)
        parts.append(record_part(POST, fields, at, url="https://bsky.app/profile/{handle}/post/{key}"))
    return parts


def build_like(agent: "Agent", draft: Draft) -> list[Part]:
    subject = _reference(_fetch_target(agent, draft))
    now = agent.clock()
    part = record_part("app.bsky.feed.like", {"subject": subject, "createdAt": timestamp(now)}, now)
    # The server would keep a second like beside the first.
    for post in agent.bluesky.query("app.bsky.feed.getPosts", uris=[subject["uri"]])["posts"]:
        part.uri = post.get("viewer", {}).get("like")
    return [part]


def _attachment(agent: "Agent", draft: Draft) -> dict[str, Any]:
    """The target is read from the server, so a wrong CID or root from a model can't misplace a reply."""
    target = _fetch_target(agent, draft)
    if draft.type == "quote":
        draft.quote_uri = target["uri"]
        return {"embed": {"$type": "app.bsky.embed.record", "record": _reference(target)}}
    root = _reference(target["value"].get("reply", {}).get("root") or target)
    draft.reply_to, draft.root_uri = target["uri"], root["uri"]
    return {"reply": {"root": root, "parent": _reference(target)}}


def _fetch_target(agent: "Agent", draft: Draft) -> dict[str, Any]:
    draft.target_uri = agent.bluesky.post_uri(_target(draft))
    target = agent.bluesky.record(draft.target_uri)
    if not target:
        raise Withdrawn(f"the post {draft.target_uri} has been deleted, or never existed")
    draft.cid = target["cid"]
    return target


def _starts_on_a_stranger(agent: "Agent", draft: Draft) -> bool:
    own = {agent.store.get(SESSION_KEY, {}).get("did"), (agent.config.bluesky.username or "").lower()}
    if draft.type != "post" and split_post(_target(draft))[0] not in own:
        notification = agent.inbox.get(_target(draft))
        if not (notification and notification.addressed):
            return True
    named = {handle.lower() for post in draft.posts for handle in _MENTION.findall(post)}
    return not all(agent.inbox.addressed_by(handle) for handle in named - own)


def _too_long(text: str, graphemes: int) -> bool:
    return len(text.encode(errors="replace")) > MAX_BYTES or len(regex.findall(r"\X", text)) > graphemes


def _target(draft: Draft) -> str:
    return draft.target_uri or (draft.quote_uri if draft.type == "quote" else draft.reply_to) or ""


def _language(draft: Draft) -> str:
    return draft.lang or "en-US"


def _reference(record: dict[str, Any]) -> dict[str, str]:
    return {"uri": record["uri"], "cid": record["cid"]}


def check_actor(_: "Agent", draft: Draft) -> list[str]:
    return [] if clean_actor(draft.target_uri or "") else ["missing_target"]


def build_relation(agent: "Agent", draft: Draft) -> list[Part]:
    viewer = _look_up(agent, draft).get("viewer", {})
    now = agent.clock()
    fields = {"subject": draft.target_uri, "createdAt": timestamp(now)}
    part = record_part(f"app.bsky.graph.{draft.type}", fields, now)
    part.uri = viewer.get("following" if draft.type == "follow" else "blocking")
    return [part]


class Mutes:
    """A mute is a private setting and not a record, so sending it twice is harmless."""

    def __init__(self, agent: "Agent") -> None:
        self._agent = agent

    def problems(self, draft: Draft) -> list[str]:
        return check_actor(self._agent, draft)

    def prepare(self, draft: Draft) -> list[Part]:
        return [Part(key=_look_up(self._agent, draft)["did"])]

    def send(self, draft: Draft, part: Part) -> Receipt:
        self._agent.bluesky.procedure("app.bsky.graph.muteActor", {"actor": part.key})
        return Receipt(part.key)

    def find(self, draft: Draft, part: Part) -> None:
        return None


def look_again(agent: "Agent", draft: Draft) -> None:
    """Raises Withdrawn if the post that it is about has gone, or if it would cross a block."""
    if draft.type in SHIELD_TYPES:
        return
    bluesky, subject = agent.bluesky, draft.subject or ""
    if subject.startswith("at://") and not bluesky.record(subject):
        raise Withdrawn(f"the post {subject} has been deleted")
    # Whoever it answers or follows, whoever began the thread, and whoever it mentions.
    records = [part.payload.get("record", {}) for part in draft.parts]
    links = [subject, *(dig(record, "reply", "root", "uri") or "" for record in records)]
    people = {found for link in links for found in re.findall(r"did:[^/]+", link)}
    people |= {
        feature["did"]
        for record in records
        for facet in record.get("facets", [])
        for feature in facet["features"]
        if "did" in feature
    }
    for did in sorted(people - {bluesky.did}):
        for profile in bluesky.query("app.bsky.actor.getProfiles", actors=[did])["profiles"]:
            if is_blocked(profile):
                raise Withdrawn(f"a block stands between the agent and @{profile['handle']}")


def _look_up(agent: "Agent", draft: Draft) -> dict[str, Any]:
    profile = agent.bluesky.query("app.bsky.actor.getProfile", actor=clean_actor(draft.target_uri or ""))
    draft.target_uri = profile["did"]
    draft.actor = draft.actor or profile["handle"]
    return profile
