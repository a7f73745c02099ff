"""The driver on a host, over one connection of the system's OpenSSH. host.bash has the protocol."""

import hashlib
import os
import random
import resource
import select
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from director.common.cancel import Cancel
from director.shell import login
from director.shell.channels import LINGER
from director.shell.driver import ABANDONED, Driver, Ending, Watch, read_exit
from director.shell.job import Job, Unreachable
from director.shell.receipts import Book, read_book
from director.shell.request import BASH_SETTINGS, BOOT, Place, script
from director.shell.state import quote

# Either side gives the other up after this many seconds of silence.
LEASE = 30
_GOODBYE = 7

# The host speaks first, so that a start-up file which reads its input can't eat the script.
_GREETING = "director-is-listening"
_BASH = f"env {' '.join(f'-u {name}' for name in BASH_SETTINGS)} bash --noprofile --norc"
_COMMAND = f"exec {_BASH} -c 'echo {_GREETING} >&2; {BOOT}' bash"
# Only sshd can give a terminal to a host that has nothing but bash. launch.bash is at the FIFOs' other end.
_TERMINAL_COMMAND = (
    f"exec {_BASH} -c '__d_f=$HOME/.director-runs/$1; set --; "
    f'mkfifo -m 600 "$__d_f.in" "$__d_f.out" && printf {_GREETING} && '
    f"""exec <"$__d_f.in" 2>"$__d_f.out" || exit; {BOOT}' bash """
)
# How many times a login that a busy server dropped is made again.
_RETRIES = 5


def connect(
    host: str,
    name: str,
    env: Mapping[str, str],
    cancel: Cancel,
    on_wait: Callable[[], object],
    *,
    shares: bool,
) -> "HostDriver":
    """`shares` lets it use a connection that ssh keeps open already."""
    try:
        ssh = login.ssh_command(env, shares=shares)
    except ValueError as error:
        raise login.cannot_start(host, env, error) from None
    tries = 0
    while True:
        try:
            with login.turn(cancel), login.log_file() as log:
                driver = HostDriver(host, name, env, cancel, ssh, log)
                driver.log_in(on_wait, log)
        except login.Busy:
            if (tries := tries + 1) > _RETRIES:
                raise
            time.sleep(random.uniform(0.1, 0.4) * tries)
        else:
            driver.begin(on_wait)
            return driver


class HostDriver(Driver):
    def __init__(
        self, host: str, name: str, env: Mapping[str, str], cancel: Cancel, ssh: list[str], log: Path
    ) -> None:
        self._host, self._cancel = host, cancel
        self._session = os.urandom(8).hex()
        # A block may print the driver's variables, so the mark's first byte is in none of them.
        self._nonce = b"\x1e" + self._session.encode()
        self._name = hashlib.sha256(os.fsencode(f"{name}\0{host}")).hexdigest()[:16]
        self.receipts = f"{self._session}.receipts"
        # What earlier runs left there, by file name.
        self.books: dict[str, Book] = {}
        self._output, self._errors, self._unsent = bytearray(), bytearray(), bytearray()
        self._said: dict[bytes, bytes] = {}
        self._fifo, self._turn, self._named_turn, self._scanned = "", 0, -1, 0
        self._sending, self._closed = threading.Lock(), threading.Event()
        self._running = False
        self._lost = ""
        self._leaving = 0.0
        _allow_descriptors()
        self._env, self._ssh, self._verbose = env, ssh, False
        self._process = login.start([*ssh, "-E", str(log), "-T", "--", host, _COMMAND], host, env)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._pipes = (self._process.stdin, self._process.stdout, self._process.stderr)
        self._input = self._process.stdin.fileno()
        os.set_blocking(self._input, False)
        self._buffers = {
            self._process.stdout.fileno(): self._output,
            self._process.stderr.fileno(): self._errors,
        }
        self._poll = select.poll()
        for descriptor in self._buffers:
            self._poll.register(descriptor, select.POLLIN)
        self._heard = time.monotonic()

    def begin(self, on_wait: Callable[[], object]) -> None:
        try:
            self._take_lock(on_wait)
            threading.Thread(target=self._beat, daemon=True).start()
            if not self.greet():
                raise Unreachable(f"bash on {self._host} didn't start properly. It must be 3.2 or later.")
        except BaseException:
            self._hang_up()
            raise

    def log_in(self, on_wait: Callable[[], object], log: Path) -> None:
        deadline = time.monotonic() + LEASE
        try:
            while f"{_GREETING}\n".encode() not in self._errors:
                self._cancel.check()
                self._receive(0.1)
                on_wait()
                if time.monotonic() > deadline:
                    raise Unreachable("")
        except BaseException as error:
            self._hang_up()
            if not isinstance(error, Unreachable):
                raise
            reason = f"no answer in {LEASE} s" if time.monotonic() > deadline else ""
            raise login.refusal(self._host, bytes(self._errors) + log.read_bytes(), reason) from None
        self._verbose = bool(login.DEBUG_LINE.search(self._errors))
        self._errors.clear()
        self._scanned = 0
        settings = f"__d_nonce={self._session} __d_name={self._name} __d_lease={LEASE}\n"
        ready = 'builtin printf "\\036%sE" "$__d_nonce"\n'
        text = f"{settings}{ready}{script('rule', 'block', 'driver', 'host')}"
        # BOOT reads a byte at a time, so it gets only a line that reads the rest. Bash 3.2 has no -N.
        read = (
            f'{{ IFS= read -r -N {len(text)} __d_s 2>/dev/null || IFS= read -rd "" -n {len(text)} __d_s; }}'
        )
        self._send(f'\0{read} && eval "$__d_s"\0{text}'.encode("ascii"))

    def _take_lock(self, on_wait: Callable[[], object]) -> None:
        # A run whose connection went silent needs a lease to notice that.
        patience = time.monotonic() + LEASE * 4 / 3
        while b"R" not in self._said or self._nonce + b"E" not in self._output:
            self._cancel.check()
            self._receive(0.1)
            on_wait()
            if b"F" in self._said:
                raise Unreachable(f"can't work on {self._host}: {os.fsdecode(self._said[b'F'])}.")
            state, _, pid = self._said.pop(b"W", b"alone").decode().partition(" ")
            if state == "alone" and pid:
                patience = time.monotonic() + LEASE
            elif pid and time.monotonic() > patience:
                raise Unreachable(
                    f"{self._host} is locked by another run of this plan, with pid {pid} there. "
                    "Wait for it to end."
                )
        self._fifo = os.fsdecode(self._said[b"R"])
        for part in bytes(self._errors).split(b"\0R")[1:]:
            name, _, data = part.partition(b"\0")
            self.books[name.decode()] = read_book(b"\0" + data)
        # All that start-up files printed goes with this.
        self._output.clear()

    def is_alive(self) -> bool:
        self._heard = time.monotonic()
        try:
            while not self._running and self._receive(0):
                pass
        except Unreachable:
            return False
        return not self._running

    @contextmanager
    def placing(self, job: Job, folder: str) -> Iterator[Place]:
        with super().placing(job, folder) as place:
            if not (terminal := self.terminal):
                yield place
                return
            bridge = f"{self._fifo}.{os.urandom(4).hex()}"
            # The first connection has the forwards.
            command = [*self._ssh, "-o", "ClearAllForwardings=yes", "-qtt", "--", self._host]
            command.append(_TERMINAL_COMMAND + bridge.rpartition("/")[2])
            end = terminal.far_end
            process = subprocess.Popen(
                command,
                stdin=end,
                stdout=end,
                stderr=subprocess.DEVNULL,
                env=self._env,
                start_new_session=True,
            )
            try:
                self._await_terminal(process, terminal.sources[0])
                yield Place(folder, "/dev/tty", bridge)
                # The last of its output may still be on its way.
                deadline = time.monotonic() + _GOODBYE
                while process.poll() is None and time.monotonic() < deadline:
                    terminal.serve(select.select(terminal.sources[:1], [], [], 0.02)[0])
            finally:
                process.terminate()
                process.wait()

    def _await_terminal(self, process: "subprocess.Popen[bytes]", descriptor: int) -> None:
        """What start-up files print before the greeting is no part of the block's output."""
        heard, deadline = b"", time.monotonic() + LEASE
        while not heard.endswith(_GREETING.encode()):
            self._cancel.check()
            if select.select([descriptor], [], [], 0.1)[0]:
                heard += os.read(descriptor, 4096)
            elif process.poll() is not None or time.monotonic() > deadline:
                raise Unreachable(
                    f"{self._host} gave no terminal. Check that `ssh -t {self._host} tty` works."
                )

    def run(self, request: str, watch: Watch) -> Ending:
        """Raises Unreachable if the outcome is unknown."""
        # The listener's `read -t` makes two system calls a byte, so the FIFO is named only when it is new.
        if self._named_turn != self._turn:
            self._named_turn = self._turn
            request = f"__d_output={quote(f'{self._fifo}{self._turn}')} {request}"
        self._request(request)
        finished, give_up = False, None
        while b"X" not in self._said:
            if self.terminal:
                self.terminal.serve(select.select([*self.terminal.sources, *self._buffers], [], [], 0.1)[0])
            self._receive(0 if self.terminal else 0.1)
            finished = finished or self._pass_output(b"E", watch.job.on_output)
            if number := watch.signal_due():
                self._send(b"K %s\n" % number.name[3:].encode())
            if watch.insistent and time.monotonic() > (give_up := give_up or time.monotonic() + 3):
                raise Unreachable(f"{self._host} didn't confirm that the block has stopped")
        deadline = time.monotonic() + LINGER
        while not finished and (left := deadline - time.monotonic()) > 0:
            self._receive(left)
            finished = self._pass_output(b"E", watch.job.on_output)
        if not finished:
            self._cut_output(watch.job.on_output)
        self._running = False
        exit_code, stopped = read_exit(self._said.pop(b"X"))
        return Ending(exit_code, bytes(self._errors), stopped)

    def answer(self, request: str, watch: Watch) -> Ending:
        self._request(request)
        while b"X" not in self._said:
            if not self._receive(0.1) and watch.signal_due():
                self._abandon()
                return ABANDONED
        self._running = False
        return Ending(int(self._said.pop(b"X")), b"", False)

    def _abandon(self) -> None:
        self._send(b"K KILL\n")
        deadline = time.monotonic() + 1
        with suppress(Unreachable):
            while time.monotonic() < deadline:
                self._receive(0.1)
        self._lost = f"{self._host} didn't answer"

    def _request(self, request: str) -> None:
        self._errors.clear()
        self._scanned, self._running, self._heard = 0, True, time.monotonic()
        self._send(b"B %d\n%s" % (len(request), request.encode()))

    def _cut_output(self, on_output: Callable[[bytes], None]) -> None:
        """Something in the background holds the output. A mark, put in behind the block's, ends it."""
        self._send(b"C\n")
        while not self._pass_output(b"C", on_output):
            self._receive(0.1)
        self._send(b"N\n")
        while not self._pass_output(b"N", lambda _: None):
            self._receive(0.1)
        self._turn += 1

    def _pass_output(self, mark: bytes, on_output: Callable[[bytes], None]) -> bool:
        """Pass on what has come before the mark, and return whether that has come too."""
        output, nonce = self._output, self._nonce
        while (at := output.find(nonce)) >= 0 and len(output) > at + len(nonce):
            text, letter = bytes(output[:at]), output[at + len(nonce)]
            del output[: at + len(nonce) + 1]
            if text:
                on_output(text)
            if letter == mark[0]:
                return True
        if output:
            # The end may be the beginning of a mark.
            held = next((size for size in range(len(nonce), 0, -1) if output.endswith(nonce[:size])), 0)
            if text := bytes(output[: len(output) - held]):
                del output[: len(text)]
                on_output(text)
        return False

    def say_goodbye(self, spent: Iterable[str]) -> None:
        """Have the host left as it was, but for the receipts that aren't spent."""
        if not (self._lost or self._leaving):
            # A block is still running only if a callback raised. It must not go on unwatched.
            self._send(b"K TERM\n" if self._running else f"Q {' '.join(spent)}\n".encode())
            self._leaving = time.monotonic()

    def close(self) -> None:
        # Wait for the host's word, not for ssh, which stays while anything in the background does.
        with suppress(Unreachable):
            while not self._said.keys() & {b"Q", b"X"} and time.monotonic() < self._leaving + _GOODBYE:
                self._receive(0.1)
        self._hang_up()

    def _hang_up(self) -> None:
        self._closed.set()
        with self._sending:
            self._pipes[0].close()
        self._process.terminate()
        self._process.wait()
        for pipe in self._pipes:
            pipe.close()

    def _beat(self) -> None:
        while not self._closed.wait(LEASE / 6):
            self._send(b"H\n")

    def _send(self, data: bytes) -> None:
        """Never waits, since the other end may have gone silent. `_receive` sends the rest."""
        with self._sending:
            self._unsent += data
            if self._unsent and not self._closed.is_set():
                with suppress(BlockingIOError, BrokenPipeError):
                    del self._unsent[: os.write(self._input, self._unsent)]

    def _receive(self, seconds: float) -> bool:
        if self._unsent:
            self._send(b"")
        events = self._poll.poll((min(seconds, 0.002) if self._unsent else seconds) * 1000)
        ended = not events and self._process.poll() is not None and not self._poll.poll(0)
        # A line of ssh's log may have begun in the last read.
        recent = max(len(self._errors) - 2048, 0)
        for descriptor, _ in events:
            if data := os.read(descriptor, 1 << 16):
                self._buffers[descriptor] += data
                self._heard = time.monotonic()
            else:
                self._poll.unregister(descriptor)
                ended = ended or self._buffers[descriptor] is self._errors
        if self._verbose and events:
            self._errors[recent:] = login.DEBUG_LINE.sub(b"", self._errors[recent:])
            self._scanned = min(self._scanned, recent)
        self._take_lines()
        if ended or b"L" in self._said:
            self._lost = self._lost or f"the connection to {self._host} dropped"
        elif time.monotonic() - self._heard > LEASE:
            self._lost = self._lost or f"{self._host} has been silent for {LEASE} s"
        if self._lost:
            raise Unreachable(self._lost)
        return bool(events)

    def _take_lines(self) -> None:
        """Take the host's own lines out from among the reports."""
        errors, size = self._errors, len(self._nonce)
        while (at := errors.find(self._nonce, self._scanned)) >= 0 and (end := errors.find(b"\n", at)) >= 0:
            self._said[bytes(errors[at + size : at + size + 1])] = bytes(errors[at + size + 1 : end])
            del errors[at : end + 1]
        self._scanned = at if at >= 0 else max(len(errors) - size, 0)


def _allow_descriptors() -> None:
    """Each host takes three, and macOS starts a process with room for 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 8192:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (8192 if hard < 0 else min(hard, 8192), hard))
