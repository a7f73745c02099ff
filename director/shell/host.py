"""A host's shell: the plan's variables on another machine, over a connection made when it is needed."""

import os
import signal
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from director.shell.driver import Watch
from director.shell.job import Job, Receipt, Result, Unreachable
from director.shell.receipts import Book, find_receipt, spent
from director.shell.shell import Shell
from director.shell.ssh import HostDriver, connect
from director.shell.state import Entry, Key, Kind

# What ssh itself exits with when it fails.
_LOST = 255
_BETWEEN_LOGINS = 1.0
_LOGIN_VARIABLES = ("HOME", "LOGNAME", "PATH", "SHELL", "USER")
_PATH = (Kind.VARIABLE, "PATH")


class HostShell(Shell):
    """The plan's variables and functions as they stand in the parent, under what this host's blocks set.

    A search path means nothing on another machine, so PATH stays on the side where it was set.
    """

    def __init__(self, parent: Shell, host: str) -> None:
        super().__init__(Path(), {}, parent._cancel)
        self.folder = ""
        self._parent, self._host = parent, host
        self._machine, self._name, self._settled = parent._machine, parent._name, parent._settled
        self._own: set[Key] = {_PATH}
        self._inherited = 0
        self._remote: HostDriver | None = None
        self._written: list[str] = []
        self._failure, self._retry_at = "", 0.0
        # Whether it may use a connection that ssh keeps open for others, which holds an older login.
        self._shares = True
        names = ("DIRECTOR_PLAN", "DIRECTOR_PLAN_ID", "DIRECTOR_ENV")
        self.assign(
            {name: self._machine.env[name] for name in names if name in self._machine.env}, export=True
        )
        self.assign({"DIRECTOR_HOST": host}, export=True)

    @property
    def values(self) -> Mapping[str, str]:
        self._inherit()
        return self._values

    @property
    def changed(self) -> set[str]:
        self._inherit()
        return self._changed

    def defines(self, name: str) -> bool:
        self._inherit()
        # Until the host has answered, its environment is unknown.
        return super().defines(name) or (not self._remote and name in _LOGIN_VARIABLES)

    def start(self, on_second: Callable[[], None] = lambda: None) -> None:
        """Connect, and wait for a block that an earlier run left going there."""
        self._driver(Watch(Job("", on_second=on_second), None).signal_due)

    def log_in_afresh(self, seconds: float = 0, on_second: Callable[[], None] = lambda: None) -> None:
        """End any connection, and try for `seconds` to make a new one. Raises Unreachable after that.

        The host's variables and functions stay as the last block that reported left them.
        """
        if self._remote:
            # Its receipts stay, since the record may lack the last until the step has ended.
            self._remote.say_goodbye([])
        self.close()
        self._shares = False
        tick, deadline = Watch(Job("", on_second=on_second), None).signal_due, time.monotonic() + seconds
        while True:
            self._retry_at = 0.0
            try:
                self._driver(tick)
                return
            except Unreachable:
                if (left := deadline - time.monotonic()) <= 0:
                    self._retry_at = 0.0
                    raise
            pause = time.monotonic() + min(left, _BETWEEN_LOGINS)
            while time.monotonic() < pause:
                self._cancel.check()
                time.sleep(0.05)
                tick()

    def collect(self, key: str) -> Receipt | None:
        here = [book for book in self._machine.evidence(key) if key in book.receipts]
        if here:
            receipt = find_receipt(key, here, "")
        else:
            remote = self._driver()
            receipt = find_receipt(key, remote.books.values(), remote.boot)
        self._settled.add(key)
        return receipt

    @contextmanager
    def lent(self, entries: Mapping[Key, Entry | None]) -> Iterator[None]:
        borrowed = entries.keys() - self._own
        try:
            with super().lent(entries):
                yield
        finally:
            self._own -= borrowed

    def say_goodbye(self, awaited: Collection[str] | None) -> None:
        """Apart from `close`, so that a fleet's hosts all tidy up at once."""
        if remote := self._remote:
            own = Book(remote.boot, dict.fromkeys(self._written, Receipt(True, None, False, {})))
            books = remote.books | {remote.receipts: own}
            remote.say_goodbye(spent(books, [remote.receipts], self._settled, awaited))

    def close(self, awaited: Collection[str] | None = None) -> None:
        if self._remote:
            self.say_goodbye(awaited)
            self._remote.close()
            self._remote = None

    def _driver(self, on_wait: Callable[[], object] = lambda: None) -> HostDriver:
        if self._remote and not self._remote.is_alive():
            self.close()
        if not self._remote:
            if (began := time.monotonic()) < self._retry_at:
                raise Unreachable(self._failure)
            try:
                remote = connect(
                    self._host, self._name, self._machine.env, self._cancel, on_wait, shares=self._shares
                )
            except Unreachable as error:
                # A host that is slow to fail must not cost every step that long.
                self._failure, self._retry_at = str(error), began + 10 * (time.monotonic() - began)
                raise
            self._remote, self._written = remote, []
            # What an earlier login had, such as SSH_AUTH_SOCK, is gone with it.
            for name in [name for name in self._values if (Kind.VARIABLE, name) not in self._scope.entries]:
                del self._values[name]
            self._learn(remote.environment)
        return self._remote

    def _run(self, job: Job) -> Result:
        self._inherit()
        if job.local:
            return self._run_here(job)
        if job.tty and job.sudo:
            job.on_output(
                b"On a host, a block can't be both `tty` and `sudo`. Write sudo inside the block.\n"
            )
            return self._not_run(126)
        try:
            remote = self._driver(Watch(job, None).signal_due)
        except KeyboardInterrupt:
            return self._not_run(128 + signal.SIGINT)._replace(interrupted=True)
        except Unreachable as error:
            return self._not_run(_LOST)._replace(lost=str(error))
        if job.receipt:
            self._written.append(job.receipt)
        try:
            return self._run_on(remote, job, self.folder)
        except Unreachable as error:
            if remote.is_alive():
                # Only the second connection, for a terminal, has failed.
                return self._not_run(_LOST)._replace(lost=str(error))
            self.close()
            return Result(_LOST, False, bool(self._cancel.signals), False, self.folder, {}, lost=str(error))

    def _run_here(self, job: Job) -> Result:
        """In a driver of its own, since a fleet's local blocks run side by side."""
        driver = self._machine.new_driver(self._parent.values.get("PATH") or os.defpath)
        try:
            return self._run_on(driver, job, self._parent.folder)
        finally:
            driver.close()

    def _inherit(self) -> None:
        scope = self._parent._scope
        if self._inherited != len(scope.log):
            for key, entry in scope.since(self._inherited):
                if key not in self._own:
                    self._store(key, entry)
            self._inherited = len(scope.log)

    def _adopt(self, key: Key, entry: Entry | None, job: Job) -> None:
        if not (job.local and key == _PATH):
            super()._adopt(key, entry, job)

    def _set(self, key: Key, entry: Entry | None) -> None:
        self._own.add(key)
        self._store(key, entry)

    def _is_exported(self, name: str) -> bool:
        self._inherit()
        entry = self._scope.entries.get((Kind.VARIABLE, name))
        return bool(entry and "x" in entry.flags)
