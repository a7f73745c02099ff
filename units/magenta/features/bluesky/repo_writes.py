"""Writing records to the account's repository, exactly once: the key is ours, so the server can be asked."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from units.magenta.features.bluesky.account import Account
from units.magenta.features.bluesky.names import new_key
from units.magenta.outbox.draft import Draft, Part
from units.magenta.outbox.handler import Receipt

POST = "app.bsky.feed.post"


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
        account: Account,
        build: Callable[[Account, Draft], list[Part]],
        check: Callable[[Account, Draft], list[str]],
    ) -> None:
        self._account = account
        self._build = build
        self._check = check

    def problems(self, draft: Draft) -> list[str]:
        return self._check(self._account, draft)

    def prepare(self, draft: Draft) -> list[Part]:
        return self._build(self._account, draft)

    def send(self, draft: Draft, part: Part) -> Receipt:
        bluesky, record = self._account.bluesky, _chained(draft, part)
        method = "putRecord" if part.payload["upsert"] else "createRecord"
        body = {"repo": bluesky.did, "collection": record["$type"], "rkey": part.key, "record": record}
        return self._receipt(part, bluesky.procedure(f"com.atproto.repo.{method}", body))

    def find(self, draft: Draft, part: Part) -> Receipt | None:
        bluesky, record = self._account.bluesky, part.payload["record"]
        found = bluesky.record(f"at://{bluesky.did}/{record['$type']}/{part.key}")
        # An upsert's key may still hold the older record.
        if not found or (part.payload["upsert"] and found["value"] != record):
            return None
        return self._receipt(part, found)

    def _receipt(self, part: Part, answer: dict[str, Any]) -> Receipt:
        url = part.payload["url"] and part.payload["url"].format(
            handle=self._account.bluesky.handle, key=part.key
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
