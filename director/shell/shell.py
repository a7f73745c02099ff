"""The shell as a plan sees it: blocks that run one after another and share their variables."""

import os
import signal
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from director.common.cancel import Cancel
from director.shell.driver import Driver, Watch
from director.shell.failure import find_failure
from director.shell.job import Job, Receipt, Result, Unreachable
from director.shell.local import LocalDriver, Machine
from director.shell.receipts import find_receipt
from director.shell.request import BASH_SETTINGS, PINNED, build_request
from director.shell.secrets import Listener
from director.shell.state import Entry, Key, Kind, Scope, read_report

if TYPE_CHECKING:
    from director.shell.host import HostShell

__all__ = ["Job", "Receipt", "Result", "Shell", "Unreachable", "shell_environment"]

# `test` has an error to print, or its folder has gone. Asking again as a block shows which.
_NO_ANSWER = 2


def shell_environment(base: Mapping[str, str]) -> dict[str, str]:
    env = {name: value for name, value in base.items() if name not in BASH_SETTINGS}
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
        """`locks` are descriptors that drivers keep open, `receipts` is a folder for them alone, and `name`
        stands for the deployment on hosts."""
        self.folder = str(folder)
        self._machine = Machine(env, locks, receipts, on_pid)
        self._cancel, self._name = cancel, name
        self._scope = Scope()
        self._token = os.urandom(8).hex()
        self._values: dict[str, str] = {}
        self._changed: set[str] = set()
        self._settled: set[str] = set()
        self._hosts: dict[str, HostShell] = {}
        self._local: LocalDriver | None = None

    @property
    def values(self) -> Mapping[str, str]:
        """The text of every variable that is set. It changes in place."""
        return self._values

    @property
    def changed(self) -> set[str]:
        """The names whose values have changed since the caller last cleared this."""
        return self._changed

    def start(self, on_second: Callable[[], None] = lambda: None) -> None:
        self._driver()

    def close(self, awaited: Collection[str] | None = None) -> None:
        """`awaited` are the keys of the receipts that the record still lacks. All others are discarded."""
        hosts = list(self._hosts.values())
        for host in hosts:
            host.say_goodbye(awaited)
        for host in hosts:
            host.close()
        if self._local:
            self._local.close()
            self._local = None
        self._machine.tidy(self._settled, awaited)

    def assign(self, values: Mapping[str, str], *, export: bool = False) -> None:
        for name, value in values.items():
            self._set((Kind.VARIABLE, name), Entry("x" if export or self._is_exported(name) else "", value))

    def unset(self, names: Iterable[str]) -> None:
        for name in names:
            self._set((Kind.VARIABLE, name), None)

    def export(self, names: Iterable[str]) -> None:
        for name in names:
            entry = self._scope.entries.get((Kind.VARIABLE, name))
            if name in self.values and entry and "x" not in entry.flags:
                self._set((Kind.VARIABLE, name), Entry(entry.flags + "x", entry.value))

    def definitions(self) -> dict[Key, Entry]:
        """The variables and functions that the plan has set."""
        kinds = Kind.VARIABLE, Kind.FUNCTION
        return {key: entry for key, entry in self._scope.entries.items() if entry and key[0] in kinds}

    @contextmanager
    def lent(self, entries: Mapping[Key, Entry | None]) -> Iterator[None]:
        """None unsets. Afterwards these are as they were, whatever a block has done to them."""
        values, held = self.values, self._scope.entries
        inherited = {
            key: Entry("x", values[key[1]]) for key in entries if key[0] is Kind.VARIABLE and key[1] in values
        }
        before = {key: held.get(key, inherited.get(key)) for key in entries}
        for key, entry in entries.items():
            self._set(key, entry)
        try:
            yield
        finally:
            for key, entry in before.items():
                self._set(key, entry)

    def defines(self, name: str) -> bool:
        """Whether a variable, or a function written as `name()`, is set."""
        if name.endswith("()"):
            key = (Kind.FUNCTION, name[:-2])
            return bool(self._scope.entries.get(key, self._local and self._local.mirror.function(key[1])))
        return name in self.values

    def run(self, job: Job) -> Result:
        if self._cancel.signals:
            return self._not_run(128 + self._cancel.signals[0])._replace(interrupted=True)
        return self._run(job)

    def collect(self, key: str) -> Receipt | None:
        """What became of a block whose result was never seen. None if nothing can be said."""
        self._settled.add(key)
        return find_receipt(key, self._machine.evidence(key), self._driver().boot)

    def log_in_afresh(self, seconds: float = 0, on_second: Callable[[], None] = lambda: None) -> None:
        """Only a host has a login."""

    def on_host(self, host: str) -> "Shell":
        """It connects when it is first needed, or on `start`, and is closed with this shell."""
        from director.shell.host import HostShell

        return self._hosts.get(host) or self._hosts.setdefault(host, HostShell(self, host))

    def _driver(self) -> Driver:
        if self._local and not self._local.is_alive():
            self._local.close()
            self._local = None
        if not self._local:
            self._local = self._machine.new_driver()
            self._learn(self._local.environment)
        return self._local

    def _run(self, job: Job) -> Result:
        return self._run_on(self._driver(), job, self.folder)

    def _run_on(self, driver: Driver, job: Job, folder: str, *, in_full: bool = False) -> Result:
        if job.receipt and isinstance(driver, LocalDriver) and not self._machine.receipts:
            job = job._replace(receipt="")
        listener = Listener(self._token, job.on_output, job.on_secret)
        heard = job._replace(on_output=listener.feed)
        with driver.placing(heard, folder) as place:
            request = build_request(
                job, place, self._scope, driver.mirror, driver.environment, self._token, in_full=in_full
            )
            watch, asks = Watch(heard, self._cancel), request.lone and request.lone.is_question
            ending = (driver.answer if asks else driver.run)(request.text, watch)
        if asks and ending.exit_code == _NO_ANSWER:
            return self._run_on(driver, job, folder, in_full=True)
        listener.finish()
        self._settled.add(job.receipt)
        if job.tty and job.attended and ending.exit_code == 128 + signal.SIGINT and not ending.stopped:
            self._cancel.trip(signal.SIGINT)
        before, after, notes, failures = read_report(ending.report)
        overridden = {}
        if after:
            for key, entry in request.mirror.changes(before, after, request.reach).items():
                if job.pinned and key[1].startswith(PINNED):
                    overridden[key[1].removeprefix(PINNED)] = (entry and entry.value) or ""
                else:
                    self._adopt(key, entry, job)
        if request.lone:
            failure = request.lone.failure(ending.exit_code)
        else:
            mirror = request.mirror
            failure = find_failure(
                failures, ending.exit_code, job.code, request.sites, mirror.sites, mirror.function
            )
        return Result(
            ending.exit_code,
            timed_out=ending.stopped and watch.timed_out,
            interrupted=ending.stopped and not watch.timed_out and bool(self._cancel.signals),
            state_read=bool(after) or "A" in notes or request.reach.is_inert,
            folder=(after and os.fsdecode(after["F"])) or folder,
            overridden=overridden,
            missing=failure.missing if failure else "",
            started="A" not in notes,
            needs_password=notes.get("A") == b"password",
            failure=None if ending.stopped else failure,
        )

    def _not_run(self, exit_code: int) -> Result:
        return Result(exit_code, False, False, True, self.folder, {}, started=False)

    def _adopt(self, key: Key, entry: Entry | None, job: Job) -> None:
        (job.on_change or self._set)(key, entry)

    def _set(self, key: Key, entry: Entry | None) -> None:
        self._store(key, entry)

    def _store(self, key: Key, entry: Entry | None) -> None:
        self._scope.set(key, entry)
        kind, name = key
        value = entry.value if entry else None
        if kind is Kind.VARIABLE and self._values.get(name) != value:
            self._changed.add(name)
            if value is None:
                del self._values[name]
            else:
                self._values[name] = value

    def _learn(self, environment: Mapping[str, str]) -> None:
        for name, value in environment.items():
            if (Kind.VARIABLE, name) not in self._scope.entries and name not in self._values:
                self._values[name] = value
                self._changed.add(name)

    def _is_exported(self, name: str) -> bool:
        key = (Kind.VARIABLE, name)
        if key not in self._scope.entries:
            return name in self._machine.env
        entry = self._scope.entries[key]
        return bool(entry and "x" in entry.flags)
