"""`POST /ingest`. An answer of 200 means that every line not named in `errors` is on disk."""

import hmac
import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from sqlite3 import Connection

from anyio import to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from units.memory.errors import BadInput, RecordError
from units.memory.ingest import fields
from units.memory.ingest.importer import Importer
from units.memory.ingest.lines import Origin
from units.memory.store import keys
from units.memory.store.database import opened

MAX_BODY = 32_000_000
SHAPE = 'send a JSON object like {"lines": [...], "username": "ada", "era_name": "Era 1", "source": "laptop"}'


def ingest_endpoint(path: Path, key_of: Callable[[Request], str]) -> Callable[[Request], Awaitable[Response]]:
    async def ingest(request: Request) -> Response:
        too_large = JSONResponse({"error": f"the body is over {MAX_BODY:,} bytes; send fewer lines"}, 413)
        if int(request.headers.get("content-length", 0)) > MAX_BODY:
            return too_large
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY:
                    return too_large
            return await to_thread.run_sync(_store, path, key_of(request), body)
        except ClientDisconnect:
            return Response(status_code=400)
        except RecordError as error:
            return JSONResponse({"error": str(error)}, 400 if isinstance(error, BadInput) else 503)

    return ingest


def _store(path: Path, key: str, body: bytearray) -> Response:
    try:
        document = json.loads(body)
        lines = document["lines"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise BadInput(SHAPE) from None
    if not isinstance(lines, list | str):
        raise BadInput(SHAPE)
    origin = Origin(
        fields.optional_name(document.get("source"), "source") or "lines",
        agent=fields.speaker(document.get("agent") or None, "agent"),
        user=fields.speaker(document.get("username") or None, "username"),
        era=fields.optional_name(document.get("era_name"), "era_name"),
        keep_tool_output=fields.flag(document.get("keep_tool_output"), "keep_tool_output"),
    )
    with opened(path, "write") as db:
        # Asked again, since one that was revoked while its body came in would pass for having no limit.
        if not may_ingest(db, key):
            return JSONResponse({"error": "this is not an ingest key"}, 401)
        importer = Importer(db, keys.senders_of(db, key))
        for number, line in enumerate(lines.split("\n") if isinstance(lines, str) else lines, 1):
            importer.add(line, origin, number)
        importer.flush()
    report = importer.report
    if report.not_permitted and not (report.imported or report.skipped):
        # More likely the wrong key than bad lines, so the writer should keep them.
        return JSONResponse({"error": report.errors[-1]}, 403)
    return JSONResponse(report.as_json())


def may_ingest(db: Connection, key: str) -> bool:
    shared = os.environ.get("MEMORY_RECORD_INGEST_KEY")
    if shared and hmac.compare_digest(key.encode(), shared.encode()):
        return True
    return bool(keys.owner_of(db, key, "ingest"))
