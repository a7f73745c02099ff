"""Catching the plan file up with a run that was killed, or that couldn't save it."""

from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from director.plan.diagnostics import Diagnostic, Refusal
from director.state import events as ev
from director.state import migrate
from director.state.cells import tidy
from director.state.fold import Fold
from director.state.journal import Journal, closing_digest, read_lines, read_run, run_files
from director.state.lock import hold_lock
from director.state.model import BLANK, LiveState, Outcome, Status
from director.state.plan_file import PlanFile

_FILE_WINS = "so the file is taken as it stands"
# By these a person has chosen the file's record over whatever ran before.
_SETTLING = ("reset", "unlock")


def timestamp(seconds: float | None = None) -> str:
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def catch_up(file: PlanFile) -> list[Diagnostic]:
    """Bring the file up to date with the journal, and return any warning. Call it with the lock held."""
    path = _unclosed_run(file)
    if path is None:
        return []
    events = read_run(path)
    started = events[0] if events else None
    message = ""
    try:
        with closing(Journal(path)) as journal:
            if isinstance(started, ev.RunStarted):
                state = _replay(file, started, events, journal)
                if state:
                    journal.append(ev.Saving(state.digest()))
                    file.save(state)
                outcome = "is caught up from its journal" if state else f"has changed since, {_FILE_WINS}"
                message = f"the {started.verb} of {started.time} never finished saving; Live State {outcome}"
            journal.append(ev.Saved(file.state.digest(), final=True))
    except OSError as error:
        message = f"the last run's record is in {path}, and can't be written to the plan: {error.strerror}"
        raise Refusal(Diagnostic(message, "Mend that, then run this again.", file.name)) from None
    fix = f"`director log {file.name}` shows what that run did."
    return [Diagnostic(message, fix, file.name, severity="warning")] if message else []


def catch_up_if_idle(file: PlanFile) -> list[Diagnostic]:
    """For commands that only read: a run in progress, or a plan that can't be written, is left alone."""
    if _unclosed_run(file):
        with suppress(Refusal):
            file.require_writable()
            with hold_lock(file, "status", None):
                file.refresh()
                return catch_up(file)
    return []


def is_caught_up(file: PlanFile) -> bool:
    return _unclosed_run(file) is None


def changed_since_last_run(file: PlanFile) -> list[Diagnostic]:
    runs = _recorded_runs(file)
    if (
        not runs
        or closing_digest(runs[-1]) in (None, *_digests(file))
        or _went_on_elsewhere(file.state, runs)
    ):
        return []
    message = f"Live State is not what the last run here left (a checkout or an edit?), {_FILE_WINS}"
    return [
        Diagnostic(message, f"`director log {file.name}` shows what ran here.", file.name, severity="warning")
    ]


def lacking_run(file: PlanFile) -> ev.RunStarted | None:
    """The last run that acted here, if the file knows nothing of it, as on an older branch."""
    state = file.state
    for path in reversed(_recorded_runs(file)):
        verb = path.stem.partition("-")[2]
        if verb == "verify" or not (verb in (*_SETTLING, "forget") or b'"step_acting"' in path.read_bytes()):
            continue
        events = read_run(path)
        started = events[0] if events else None
        if (
            verb in _SETTLING
            or not isinstance(started, ev.RunStarted)
            or started.run == state.acted_run != ""
        ):
            return None
        acted = {(row.time, row.who, row.verb) for row in state.ledger if row.acted != BLANK}
        gone = any(isinstance(event, ev.RunEnded) and event.status == Status.GONE for event in events)
        # A clean template in place of a plan that was torn down has lost nothing.
        if (started.time, tidy(started.who), started.verb) in acted or (gone and not state.up):
            return None
        return started
    return None


def _went_on_elsewhere(state: LiveState, runs: list[Path]) -> bool:
    """As after a pull: the record has the last run that acted here, and then one that didn't run here."""
    rows = {(row.time, row.who, row.verb) for row in state.ledger}
    # Times are in seconds, so the row of a run that only waited may look the same.
    acted = {(row.time, row.who, row.verb) for row in state.ledger if row.acted != BLANK}
    verified, since, others = state.last_verified, "", set(rows)
    for events in map(read_run, reversed(runs)):
        if not (events and isinstance(started := events[0], ev.RunStarted)):
            continue
        own = started.time, tidy(started.who), started.verb
        if any(isinstance(event, ev.RunEnded) and event.time == verified for event in events):
            verified = BLANK
        if any(isinstance(event, ev.StepActing) for event in events):
            if own not in acted:
                return False
            since = started.time
        others.discard(own)
        if since:
            break
    return any(time >= since for time in (verified, *(row[0] for row in others)) if time != BLANK)


def _recorded_runs(file: PlanFile) -> list[Path]:
    """A walk is in the journal alone, and must never be written into the file."""
    return [path for path in run_files(file) if not path.stem.endswith("-walk")]


def _digests(file: PlanFile) -> list[str]:
    section = file.section
    if file.state is not section.state:
        return [file.state.digest()]
    return [file.state.digest(), *migrate.digests(section.older, file.state, len(section.misplaced))]


def _unclosed_run(file: PlanFile) -> Path | None:
    runs = _recorded_runs(file)
    return runs[-1] if runs and closing_digest(runs[-1]) is None else None


def _replay(
    file: PlanFile, started: ev.RunStarted, events: list[ev.Event], journal: Journal
) -> LiveState | None:
    """The state at the run's end, or None if the file isn't one that the run could have left."""
    # For each state that may be on disk, whether it already holds the run's end.
    on_disk: dict[str, bool] = {}
    ended = False
    for event in events:
        ended = ended or isinstance(event, ev.RunEnded)
        if isinstance(event, ev.Saved):
            on_disk.clear()
        if isinstance(event, ev.Saved | ev.Saving):
            on_disk[event.digest] = ended
    holds_end = next((on_disk[digest] for digest in _digests(file) if digest in on_disk), None)
    if holds_end is None:
        return None if on_disk else file.state
    if holds_end:
        return file.state

    fold = Fold(file.state.copy(), started)
    if started.format < ev.FORMAT:
        migrate.replay(fold, file.section.older, read_lines(journal.path))
    else:
        for event in events:
            fold.add(event)
    if not ended:
        steps = [
            event.step
            for event in events
            if isinstance(event, ev.StepActing | ev.StepSkipped | ev.BlockEnded)
        ]
        underway = any(isinstance(event, ev.StatusChanged) for event in events)
        summary = f"killed at step {steps[-1]}" if steps else "killed before its first step"
        time = timestamp(journal.path.stat().st_mtime)
        end = ev.RunEnded(Outcome.KILLED, Status.FAILED if underway else started.status, summary, time)
        journal.append(end)
        fold.add(end)
    return fold.state
