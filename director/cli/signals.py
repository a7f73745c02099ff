"""Ctrl-C, SIGTERM and a closed terminal. They trip a token, and each run stops where that is safe."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager

from director.common.cancel import Cancel


@contextmanager
def cancel_on_signals() -> Iterator[Cancel]:
    # Under nohup, a closed terminal is no reason to stop.
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    with closing(Cancel()) as cancel:
        numbers = (signal.SIGINT, signal.SIGTERM, *hangup)
        before = {number: signal.signal(number, lambda caught, _: cancel.trip(caught)) for number in numbers}
        try:
            yield cancel
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
