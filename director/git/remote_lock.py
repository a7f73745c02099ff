"""One acting run at a time across clones, and none from a record that is behind."""

import hashlib
import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import Lock

from director.common.errors import DirectorError
from director.git.lock_ref import Acted, Entry, Holder, LockRef
from director.git.repo import GitError
from director.plan.diagnostics import Diagnostic, Refusal
from director.state.events import RunStarted
from director.state.lock import LOCKED, whoami
from director.state.model import BLANK, LiveState
from director.state.plan_file import PlanFile
from director.state.recovery import is_caught_up, timestamp

# Between two looks, during a run, at whether someone has broken its lock.
_LOOK_EVERY = 2.0


class RemoteLock:
    """Use it with the plan's own lock held: that is what shows a holder from this clone to be dead."""

    def __init__(self, ref: LockRef, file: PlanFile, arguments: Sequence[str]) -> None:
        self._ref, self._file = ref, file
        self._unlock = f"`{shlex.join(['director', 'unlock', *arguments])}`"
        self._entry = Entry()
        # The runs that the ref has named while this lock was held, by id.
        self._named: dict[str, Acted | None] = {}
        self._looked, self._guard = 0.0, Lock()

    @contextmanager
    def held(self, verb: str, warn: Callable[[Diagnostic], None]) -> Iterator[None]:
        with self._reaching():
            self._take(verb)
        try:
            yield
        finally:
            try:
                self._release()
            except GitError as error:
                message = f"the lock on {self._ref.remote} couldn't be released: {error}"
                fix = f"Once it answers, run {self._unlock}. This clone's next run would release it too."
                warn(Diagnostic(message, fix, self._file.name, severity="warning"))

    def before_acting(self, started: RunStarted) -> None:
        """Name the run on the remote before its first action. Raises if the lock is no longer this one's."""
        with self._guard:
            if started.run not in self._named:
                acted = Acted(started.run, started.who, started.verb, started.time)
                try:
                    entry = self._ref.swap(self._entry, self._entry.holder, acted)
                except GitError as error:
                    raise DirectorError(
                        f"the remote {self._ref.remote} can't be told of it: {error}"
                    ) from None
                if not entry:
                    raise self._broken()
                self._entry, self._named[started.run] = entry, acted
            elif time.monotonic() - self._looked < _LOOK_EVERY:
                return
            else:
                # A remote that is silent for now has given the lock to nobody else.
                with suppress(GitError):
                    if self._ref.commit(seconds=10) != self._entry.commit:
                        raise self._broken()
            self._looked = time.monotonic()

    def look(self) -> Holder | None:
        """Read the ref, for `behind` and `unlock`, and give its holder."""
        with self._reaching():
            self._entry = self._ref.read()
        return self._entry.holder

    def unlock(self) -> str:
        """Break the lock that `look` found; with no holder, accept this record. Says which it did."""
        entry = self._entry
        if holder := entry.holder:
            self._refuse_if_running(holder)
            acted, done = entry.acted, f"broke the lock of {holder.who}'s {holder.verb} of {holder.time}"
        else:
            acted, done = (
                Acted(self._file.state.acted_run),
                f"accepted this record, which lacks {entry.acted}",
            )
        with self._reaching():
            swapped = self._ref.swap(entry, None, acted)
        if not swapped:
            raise self._refusal("the lock has changed hands just now, so it was left", "Look again.")
        self._entry = swapped
        return done

    @property
    def behind(self) -> Diagnostic | None:
        if not _lacks(self._file.state, self._entry.acted):
            return None
        fix = (
            "Pull that run's record, once it is pushed. "
            f"If it is lost, or you have pulled already, {self._unlock} accepts this one in its place."
        )
        return Diagnostic(f"this clone's record lacks {self._entry.acted}", fix, self._file.name)

    def _take(self, verb: str) -> None:
        state, me = self._file.state, Holder(whoami(), verb, timestamp(), os.getpid(), self._clone())

        for tries_left in (3, 2, 1, 0):
            entry = self._entry = self._ref.read()
            if entry.holder and entry.holder.clone != me.clone:
                fix = f"Wait for that run to end, then pull. If it is dead, {self._unlock} breaks the lock."
                raise self._refusal(f"the plan is locked on {self._ref.remote} by {entry.holder}", fix)
            if problem := self.behind:
                raise Refusal(problem, exit_code=LOCKED)
            acted = entry.acted or (Acted(state.acted_run) if state.acted_run else None)
            try:
                if taken := self._ref.swap(entry, me, acted):
                    self._entry, self._named = taken, {state.acted_run: acted}
                    return
            except GitError:
                # The remote also refuses a push while it is in the middle of taking another clone's.
                if not tries_left:
                    raise
                time.sleep(0.1)
        raise self._refusal(f"other runs keep taking the lock on {self._ref.remote}", "Run this again.")

    def _release(self) -> None:
        """A run that was named and never came to act is taken back: no record would ever have it."""
        state, acted = self._file.state, self._entry.acted
        if is_caught_up(self._file):
            acted = self._named.get(state.acted_run, acted)
        self._ref.swap(self._entry, None, acted)

    def _clone(self) -> str:
        """Containers share a path and may share a name, and a copy of a clone shares its token."""
        token = self._file.folder / "clone"
        with suppress(FileExistsError), token.open("x") as file:
            file.write(os.urandom(8).hex())
        place = f"{os.uname().nodename} {self._file.path} {token.read_text()}"
        return hashlib.sha256(os.fsencode(place)).hexdigest()[:16]

    def _refuse_if_running(self, holder: Holder) -> None:
        """Only a holder on this machine can be seen. A process that began later has merely reused its pid."""
        import psutil

        if holder.who.rpartition("@")[2] != os.uname().nodename or holder.pid == os.getpid():
            return
        with suppress(psutil.Error):
            process = psutil.Process(holder.pid)
            if process.status() != psutil.STATUS_ZOMBIE and timestamp(process.create_time()) <= holder.time:
                message = f"the lock's holder is still running here: {holder}, pid {holder.pid}"
                raise self._refusal(message, "Wait for it to end, or end it.")

    def _broken(self) -> DirectorError:
        return DirectorError(f"someone has broken this run's lock on {self._ref.remote}")

    def _refusal(self, message: str, fix: str) -> Refusal:
        return Refusal(Diagnostic(message, fix, self._file.name), exit_code=LOCKED)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except GitError as error:
            message = f"the lock on {self._ref.remote} is out of reach, so nothing was run: {error}"
            fix = "git must push there with no prompt. To go without: `director git-setup --no-lock`."
            raise Refusal(Diagnostic(message, fix, self._file.name), exit_code=1) from None


def _lacks(state: LiveState, acted: Acted | None) -> bool:
    """A record that was committed halfway through the run has its id, but not yet its row."""
    if not acted:
        return False
    rows = (row for row in state.ledger if row.acted != BLANK)
    ended = not acted.time or any((row.time, row.verb) == (acted.time, acted.verb) for row in rows)
    return state.acted_run != acted.run or not ended
