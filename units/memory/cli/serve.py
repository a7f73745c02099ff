"""`memory-record serve`."""

import os
import signal
import socket
import sys

import click

from units.memory.errors import BadInput, RecordError
from units.memory.store import keys
from units.memory.store.database import opened, record_path


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True, help="On 127.0.0.1.")
@click.option(
    "--stdio", is_flag=True, help="Serve one client on standard input, as MEMORY_RECORD_KEY's owner."
)
def serve(port: int, stdio: bool) -> None:
    """Serve the eighteen tools over MCP at /mcp, and take new lines at /ingest.

    \b
    Examples:
      memory-record serve --port 8000
      MEMORY_RECORD_KEY=... memory-record serve --stdio
    """
    if stdio:
        _serve_stdio()
    else:
        _serve_http(port)


def _serve_stdio() -> None:
    key = os.environ.get("MEMORY_RECORD_KEY", "").strip()
    if not key:
        raise BadInput("set MEMORY_RECORD_KEY to a key from `memory-record key add NAME`")
    with opened(record_path(), "read") as db:
        if not keys.owner_of(db, key, "mcp"):
            raise RecordError(
                "MEMORY_RECORD_KEY is unknown or was revoked; `memory-record key add NAME` issues one"
            )
    import anyio

    from units.memory.server.background import indexing
    from units.memory.server.protocol import serve_stdio

    with indexing(record_path()) as meaning:
        anyio.run(serve_stdio, record_path(), key, meaning)


def _serve_http(port: int) -> None:
    from units.memory.server.background import indexing
    from units.memory.server.http import serve_http

    # uvicorn passes a stop signal on once it has finished. Leaving by `exit` closes the record, which folds
    # the write-ahead log into it, so that the one file is a whole copy.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    # Held open so that the write-ahead log isn't rebuilt for each request.
    with opened(record_path(), "create"):
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise RecordError(
                f"cannot listen on port {port} ({os.strerror(error.errno or 0)}); try another --port"
            ) from None
        # Inherited by each connection. Without it, every answer waits 40 ms between its head and its body.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        click.echo(f"Serving {record_path()} at http://127.0.0.1:{port}/mcp", err=True)
        with indexing(record_path()) as meaning:
            serve_http(record_path(), listener, meaning)
