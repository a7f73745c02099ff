"""The shell as a plan sees it: blocks that run one after another and share their variables."""

import os
import re
import select
import shutil
import signal
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from director.common.cancel import Cancel
from director.plan.diagnostics import Diagnostic, Refusal
from director.shell.channels import Channel, open_fifo, open_terminal, raw_keyboard
from director.shell.driver import Driver, Ending, Watch
from director.shell.state import ShellState, Variable, quote, read_dump

# How long after a block's end to listen to something that still holds its output, such as `tee`.
_LINGER = 0.05
_PINNED = "DIRECTOR_OVERRIDDEN_"


class Job(NamedTuple):
    code: str
    timeout: float | None = None
    on_output: Callable[[bytes], None] = lambda _: None
    on_second: Callable[[], None] = lambda: None
    tty: bool = False
    # Variables that win over the block's own assignments, from the next command on.
    pinned: Mapping[str, str] = {}
    strict: bool = False
    receipt: str = ""
    keep: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    local: bool = False
    sudo: bool = False
    sudo_password: str | None = None
    answers: tuple[tuple[str, str], ...] = ()
    attended: bool = True


class Result(NamedTuple):
    exit_code: int
    timed_out: bool
    # It was signalled, so an exit 0 from its trap doesn't mean that it finished.
    interrupted: bool
    # False when the block ended without sending its variables back, as under `exec` or SIGKILL.
    state_read: bool
    folder: str
    # What the block had tried to assign to each pinned variable.
    overridden: dict[str, str]
    missing: str = ""
    lost: str = ""
    started: bool = True
    needs_password: bool = False


class Receipt(NamedTuple):
    started: bool
    exit_code: int | None
    timed_out: bool
    values: dict[str, str]


class Unreachable(Exception):
    """A host that can't be reached."""


def find_bash() -> str:
    found = shutil.which("bash") or shutil.which("bash", path=os.defpath)
    if not found:
        raise Refusal(Diagnostic("bash is not on PATH, and a plan's blocks run in it", "Install bash."))
    return found


def shell_environment(base: Mapping[str, str]) -> dict[str, str]:
    env = {name: value for name, value in base.items() if name not in ("SHELLOPTS", "BASHOPTS", "BASH_ENV")}
    launcher = Path(sys.argv[0])
    commands = (
        str(launcher.resolve().parent) if launcher.name == "director" else sysconfig.get_path("scripts")
    )
    return env | {"PATH": env.get("PATH", os.defpath) + os.pathsep + commands}


class Shell:
    def __init__(
        self,
        folder: Path,
        env: Mapping[str, str],
        cancel: Cancel,
        *,
        locks: Sequence[int] = (),
        receipts: Path | None = None,
        name: str = "",
        on_pid: Callable[[int], None] = lambda _: None,
    ) -> None:
        self.folder = str(folder)
        self.changed: set[str] = set()
        self._bash, self._env, self._locks, self._cancel = find_bash(), dict(env), locks, cancel
        self._on_pid = on_pid
        self._driver: Driver | None = None
        self._fifo: Channel | None = None
        self._fresh = self._state = ShellState()
        self._replay = ""
        # The text of every variable that is set. A new dict whenever one of them changes.
        self.values: dict[str, str] = {}

    def start(self) -> None:
        if not self.run(Job(":")).state_read:
            raise Refusal(
                Diagnostic(f"{self._bash} didn't start properly", "Check that it is bash 3.2 or later.")
            )
        self._fresh = self._state
        self._replay = ""

    def close(self) -> None:
        if self._driver:
            self._driver.close()
        if self._fifo:
            self._fifo.close(in_use=False)

    def assign(self, values: Mapping[str, str], *, export: bool = False) -> None:
        variables = dict(self._state.variables)
        for name, value in values.items():
            exported = export or (name in variables and "x" in variables[name].flags)
            variables[name] = Variable("x" if exported else "-", value)
        self._adopt(replace(self._state, variables=variables))

    def unset(self, names: Iterable[str]) -> None:
        gone = set(names)
        kept = {name: variable for name, variable in self._state.variables.items() if name not in gone}
        self._adopt(replace(self._state, variables=kept))

    def export(self, names: Iterable[str]) -> None:
        self.assign({name: self.values[name] for name in names if name in self.values}, export=True)

    def collect(self, key: str) -> Receipt | None:
        return None

    def on_host(self, host: str) -> "Shell":
        raise Unreachable(f"can't reach {host}: there is no transport yet")

    def defines(self, name: str) -> bool:
        """Whether a variable, or a function written as `name()`, is set."""
        if name.endswith("()"):
            return f"\n{name[:-2]} () \n".encode() in b"\n" + self._state.functions
        return name in self.values

    def run(self, job: Job) -> Result:
        ending = self._run_on_terminal(job) if job.tty else self._run_piped(job)
        read = read_dump(ending.dump)
        if read is None:
            return Result(ending.exit_code, ending.timed_out, ending.interrupted, False, self.folder, {})
        state, folder = read
        overridden = {}
        if job.pinned:
            variables = dict(state.variables)
            overridden = {
                name: variables.pop(_PINNED + name).value or ""
                for name in job.pinned
                if _PINNED + name in variables
            }
            state = replace(state, variables=variables)
        if state is not self._state:
            self._adopt(state)
        return Result(
            ending.exit_code, ending.timed_out, ending.interrupted, True, folder or self.folder, overridden
        )

    def _adopt(self, state: ShellState) -> None:
        self._state, self._replay = state, state.replay_over(self._fresh)
        values = {name: value for name, (_, value) in state.variables.items() if value is not None}
        self.changed |= {name for name, _ in values.items() ^ self.values.items()}
        self.values = values

    def _request(self, job: Job, output: str) -> str:
        # Tracing starts inside the eval, or the traced source would be there for Expected to find.
        code = ("set -x; " if "xtrace" in self._state.options else "") + job.code
        if job.pinned:
            # A read-only variable couldn't be put back.
            code = re.sub(rf"\b(?:readonly|declare -r)\s+(?=(?:{'|'.join(job.pinned)})=)", "", code)
        pins = "".join(
            f'[ "${{{name}-}}" = {quote(value)} ] || '
            f"{{ {_PINNED}{name}=${{{name}-}}; {name}={quote(value)}; }}; "
            for name, value in job.pinned.items()
        )
        # Not inside a function, where the name may be a local.
        pin = f'{{ [ -n "${{FUNCNAME-}}" ] || {{ {pins}}}; }} 2>/dev/null'
        pinning = f"set -T; builtin trap {quote(pin)} DEBUG; " if pins else ""
        return (
            f"{output}cd -- {quote(self.folder)} || builtin exit 126; {self._replay}"
            f'builtin trap "$__d_finish" EXIT; {pinning}set -e; builtin eval {quote(code)}; '
            "{ __d_clean=1; } 2>/dev/null"
        )

    def _run_piped(self, job: Job) -> Ending:
        if self._driver and not self._driver.alive:
            self._driver.close()
        if not (self._driver and self._driver.alive):
            self._driver = self._new_driver()
        if self._fifo and not os.path.exists(self._fifo.path):  # noqa: PTH110
            self._fifo.close(in_use=False)
            self._fifo = None
        fifo = self._fifo = self._fifo or open_fifo()
        # While we hold a writing end, the FIFO doesn't look finished before the block has opened it.
        writer = os.open(fifo.path, os.O_WRONLY)
        try:
            request = self._request(job, f"exec >{quote(fifo.path)} 2>&1; ")
            ending = self._driver.run(
                request, Watch(fifo, job.timeout, job.on_output, job.on_second), self._cancel
            )
        finally:
            os.close(writer)
        if _drain(fifo, job):
            fifo.close(in_use=True)
            self._fifo = None
        return ending

    def _run_on_terminal(self, job: Job) -> Ending:
        terminal, theirs = open_terminal()
        with closing(self._new_driver(terminal.path)) as driver, raw_keyboard():
            watch = Watch(terminal, job.timeout, job.on_output, lambda: None)
            ending = driver.run(self._request(job, ""), watch, self._cancel)
            in_use = _drain(terminal, job)
        os.close(theirs)
        terminal.close(in_use=in_use)
        if ending.exit_code == 128 + signal.SIGINT:
            self._cancel.trip(signal.SIGINT)
        return ending

    def _new_driver(self, terminal: str = "") -> Driver:
        driver = Driver(self._bash, self._env, self._locks, terminal)
        self._on_pid(driver.pid)
        return driver


def _drain(channel: Channel, job: Job) -> bool:
    """Pass on the last of a block's output, and return whether something in the background still holds it."""
    deadline = None
    # On macOS `select` misses a FIFO's end, so a FIFO is read first. A terminal's descriptor would block.
    while not job.tty or select.select([channel.descriptor], [], [], _LINGER)[0]:
        data = channel.read()
        if data == b"":
            return False
        job.on_output(data or b"")
        if deadline and time.monotonic() > deadline:
            break
        deadline = deadline or time.monotonic() + _LINGER
        if data is None:
            select.select([channel.descriptor], [], [], _LINGER)
    return True
