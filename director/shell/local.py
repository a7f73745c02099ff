"""The driver on this machine, reached through pipes. A block's output comes through a FIFO."""

import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from director.plan.diagnostics import Diagnostic, Refusal
from director.shell.channels import LINGER, Channel, open_fifo, readable
from director.shell.driver import ABANDONED, Driver, Ending, Watch, read_exit
from director.shell.receipts import Book, read_book, spent
from director.shell.state import quote, read_report

# A report comes a line at a time. A quick block's is left to gather in the pipe and is read in one go.
_QUICK = 0.01


def find_bash(env: Mapping[str, str] = os.environ) -> str:
    found = shutil.which("bash", path=env.get("PATH")) or shutil.which("bash", path=os.defpath)
    if not found:
        raise Refusal(Diagnostic("bash is not on PATH, and a plan's blocks run in it", "Install bash."))
    return os.path.abspath(found)  # noqa: PTH100


class LocalDriver(Driver):
    def __init__(
        self, bash: str, env: Mapping[str, str], locks: Sequence[int], receipts: Path | None
    ) -> None:
        requests, self._requests = os.pipe()
        life, self._life = os.pipe()
        self._replies, replies = os.pipe()
        self._reports, reports = os.pipe()
        theirs = (requests, replies, reports, life)
        folder = Path(__file__).parent
        names = ("rule", "block", "driver", "local")
        start = "".join(f". {quote(str(folder / name))}.bash; " for name in names)
        arguments = [str(receipts or ""), *map(str, (*theirs, *locks))]
        self._process = subprocess.Popen(
            [bash, "--norc", "-c", f'{start}set --; eval "$__d_loop"', "bash", *arguments],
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
        os.set_blocking(self._reports, False)
        self.pid = self._process.pid
        self._fifo: Channel | None = None
        self._running = False

    def is_alive(self) -> bool:
        return not self._running and self._process.poll() is None

    def close(self) -> None:
        for descriptor in (self._replies, self._requests, self._reports):
            os.close(descriptor)
        # A block is still running only if a callback raised. It must not go on unwatched.
        deadline = time.monotonic() + 5
        while self._running and self._process.poll() is None:
            self._process.send_signal(signal.SIGVTALRM if time.monotonic() < deadline else signal.SIGKILL)
            time.sleep(0.05)
        self._process.wait()
        os.close(self._life)
        if self._fifo:
            self._fifo.close(in_use=False)

    def run(self, request: str, watch: Watch) -> Ending:
        if self._fifo and not os.path.exists(self._fifo.path):  # noqa: PTH110
            self._fifo.close(in_use=False)
            self._fifo = None
        fifo = self._fifo = self._fifo or open_fifo()
        # While we hold a writing end, the FIFO doesn't look finished before the block has opened it.
        writer = os.open(fifo.path, os.O_WRONLY)
        try:
            self._send(f"__d_output={quote(fifo.path)} {request}")
            ending = self._wait(fifo, watch)
            self._running = False
        finally:
            os.close(writer)
        if _drain(fifo, watch):
            fifo.close(in_use=True)
            self._fifo = None
        return ending

    def answer(self, request: str, watch: Watch) -> Ending:
        self._send(request)
        while not readable([self._replies], 0.05):
            if watch.signal_due():
                self._process.kill()
                return ABANDONED
        if not (reply := os.read(self._replies, 100)):
            return Ending(128 + abs(self._process.wait()), b"", False)
        self._running = False
        return Ending(int(reply[2:-1]), b"", False)

    def _send(self, request: str) -> None:
        self._running = True
        data = memoryview(b"%010d%s" % (len(request), request.encode()))
        with suppress(BrokenPipeError):
            while data:
                data = data[os.write(self._requests, data) :]

    def _wait(self, fifo: Channel, watch: Watch) -> Ending:
        report = bytearray()
        sources = [self._replies, fifo.descriptor]
        slow_from = time.monotonic() + _QUICK
        while True:
            slow = self._reports in sources
            ready = self._ready(sources, 0.05 if slow else _QUICK)
            if self._replies in ready:
                break
            if fifo.descriptor in ready:
                watch.job.on_output(fifo.read() or b"")
            if self._reports in ready:
                report += os.read(self._reports, 1 << 17)
            if self.terminal:
                self.terminal.serve(ready)
            if not slow and time.monotonic() >= slow_from:
                sources.append(self._reports)
            if number := watch.signal_due():
                self._process.send_signal(number)
        reply = os.read(self._replies, 100)
        with suppress(BlockingIOError):
            report += os.read(self._reports, 1 << 17)
        if reply:
            exit_code, stopped = read_exit(reply[2:-1])
            return Ending(exit_code, bytes(report), stopped)
        # `$$` in a block is the driver, so `kill -9 $$` ends up here.
        if group := read_report(bytes(report)).notes.get("P"):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(int(group), signal.SIGKILL)
        return Ending(128 + abs(self._process.wait()), b"", False)

    def _ready(self, sources: list[int], seconds: float) -> list[int]:
        # On macOS `poll` can't take a terminal. Elsewhere it is used, since a fleet brings high descriptors.
        if self.terminal:
            return select.select(sources + self.terminal.sources, [], [], seconds)[0]
        return readable(sources, seconds)


class Machine:
    """This machine, as one run uses it: the source of local drivers, and the keeper of their receipts."""

    def __init__(
        self,
        env: Mapping[str, str],
        locks: Sequence[int],
        receipts: Path | None,
        on_pid: Callable[[int], None],
    ) -> None:
        self.env, self.receipts = dict(env), receipts and receipts.absolute()
        self._locks, self._on_pid = locks, on_pid
        self._own: set[str] = set()

    def new_driver(self, path: str | None = None) -> LocalDriver:
        """With `path`, it has that PATH whatever its scope says."""
        bash = find_bash(self.env)
        file = self.receipts and self.receipts / f"{os.urandom(8).hex()}.receipts"
        if file:
            self._own.add(file.name)
            with suppress(OSError):
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                file.touch(0o600)
        driver = LocalDriver(bash, self.env | ({"PATH": path} if path else {}), self._locks, file)
        self._on_pid(driver.pid)
        if not driver.greet(skip=["PATH"] if path else []):
            driver.close()
            raise Refusal(Diagnostic(f"{bash} didn't start properly", "Check that it is bash 3.2 or later."))
        return driver

    def books(self) -> dict[str, Book]:
        books = {}
        for file in self.receipts.glob("*.receipts") if self.receipts else ():
            with suppress(OSError):
                books[file.name] = read_book(file.read_bytes())
        return books

    def evidence(self, key: str) -> list[Book]:
        return [book for name, book in self.books().items() if name not in self._own or key in book.receipts]

    def tidy(self, settled: Collection[str], awaited: Collection[str] | None) -> None:
        if self.receipts:
            with suppress(OSError):
                for name in spent(self.books(), self._own, settled, awaited):
                    (self.receipts / name).unlink()
                self.receipts.rmdir()


def _drain(fifo: Channel, watch: Watch) -> bool:
    """Pass on the last of a block's output, and return whether something in the background still holds it."""
    deadline = None
    # On macOS the end of a FIFO wakes nobody, so it is read first.
    while (data := fifo.read()) != b"":
        if data:
            watch.job.on_output(data)
        if deadline and time.monotonic() > deadline:
            return True
        deadline = deadline or time.monotonic() + LINGER
        if data is None:
            readable([fifo.descriptor], LINGER)
    return False
