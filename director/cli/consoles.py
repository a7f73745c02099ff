"""The terminal as a run's console: events go to a renderer, and questions to the person, one at a time."""

import os
import select
import sys
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from director.cli.renderers import JsonRenderer, TextRenderer
from director.cli.screen import Screen, printable, wants_json
from director.common.cancel import Cancel
from director.state import events as ev


class Terminal:
    def __init__(self, cancel: Cancel, *, labelled: bool = False, quiet: bool = False) -> None:
        """`labelled` puts its plan's name before each line; `quiet` shows only what goes wrong."""
        self._cancel, self._labelled = cancel, labelled
        self._prompts = Screen(sys.stderr if sys.stderr.isatty() else sys.stdout)
        self.interactive = bool(sys.stdin) and sys.stdin.isatty() and self._prompts.is_terminal
        if wants_json():
            self.interactive = self.interactive and sys.stderr.isatty()
        renderer = (
            JsonRenderer(self.interactive) if wants_json() else TextRenderer(labelled=labelled, quiet=quiet)
        )
        # Called with each event, in order, and never by two threads at once.
        self.listeners: list[Callable[[ev.Event], None]] = [renderer.show]
        self._clear = renderer.clear_progress
        self._writing, self._floor = threading.Lock(), threading.RLock()
        self._speaker: int | None = None
        self._held: list[ev.Event] = []

    def emit(self, event: ev.Event) -> None:
        with self._writing:
            if self._speaker in (None, threading.get_ident()):
                self._show(event)
            elif not isinstance(event, ev.StillRunning):
                self._held.append(event)

    @contextmanager
    def floor(self) -> Iterator[None]:
        with self._floor:
            before, self._speaker = self._speaker, threading.get_ident()
            try:
                yield
            finally:
                with self._writing:
                    self._speaker = before
                    while before is None and self._held:
                        self._show(self._held.pop(0))

    def ask(self, prompt: str, *, lead: str = "", hidden: bool = False) -> str | None:
        prompts = self._prompts
        with self.floor():
            self._cancel.check()
            with self._writing:
                self._clear()
            try:
                with _no_echo() if hidden else nullcontext():
                    if lead:
                        prompts.line(prompts.wrap(lead))
                    prompts.write(prompts.style(printable(prompt), bold=True))
                    line = self._read_line()
            except KeyboardInterrupt:
                prompts.line()
                raise
            except (OSError, termios.error):
                return None
            if hidden or not line.endswith("\n"):
                prompts.line()
            return line.rstrip("\r\n") if line else None

    def forget_typing(self) -> None:
        if self.interactive:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def _show(self, event: ev.Event) -> None:
        for listener in self.listeners:
            listener(event)

    def _read_line(self) -> str:
        """A terminal gives one line a read. Waiting in `select` lets a signal end the wait in any thread."""
        select.select([sys.stdin, self._cancel], [], [])
        self._cancel.check()
        return os.read(sys.stdin.fileno(), 1 << 16).decode(errors="surrogateescape")


@contextmanager
def _no_echo() -> Iterator[None]:
    """What was typed ahead has been shown already, so it is dropped, as is the rest of a pasted text."""
    before = termios.tcgetattr(sys.stdin)
    quiet = [*before[:3], before[3] & ~termios.ECHO, *before[4:]]
    try:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, quiet)
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)
