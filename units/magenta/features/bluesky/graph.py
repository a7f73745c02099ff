"""Following, blocking and muting."""

import re
from typing import Any

from units.magenta.errors import Withdrawn
from units.magenta.features.bluesky.account import Account
from units.magenta.features.bluesky.names import clean_actor
from units.magenta.features.bluesky.repo_writes import record_part, timestamp
from units.magenta.features.bluesky.views import dig, is_blocked
from units.magenta.outbox.draft import SHIELD_TYPES, Draft, Part
from units.magenta.outbox.handler import Receipt


def check_actor(_: Account, draft: Draft) -> list[str]:
    return [] if clean_actor(draft.target_uri or "") else ["missing_target"]


def build_relation(account: Account, draft: Draft) -> list[Part]:
    viewer = _look_up(account, draft).get("viewer", {})
    now = account.clock()
    fields = {"subject": draft.target_uri, "createdAt": timestamp(now)}
    part = record_part(f"app.bsky.graph.{draft.type}", fields, now)
    part.uri = viewer.get("following" if draft.type == "follow" else "blocking")
    return [part]


class Mutes:
    """A mute is a private setting and not a record, so sending it twice is harmless."""

    def __init__(self, account: Account) -> None:
        self._account = account

    def problems(self, draft: Draft) -> list[str]:
        return check_actor(self._account, draft)

    def prepare(self, draft: Draft) -> list[Part]:
        return [Part(key=_look_up(self._account, draft)["did"])]

    def send(self, draft: Draft, part: Part) -> Receipt:
        self._account.bluesky.procedure("app.bsky.graph.muteActor", {"actor": part.key})
        return Receipt(part.key)

    def find(self, draft: Draft, part: Part) -> None:
        return None


def look_again(account: Account, draft: Draft) -> None:
    """Raises Withdrawn if the post that it is about has gone, or if it would cross a block."""
    if draft.type in SHIELD_TYPES:
        return
    bluesky, subject = account.bluesky, draft.subject or ""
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


def _look_up(account: Account, draft: Draft) -> dict[str, Any]:
    profile = account.bluesky.query("app.bsky.actor.getProfile", actor=clean_actor(draft.target_uri or ""))
    draft.target_uri = profile["did"]
    draft.metadata.setdefault("actor", profile["handle"])
    return profile
