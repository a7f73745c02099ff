"""Listing the records in anyone's repository, from the server that holds it."""

import json
from collections.abc import Callable
from functools import partial
from urllib.parse import quote, unquote, urlencode

from units.magenta.core.config.schema import BlueskySettings
from units.magenta.errors import MagentaError
from units.magenta.features.bluesky.views import Json
from units.magenta.turns.view import Xrpc
from units.magenta.web.api import Api
from units.magenta.web.fetch import fetch

_LIST = "com.atproto.repo.listRecords"


class Repository:
    def __init__(self, bluesky: Xrpc, settings: BlueskySettings, did: str) -> None:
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
        advice = "Check bluesky.plc_uri."
        with Api("the PLC directory", settings.plc_uri, timeout=settings.timeout, advice=advice) as directory:
            document = directory.get(f"/{quote(did, safe=':')}")
    for service in _objects(document.get("service")):
        if str(service.get("id")).endswith("#atproto_pds"):
            return str(service.get("serviceEndpoint")).rstrip("/")
    raise MagentaError(f"{did} names no server for its records")


def _public_json(url: str) -> Json:
    try:
        return dict(json.loads(fetch(url).body))
    except (ValueError, TypeError, RecursionError):
        raise MagentaError(f"{url} gave an answer that is too large, or is not JSON") from None


def _objects(items: object) -> list[Json]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
