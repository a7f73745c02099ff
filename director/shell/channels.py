"""Where a block's output goes: a FIFO, or a pseudo-terminal.

Each has a `cat` standing by. When Director lets go, or is killed, `cat` takes over the reading, so a
process that is still printing is neither stopped by a full pipe nor killed by a closed one.
"""

import os
import select
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress

# How long after a block's end to listen to something that still holds its output, such as `tee`.
LINGER = 0.05

_CHUNK = 1 << 16
_STAND_BY = 'read -r _; [ -z "$1" ] || command -p rm -rf -- "$1"; exec cat <&2 >/dev/null 2>&1'


class Channel:
    def __init__(self, path: str, descriptor: int, standby_descriptor: int, folder: str = "") -> None:
        self.path, self.descriptor = path, descriptor
        # The stand-by gets its descriptor as standard error, since sh can name only the low numbers.
        self._standby = subprocess.Popen(
            ["/bin/sh", "-c", _STAND_BY, "director-output", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=standby_descriptor,
            cwd="/",
            env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
            start_new_session=True,
        )

    def read(self) -> bytes | None:
        """What has arrived: b"" when nobody can write any more, and None when somebody still might."""
        try:
            return os.read(self.descriptor, _CHUNK)
        except BlockingIOError:
            return None
        except OSError:
            return b""

    def close(self, *, in_use: bool) -> None:
        assert self._standby.stdin
        self._standby.stdin.close()
        os.close(self.descriptor)
        if not in_use:
            with suppress(subprocess.TimeoutExpired):
                self._standby.wait(0.2)
        # Left running on purpose, so Popen must not warn about it.
        self._standby.returncode = 0


def open_fifo() -> Channel:
    folder = tempfile.mkdtemp(prefix="director-")
    path = f"{folder}/output"
    os.mkfifo(path, 0o600)
    ours, standby = (os.open(path, os.O_RDONLY | os.O_NONBLOCK) for _ in range(2))
    os.set_blocking(standby, True)
    try:
        return Channel(path, ours, standby, folder)
    finally:
        os.close(standby)


def readable(descriptors: Iterable[int], seconds: float) -> list[int]:
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poll.poll(seconds * 1000)]
