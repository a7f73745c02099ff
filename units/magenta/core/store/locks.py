"""Locks that all of an agent's processes share. The OS holds them, so a crash leaves none behind."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from director.common.locks import locked
from units.magenta.errors import MagentaError

log = logging.getLogger(__name__)


class Lock:
    """May be taken again by the code that holds it. The turn lock comes before the commit lock."""

    def __init__(self, path: Path, what: str) -> None:
        self._path = path
        self._what = what
        self._held = False

    @contextmanager
    def held(self, *, wait: bool = True) -> Iterator[None]:
        if self._held:
            yield
            return
        with locked(
            self._path,
            seconds=None if wait else 0,
            busy=lambda pid: MagentaError(self._busy(pid), exit_code=4),
            waiting=lambda pid: log.warning("%s; waiting for it", self._busy(pid)),
        ) as descriptor:
            os.ftruncate(descriptor, 0)
            os.pwrite(descriptor, str(os.getpid()).encode(), 0)
            self._held = True
            try:
                yield
            finally:
                self._held = False

    def _busy(self, pid: str) -> str:
        return f"{self._what} is already running (pid {pid or 'unknown'})"
