"""Listening on loopback until a signal comes, and then ending the runs as Ctrl-C would."""

import select
import socket
import threading
import time
from collections.abc import Callable

import uvicorn

from director.common.cancel import Cancel
from director.plan.diagnostics import Diagnostic, Refusal
from director.schedule.folder import Folder
from director.web.guard import Access, Guard
from director.web.jobs import Jobs
from director.web.routes import application


def serve(
    folder: Folder,
    port: int,
    cancel: Cancel,
    *,
    ready: Callable[[str], None],
    renewed: Callable[[str], None],
) -> int:
    """`ready` is given the first address, and `renewed` each later one. Returns the exit code."""
    with _listen(port) as listener:
        # Or each answer's body waits 40 ms behind its headers. Accepted sockets inherit it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        access, jobs = Access(listener.getsockname()[1], renewed), Jobs()
        config = uvicorn.Config(
            Guard(application(folder, jobs, access.root), access),
            lifespan="off",
            ws="none",
            log_level="error",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)
        # In the main thread uvicorn would take the signals for itself.
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            ready(access.address)
            select.select([cancel], [], [])
        finally:
            interrupted = jobs.close()
            while running := jobs.running():
                for job in running:
                    job.pass_on(cancel.signals)
                time.sleep(0.05)
            server.should_exit = True
            thread.join()
    return 130 if interrupted else 0


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        fix = "Choose another with --port, or leave that out to take a free one."
        raise Refusal(Diagnostic(f"port {port} can't be used: {reason}", fix), exit_code=1) from None
