"""Serving a folder to this machine alone."""

import os
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer

from director.host.errors import HostError


class _Server(ThreadingHTTPServer):
    def server_bind(self) -> None:
        # HTTPServer's own looks up this machine's name before it listens, which takes up to 35 s on a Mac.
        TCPServer.server_bind(self)


class _Handler(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        # Lets a check tell this server from any other that has the port.
        self.send_header("Served-By", f"pid {os.getpid()}")
        super().end_headers()


def serve(folder: Path, port: int) -> None:
    try:
        server = _Server(("127.0.0.1", port), partial(_Handler, directory=folder))
    except OSError as error:
        raise HostError(f"cannot listen on port {port}: {error.strerror}; choose another") from None
    with server:
        print(f"Serving {folder} at http://127.0.0.1:{port}/", flush=True)
        server.serve_forever()
