"""`POST /ingest`. An answer of 200 means that every line not named in `errors` is on disk."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from anyio import to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from units.memory.errors import BadInput, RecordError
from units.memory.ingest import fields
from units.memory.ingest.importer import Importer
from units.memory.ingest.lines import Origin
from units.memory.store.database import opened

MAX_BODY = 32_000_000
SHAPE = 'send a JSON object like {"lines": [...], "username": "ada", "era_name": "Era 1", "source": "laptop"}'


def ingest_endpoint(path: Path) -> Callable[[Request], Awaitable[Response]]:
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
            return JSONResponse(await to_thread.run_sync(_store, path, body))
        except ClientDisconnect:
            return Response(status_code=400)
        except RecordError as error:
            return JSONResponse({"error": str(error)}, 400 if isinstance(error, BadInput) else 503)

    return ingest


def _store(path: Path, body: bytearray) -> dict[str, Any]:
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
        importer = Importer(db)
        for number, line in enumerate(lines.split("\n") if isinstance(lines, str) else lines, 1):
            importer.add(line, origin, number)
        importer.flush()
    return importer.report.as_json()
