"""File locks. The operating system holds them, so a process that dies never leaves one stuck."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from director.common.errors import DirectorError
from director.common.retry import wait_until


class Locked(DirectorError):
    """Someone else holds the lock. `note` is whatever they wrote in its file."""

    def __init__(self, path: Path, note: str) -> None:
        super().__init__(f"{path} is locked by another process; wait for it to end", 4)
        self.note = note


@contextmanager
def locked(
    path: Path,
    *,
    seconds: float | None = None,
    shared: bool = False,
    busy: Callable[[str], Exception] | None = None,
    waiting: Callable[[str], object] = lambda note: None,
) -> Iterator[int]:
    """Hold the lock on a file, which is made if need be, or on a folder. Gives the descriptor.

    A child that inherits the descriptor keeps the lock. After `seconds` (None: never) this raises Locked, or
    the error that `busy` makes of the holder's note. `waiting` is given that note if there is any wait.
    """
    is_folder = path.is_dir()
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR | os.O_CREAT, 0o600)
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX

    def note() -> str:
        return "" if is_folder else os.pread(descriptor, 1000, 0).decode(errors="replace")

    try:
        if not _take(descriptor, mode):
            if seconds != 0:
                waiting(note())
            if seconds is None:
                fcntl.flock(descriptor, mode)
            elif not wait_until(lambda: _take(descriptor, mode), seconds, pause=0.01):
                raise busy(note()) if busy else Locked(path, note())
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path, *, shared: bool = False) -> bool:
    """Whether `locked` would have to wait. It makes no file, and holds the lock for an instant."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not _take(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    finally:
        os.close(descriptor)


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
