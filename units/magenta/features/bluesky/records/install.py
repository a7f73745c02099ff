"""Sending public records through the committer, and acknowledging a post once it is answered."""

from functools import partial

from pydantic import ValidationError

from units.magenta.errors import describe
from units.magenta.features.bluesky.account import Account
from units.magenta.features.bluesky.records.lexicons import BY_DRAFT_TYPE, Concept, Record, same_name
from units.magenta.features.bluesky.repo_writes import Records, record_part, timestamp
from units.magenta.features.bluesky.views import Json, dig
from units.magenta.hooks import Host
from units.magenta.outbox.draft import Draft, Part
from units.magenta.outbox.outbox import Outbox


def install(agent: Host) -> None:
    handler = Records(Account.of(agent), _build, _check)
    agent.hooks.handlers |= {("bluesky", kind): handler for kind in BY_DRAFT_TYPE}
    agent.hooks.on_commit.append(partial(_acknowledge, agent.outbox))


def _record(draft: Draft) -> Record:
    return BY_DRAFT_TYPE[draft.type].model_validate(draft.metadata.get("record"))


def _check(_: Account, draft: Draft) -> list[str]:
    try:
        _record(draft)
    except ValidationError as error:
        return [f"invalid_record: {describe(error)}"]
    return []


def _build(account: Account, draft: Draft) -> list[Part]:
    record, now = _record(draft), account.clock()
    fields = record.fields() | {"createdAt": timestamp(now)}
    key = record.key
    if isinstance(record, Concept):
        # It replaces any record of that name, and is as old as that one.
        key, earlier = _place(account, record)
        created = dig(earlier, "value", "createdAt") or dig(earlier, "value", "updatedAt")
        fields |= {"createdAt": created or timestamp(now), "updatedAt": timestamp(now)}
    return [record_part(record.collection, fields, now, key=key, url=record.url)]


def _place(account: Account, concept: Concept) -> tuple[str, Json | None]:
    """The key of the record with this name, else a key that holds no other concept."""
    bluesky, name = account.bluesky, same_name(concept.concept)
    # `c` may already hold C++, and then C needs a key of its own.
    keys = dict.fromkeys([concept.key, concept.lossy_key, concept.distinct_key])
    found = {key: bluesky.record(f"at://{bluesky.did}/{concept.collection}/{key}") for key in keys}
    for key, record in found.items():
        if record and same_name(dig(record, "value", "concept") or key) == name:
            return key, record
    return (concept.distinct_key if found[concept.key] else concept.key), None


def _acknowledge(outbox: Outbox, reply: Draft) -> None:
    """A draft of its own, since whoever approved the reply has not seen the note."""
    if (reply.platform, reply.type) == ("bluesky", "reply") and "ack_note" in reply.metadata:
        subject = {"uri": reply.target_uri, "cid": reply.metadata.get("cid")}
        record = {"subject": subject, "note": reply.metadata["ack_note"] or None}
        outbox.add(
            Draft(
                type="ack",
                metadata={"record": record, "acknowledges": reply.target_uri},
                origin=reply.origin,
                holds=reply.holds,
                public=reply.public,
            ),
            "queued",
        )
