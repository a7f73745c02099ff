"""Asking work to stop. Whoever owns the process's signals trips the token; the work only looks at it."""

import os
import select
import signal
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress


class Cancel:
    """Safe to trip from a signal handler or any thread. Readable, for `select`, from then on."""

    def __init__(self) -> None:
        # The first asks blocks to stop, and a second kills them.
        self.signals: list[signal.Signals] = []
        self._read, self._write = os.pipe()
        os.set_blocking(self._write, False)
        self._followers: list[Cancel] = []
        # Re-entrant, since a signal handler may run in the thread that holds it.
        self._following = threading.RLock()

    def close(self) -> None:
        os.close(self._read)
        os.close(self._write)

    def trip(self, number: int = signal.SIGINT) -> None:
        self.signals.append(signal.Signals(number))
        with suppress(BlockingIOError):
            os.write(self._write, b"!")
        with self._following:
            for follower in self._followers:
                follower.trip(number)

    @contextmanager
    def anew(self) -> Iterator["Cancel"]:
        """A token that hears only of later trips, for work that goes on after a first Ctrl-C."""
        with closing(Cancel()) as follower:
            with self._following:
                self._followers.append(follower)
            try:
                yield follower
            finally:
                with self._following:
                    self._followers.remove(follower)

    def fileno(self) -> int:
        return self._read

    def check(self) -> None:
        if self.signals:
            raise KeyboardInterrupt

    def sleep(self, seconds: float) -> None:
        select.select([self], [], [], seconds)
        self.check()
