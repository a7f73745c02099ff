"""Trying again, and waiting for something to come about."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def retry(
    call: Callable[[], T],
    on: type[Exception] | tuple[type[Exception], ...],
    seconds: float,
    *,
    pause: float = 0.05,
    longest_pause: float = 0,
    notice: Callable[[Exception], object] = lambda error: None,
    sleep: Callable[[float], object] = time.sleep,
) -> T:
    """What `call` returns, once it stops raising `on`. After `seconds`, its last error is raised.

    The pause doubles up to `longest_pause`, and is never less than the error's own `retry_after`.
    `notice` is told of each error that will be tried again, and may raise to give up.
    """
    deadline = time.monotonic() + seconds
    while True:
        try:
            return call()
        except on as error:
            if time.monotonic() >= deadline:
                raise
            notice(error)
            sleep(max(pause, getattr(error, "retry_after", None) or 0))
            pause = max(pause, min(2 * pause, longest_pause))


def wait_until(condition: Callable[[], object], seconds: float, *, pause: float = 0.02) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
    return True
