"""Keeping a run's record: each event goes to the journal at once, and to the plan file soon after."""

import threading
import time
from dataclasses import replace

from director.plan.diagnostics import Diagnostic, Refusal
from director.state import events as ev
from director.state.fold import Fold
from director.state.journal import Journal, prune
from director.state.plan_file import PlanFile
from director.state.section import section_text

# With the time that a save takes, this keeps the plan within a quarter of a second of the journal.
_SAVE_EVERY = 0.18
# A record of thousands of items is saved less often, or saving would cost the square of their number.
_REST_AFTER_SAVING = 20


class Store:
    """Where a run's events go. This one writes nothing: they are folded into a copy of Live State."""

    # Set once the journal has failed: nothing more may act, since it couldn't be recorded.
    broken: Diagnostic | None = None
    # Set while the last attempt to save the plan has failed.
    unwritable: Diagnostic | None = None
    durable = False

    def __init__(self, file: PlanFile, started: ev.RunStarted) -> None:
        self.fold = Fold(file.state.copy(), started)
        self._events_lock = threading.Lock()

    def record(self, event: ev.Event) -> None:
        with self._events_lock:
            self.fold.add(event)

    def sync(self) -> None:
        """Make what has been recorded survive a power cut."""

    def save(self) -> None:
        """Bring the plan file up to date now."""

    def close(self, ended: ev.RunEnded) -> list[Diagnostic]:
        """Record the run's end, and return what its user must be told about the record."""
        self.record(ended)
        return []


class Recorder(Store):
    durable = True

    def __init__(self, file: PlanFile, started: ev.RunStarted) -> None:
        super().__init__(file, started)
        self._file = file
        self._save_lock = threading.Lock()
        self._unsaved = False
        self._overwrote = False
        try:
            self._journal = Journal.begin(file, started.verb)
            self._journal.append(started)
            self._journal.append(ev.Saved(file.state.digest()))
        except OSError as error:
            message = f"the journal can't be written: {error.strerror}"
            raise Refusal(
                Diagnostic(message, "Free some space or mend the permissions.", file.name)
            ) from None
        self._closing = threading.Event()
        self._saver = threading.Thread(target=self._keep_saving, daemon=True)
        self._saver.start()

    def record(self, event: ev.Event) -> None:
        with self._events_lock:
            self._append(event)
            self._unsaved = self.fold.add(event) or self._unsaved

    def sync(self) -> None:
        try:
            self._journal.sync()
        except OSError as error:
            self._break(error)

    def save(self, *, final: bool = False) -> None:
        with self._save_lock:
            with self._events_lock:
                if not self._unsaved:
                    return
                state, self._unsaved = self.fold.state.copy(), False
            digest = state.digest()
            self.record(ev.Saving(digest))
            try:
                self._overwrote = self._file.save(state) or self._overwrote
            except (OSError, Refusal) as error:
                self._unsaved = True
                message = f"the plan can't be written: {getattr(error, 'strerror', error)}"
                self.unwritable = Diagnostic(message, "Mend that, then run this again.", self._file.name)
            else:
                self.unwritable = None
                self.record(ev.Saved(digest, final))

    def close(self, ended: ev.RunEnded) -> list[Diagnostic]:
        self._closing.set()
        self._saver.join()
        self.record(ended)
        self.save(final=True)
        self.sync()
        self._journal.close()
        if self.unwritable:
            return [replace(self.unwritable, fix=self._way_out())]
        prune(self._file)
        if self._overwrote:
            message = "Live State was changed during the run; it now holds what this run observed"
            return [
                Diagnostic(message, "Your edits outside it are kept.", self._file.name, severity="warning")
            ]
        return []

    def _way_out(self) -> str:
        if not self.broken:
            return (
                f"Nothing is lost: the record is in {self._journal.path}. "
                f"Mend the cause, then run `director status {self._file.name}` to write it into the plan."
            )
        text = section_text(self.fold.state)
        return f"The journal is incomplete too. Mend the cause, then put this in Live State:\n\n{text}"

    def _break(self, error: OSError) -> None:
        message = f"the journal {self._journal.path} can't be written: {error.strerror}"
        self.broken = Diagnostic(message, "Free some space, then run this again.", self._file.name)

    def _append(self, event: ev.Event) -> None:
        try:
            self._journal.append(event)
        except OSError as error:
            self._break(error)

    def _keep_saving(self) -> None:
        cost = 0.0
        while not self._closing.wait(max(_SAVE_EVERY, cost * _REST_AFTER_SAVING)):
            began = time.thread_time()
            self.save()
            cost = time.thread_time() - began
