"""The HTTP server: `/mcp` and `/ingest`, behind one check of Host, Origin and key."""

import os
import socket
from pathlib import Path

import uvicorn
from anyio import to_thread
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from units.memory.errors import RecordError
from units.memory.meaning.search import Meaning
from units.memory.server.ingest import ingest_endpoint, may_ingest
from units.memory.server.protocol import REFUSED, Context, build_server
from units.memory.store import keys
from units.memory.store.database import opened

LOOPBACK = [name + port for name in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]
SECURITY = TransportSecuritySettings(
    allowed_hosts=LOOPBACK, allowed_origins=[f"http://{host}" for host in LOOPBACK]
)


class Gate:
    """Nothing of a request's body is read until it has passed."""

    def __init__(self, app: ASGIApp, path: Path) -> None:
        self._app, self._path = app, path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            request = Request(scope)
            refusal = await TransportSecurityMiddleware(SECURITY).validate_request(request)
            refusal = refusal or await to_thread.run_sync(self._check_key, request)
        await (refusal or self._app)(scope, receive, send)

    def _check_key(self, request: Request) -> Response | None:
        key = bearer(request.headers)
        try:
            with opened(self._path, "read") as db:
                if request.scope["path"] != "/ingest":
                    missing = "send a key as `Authorization: Bearer KEY`"
                    return (
                        None if keys.owner_of(db, key, "mcp") else _refusal(401, REFUSED if key else missing)
                    )
                if may_ingest(db, key):
                    return None
                shared = os.environ.get("MEMORY_RECORD_INGEST_KEY")
                if shared or any(each.purpose == "ingest" for each in keys.all_keys(db)):
                    return _refusal(401, "this is not an ingest key")
                return _refusal(503, "no ingest key is set; run `memory-record key add NAME --ingest`")
        except RecordError as error:
            return _refusal(503, str(error))


def serve_http(path: Path, listener: socket.socket, meaning: Meaning) -> None:
    ingest = ingest_endpoint(path, lambda request: bearer(request.headers))
    # With no sessions there is nothing for a request to inherit: each is whoever its own key says.
    app = build_server(path, _key_of_request, meaning).streamable_http_app(
        stateless_http=True,
        json_response=True,
        transport_security=SECURITY,
        custom_starlette_routes=[Route("/ingest", ingest, methods=["POST"])],
    )
    config = uvicorn.Config(Gate(app, path), log_level="warning", ws="none", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([listener])


def bearer(headers: Headers) -> str:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def _key_of_request(context: Context) -> str:
    return bearer(context.request.headers) if context.request else ""


def _refusal(status: int, cause: str) -> Response:
    return JSONResponse({"error": cause}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
