"""Sending public records through the committer, and listing those in anyone's repository."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlencode

from pydantic import ValidationError

from units.magenta.core.config.schema import BlueskySettings
from units.magenta.errors import MagentaError, describe
from units.magenta.features.bluesky.records.lexicons import BY_DRAFT_TYPE, Concept, Record, same_name
from units.magenta.features.bluesky.views import Json, dig
from units.magenta.features.bluesky.writes import Records, record_part, timestamp
from units.magenta.outbox.draft import Draft, Part
from units.magenta.outbox.outbox import Outbox

if TYPE_CHECKING:
    from units.magenta.agent import Agent
    from units.magenta.features.bluesky.client import Bluesky

_LIST = "com.atproto.repo.listRecords"


def install(agent: "Agent") -> None:
    handler = Records(agent, _build, _check)
    agent.hooks.handlers |= {("bluesky", kind): handler for kind in BY_DRAFT_TYPE}
    agent.hooks.on_commit.append(partial(_acknowledge, agent.outbox))


def _record(draft: Draft) -> Record:
    return BY_DRAFT_TYPE[draft.type].model_validate(draft.record)


def _check(_: "Agent", draft: Draft) -> list[str]:
    try:
        _record(draft)
    except ValidationError as error:
        return [f"invalid_record: {describe(error)}"]
    return []


def _build(agent: "Agent", draft: Draft) -> list[Part]:
    record, now = _record(draft), agent.clock()
    fields = record.fields() | {"createdAt": timestamp(now)}
    key = record.key
    if isinstance(record, Concept):
        # It replaces any record of that name, and is as old as that one.
        key, earlier = _place(agent, record)
        created = dig(earlier, "value", "createdAt") or dig(earlier, "value", "updatedAt")
        fields |= {"createdAt": created or timestamp(now), "updatedAt": timestamp(now)}
    return [record_part(record.collection, fields, now, key=key, url=record.url)]


def _place(agent: "Agent", concept: Concept) -> tuple[str, Json | None]:
    """The key of the record with this name, else a key that holds no other concept."""
    bluesky, name = agent.bluesky, same_name(concept.concept)
    # `c` may already hold C++, and then C needs a key of its own.
    keys = dict.fromkeys([concept.key, concept.lossy_key, concept.distinct_key])
    found = {key: bluesky.record(f"at://{bluesky.did}/{concept.collection}/{key}") for key in keys}
    for key, record in found.items():
        if record and same_name(dig(record, "value", "concept") or key) == name:
            return key, record
    return (concept.distinct_key if found[concept.key] else concept.key), None


def _acknowledge(outbox: Outbox, reply: Draft) -> None:
    """A draft of its own, since whoever approved the reply has not seen the note."""
    if (reply.platform, reply.type) == ("bluesky", "reply") and reply.ack_note is not None:
        subject = {"uri": reply.target_uri, "cid": reply.cid}
        record = {"subject": subject, "note": reply.ack_note or None}
        outbox.add(
            Draft(
                type="ack",
                record=record,
                acknowledges=reply.target_uri,
                origin=reply.origin,
                holds=reply.holds,
                public=reply.public,
            ),
            "queued",
        )


class Repository:
    def __init__(self, bluesky: "Bluesky", settings: BlueskySettings, did: str) -> None:
        self._did = did
        self._ask: Callable[..., Json] = partial(bluesky.query, _LIST)
        own = bluesky.did
        if did != own and (server := _server_of(settings, did)) != _server_of(settings, own):
            # Its owner chose this address, so it gets no credential, and must be a public one.
            self._ask = lambda **params: _public_json(f"{server}/xrpc/{_LIST}?{urlencode(params)}")

    def records(self, collection: str, limit: int) -> list[Json]:
        """Newest first, except where a collection's keys are names."""
        listed = self._ask(repo=self._did, collection=collection, limit=limit).get("records")
        return [
            {"uri": item.get("uri")} | {key: value for key, value in item["value"].items() if key != "$type"}
            for item in _objects(listed)[:limit]
            if isinstance(item.get("value"), dict)
        ]


def _server_of(settings: BlueskySettings, did: str) -> str:
    if did.startswith("did:web:"):
        document = _public_json(f"https://{unquote(did.removeprefix('did:web:'))}/.well-known/did.json")
    else:
        from units.magenta.web.api import Api

        advice = "Check bluesky.plc_uri."
        with Api("the PLC directory", settings.plc_uri, timeout=settings.timeout, advice=advice) as directory:
            document = directory.get(f"/{quote(did, safe=':')}")
    for service in _objects(document.get("service")):
        if str(service.get("id")).endswith("#atproto_pds"):
            return str(service.get("serviceEndpoint")).rstrip("/")
    raise MagentaError(f"{did} names no server for its records")


def _public_json(url: str) -> Json:
    from units.magenta.web.fetch import fetch

    try:
        return dict(json.loads(fetch(url).body))
    except (ValueError, TypeError, RecursionError):
        raise MagentaError(f"{url} gave an answer that is too large, or is not JSON") from None


def _objects(items: object) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
