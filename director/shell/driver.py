"""One bash process running driver.bash, and the wait for each block that is sent to it.

A request is ten digits of length, then that much ASCII for the next subshell to evaluate. The driver
answers `P<pid>` when it forks that subshell and `X<exit code>` when it has ended. A block's text goes
through the pipe, so it is in no process's arguments.
"""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from director.common.cancel import Cancel
from director.shell.channels import Channel

GRACE = 5.0

_SCRIPT = Path(__file__).with_name("driver.bash")
_START = '. "$@"; set --; eval "$__d_main"'
# The state comes a line at a time. A quick block's is left to gather in the pipe and is read in one go.
_QUICK = 0.01


class Ending(NamedTuple):
    exit_code: int
    dump: bytes
    timed_out: bool
    interrupted: bool


class Watch(NamedTuple):
    channel: Channel
    timeout: float | None
    on_output: Callable[[bytes], None]
    on_second: Callable[[], None]


class Driver:
    def __init__(self, bash: str, env: dict[str, str], locks: Sequence[int], terminal: str = "") -> None:
        self._terminal = terminal
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        self._state, state = os.pipe()
        held = os.dup(requests)
        theirs = (held, requests, replies, state)
        self._process = subprocess.Popen(
            ["bash", "-c", _START, "bash", str(_SCRIPT), *map(str, theirs), terminal, *map(str, locks)],
            executable=bash,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            cwd="/",
            pass_fds=(*theirs, *locks),
            start_new_session=True,
        )
        for descriptor in theirs:
            os.close(descriptor)
        os.set_blocking(self._state, False)
        self.pid = self._process.pid
        self.alive = True
        self._unread = b""
        self._group = 0

    def run(self, request: str, watch: Watch, cancel: Cancel) -> Ending:
        data = b"%010d%s" % (len(request), request.encode())
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._requests, data) :]
        dump = bytearray()
        sources = [self._replies, watch.channel.descriptor, cancel.fileno()]
        sources += [sys.stdin.fileno()] if self._terminal else []
        started = time.monotonic()
        next_second, kill_at, timed_out = started + 1, 0.0, False
        while (exit_code := self._exit_code()) is None:
            slow = self._state in sources
            for ready in select.select(sources, [], [], 0.1 if slow else _QUICK)[0]:
                self._take(ready, sources, dump, watch, cancel)
            now = time.monotonic()
            if not slow and now - started >= _QUICK:
                sources.append(self._state)
            if now >= next_second:
                next_second = now + 1
                watch.on_second()
            overdue = watch.timeout is not None and now - started > watch.timeout
            if self._group and not kill_at and (cancel.signals or overdue):
                kill_at, timed_out = now + GRACE, not cancel.signals
                self._signal(signal.SIGINT if cancel.signals == [signal.SIGINT] else signal.SIGTERM)
            elif kill_at and (now > kill_at or len(cancel.signals) > 1):
                self._signal(signal.SIGKILL)
        if kill_at or not self.alive:
            self._end_stragglers(kill_at or time.monotonic() + GRACE)
        self._group = 0
        with suppress(BlockingIOError):
            dump += os.read(self._state, 1 << 17)
        return Ending(exit_code, bytes(dump), timed_out, bool(kill_at) and not timed_out)

    def close(self) -> None:
        for descriptor in (self._replies, self._requests, self._state):
            os.close(descriptor)
        self._signal(signal.SIGKILL)
        self._process.wait()

    def _take(self, ready: int, sources: list[int], dump: bytearray, watch: Watch, cancel: Cancel) -> None:
        if ready == self._replies:
            data = os.read(ready, 4096)
            self._unread += data
            self.alive = bool(data)
        elif ready == watch.channel.descriptor:
            watch.on_output(watch.channel.read() or b"")
        elif ready == self._state:
            dump += os.read(ready, 1 << 17)
        elif ready == cancel.fileno():
            sources.remove(ready)
        else:
            with suppress(OSError):
                if keys := os.read(ready, 1024):
                    os.write(watch.channel.descriptor, keys)
                    return
            sources.remove(ready)

    def _exit_code(self) -> int | None:
        while b"\n" in self._unread:
            reply, _, self._unread = self._unread.partition(b"\n")
            if reply.startswith(b"X"):
                return int(reply[1:])
            self._group = int(reply[1:])
        # `$$` in a block is the driver, so `kill $$` ends up here.
        return None if self.alive else 128 + abs(self._process.wait())

    def _signal(self, number: int) -> bool:
        if self._group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._group, number)
                return True
        return False

    def _end_stragglers(self, kill_at: float) -> None:
        """What a block put in the background ignores SIGINT, and may have traps of its own to run."""
        self._signal(signal.SIGTERM)
        while time.monotonic() < kill_at and _has_members(self._group):
            time.sleep(0.05)
        self._signal(signal.SIGKILL)


def _has_members(group: int) -> bool:
    """Signal 0 won't do: it also finds the dead that nobody has waited for yet."""
    import psutil

    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if group and os.getpgid(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                return True
    return False
