"""Asking work to stop. Whoever owns the process's signals trips the token; the work only looks at it."""

import os
import select
import signal
from contextlib import suppress


class Cancel:
    """Safe to trip from a signal handler or any thread. Readable, for `select`, from then on."""

    def __init__(self) -> None:
        # The first asks blocks to stop, and a second kills them.
        self.signals: list[signal.Signals] = []
        self._read, self._write = os.pipe()
        os.set_blocking(self._write, False)

    def close(self) -> None:
        os.close(self._read)
        os.close(self._write)

    def trip(self, number: int = signal.SIGINT) -> None:
        self.signals.append(signal.Signals(number))
        with suppress(BlockingIOError):
            os.write(self._write, b"!")

    def fileno(self) -> int:
        return self._read

    def check(self) -> None:
        if self.signals:
            raise KeyboardInterrupt

    def sleep(self, seconds: float) -> None:
        select.select([self], [], [], seconds)
        self.check()
