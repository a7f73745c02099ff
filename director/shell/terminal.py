"""The pseudo-terminal of a tty block: the keyboard if a person is there, and the plan's answers."""

import os
import select
import sys
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from typing import Self

from director.shell.channels import LINGER, Channel
from director.shell.job import Job

# A program may print its prompt first, and only then turn echo off and discard what was typed.
_BEFORE_TYPING = 0.05


class Terminal:
    def __init__(self, job: Job) -> None:
        import termios

        self._job, self._stack = job, ExitStack()
        ours, self.far_end = os.openpty()
        self._keyboard = sys.stdin.fileno() if job.attended and sys.stdin and sys.stdin.isatty() else None
        if self._keyboard is None:
            termios.tcsetwinsize(self.far_end, (24, 80))
        else:
            termios.tcsetattr(self.far_end, termios.TCSANOW, termios.tcgetattr(self._keyboard))
            termios.tcsetwinsize(self.far_end, termios.tcgetwinsize(self._keyboard))
        self._channel = Channel(os.ttyname(self.far_end), ours, ours)
        self.path = self._channel.path
        self.sources = [ours] if self._keyboard is None else [ours, self._keyboard]
        self._read = self._answering() if job.answers else self._pass_on

    def __enter__(self) -> Self:
        import termios
        import tty

        if (keyboard := self._keyboard) is not None:
            # Every key is passed on untouched, Ctrl-C included: the block's terminal interprets them.
            self._stack.enter_context(suppress(termios.error))
            self._stack.callback(termios.tcsetattr, keyboard, termios.TCSADRAIN, termios.tcgetattr(keyboard))
            tty.setraw(keyboard, termios.TCSANOW)
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            deadline = time.monotonic() + 4 * LINGER
            while (
                busy := select.select(self.sources[:1], [], [], LINGER)[0]
            ) and time.monotonic() < deadline:
                if not (data := self._channel.read()):
                    break
                self._job.on_output(data)
            os.close(self.far_end)
            self._channel.close(in_use=bool(busy))

    def serve(self, ready: Collection[int]) -> None:
        if self._channel.descriptor in ready:
            self._read()
        if self._keyboard is not None and self._keyboard in ready:
            with suppress(OSError):
                if keys := os.read(self._keyboard, 1024):
                    os.write(self._channel.descriptor, keys)
                    return
            self.sources.remove(self._keyboard)

    def _pass_on(self) -> None:
        self._job.on_output(self._channel.read() or b"")

    def _answering(self) -> Callable[[], None]:
        from pexpect import EOF, TIMEOUT
        from pexpect.fdpexpect import fdspawn

        job, prompts = self._job, [os.fsencode(prompt) for prompt, _ in self._job.answers]
        program = fdspawn(self._channel.descriptor)
        program.logfile_read = _Log(job.on_output)

        def read() -> None:
            while (found := program.expect_exact([*prompts, TIMEOUT, EOF], timeout=0)) < len(prompts):
                time.sleep(_BEFORE_TYPING)
                program.send(os.fsencode(job.answers[found][1]) + b"\r")

        return read


class _Log:
    """A callback in the shape that pexpect logs to."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self.write = write

    def flush(self) -> None:
        pass
