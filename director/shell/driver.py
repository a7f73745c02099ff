"""A bash that runs driver.bash, here or on a host: what the two transports have in common."""

import os
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from director.common.cancel import Cancel
from director.shell.job import Job
from director.shell.mirror import Mirror
from director.shell.request import Place
from director.shell.state import Kind, read_report
from director.shell.terminal import Terminal

_HELLO = (
    """__d_key= __d_limit= __d_keep= __d_code= __d_dump=$__d_everything """
    """__d_setup='builtin printf "\\0I%s %s\\0." "$__d_version" "$__d_boot" >&233'"""
)
# A signal is lost if it comes just as the driver begins to wait, so it is sent until the block ends.
_AGAIN = 0.2


class Ending(NamedTuple):
    exit_code: int
    report: bytes
    # The driver signalled it.
    stopped: bool


# A question that hung, as on a dead mount. Its driver is given up, and holds nothing that Director lacks.
ABANDONED = Ending(128 + signal.SIGTERM, b"", True)


class Watch:
    """The clock and the cancel token, while one block runs."""

    def __init__(self, job: Job, cancel: Cancel | None) -> None:
        self.job = job
        self.timed_out = False
        self._signals = cancel.signals if cancel else []
        self._started = time.monotonic()
        self._next_second, self._next_signal = self._started + 1, 0.0

    @property
    def insistent(self) -> bool:
        return len(self._signals) > 1

    def signal_due(self) -> signal.Signals | None:
        """Call this often. It gives the signal to send to the driver, which driver.bash explains."""
        now = time.monotonic()
        if now >= self._next_second:
            self._next_second = now + 1
            if not self.job.tty:
                self.job.on_second()
        if not self._signals and self.job.timeout is not None and now - self._started > self.job.timeout:
            self.timed_out = True
        if not (self._signals or self.timed_out) or now < self._next_signal:
            return None
        self._next_signal = now + _AGAIN
        if self.insistent:
            return signal.SIGVTALRM
        # A bash of the block's own is stopped by the end of a process that ignores SIGINT.
        gentle = self._signals == [signal.SIGINT] and not (self.job.sudo or self.job.tty)
        return signal.SIGUSR2 if gentle else signal.SIGTERM


class Driver(ABC):
    mirror: Mirror
    # The variables that it started with.
    environment: dict[str, str]
    boot: str
    # Set while a tty block runs.
    terminal: Terminal | None = None

    @abstractmethod
    def is_alive(self) -> bool: ...

    @abstractmethod
    def run(self, request: str, watch: Watch) -> Ending: ...

    @abstractmethod
    def answer(self, request: str, watch: Watch) -> Ending:
        """Like `run`, for a question that the driver answers itself. It has no output and no report."""

    @contextmanager
    def placing(self, job: Job, folder: str) -> Iterator[Place]:
        if not job.tty:
            yield Place(folder)
            return
        try:
            with Terminal(job) as self.terminal:
                yield Place(folder, self.terminal.path)
        finally:
            self.terminal = None

    def greet(self, skip: Iterable[str] = ()) -> bool:
        """Learn what the new bash is and holds. False if it makes no sense."""
        report = read_report(self.run(_HELLO, Watch(Job(""), None)).report)
        if not report.after or "I" not in report.notes:
            return False
        version, _, self.boot = os.fsdecode(report.notes["I"]).partition(" ")
        self.mirror = Mirror(int(version), skip)
        self.mirror.reset(report.after)
        variables = self.mirror.held[Kind.VARIABLE]
        self.environment = {name: entry.value for name, entry in variables.items() if entry.value is not None}
        return True


def read_exit(reply: bytes) -> tuple[int, bool]:
    return int(reply.rstrip(b"!")), reply.endswith(b"!")
