"""Folding a run's events into Live State. Every change to a record is one of the transitions here.

Each event sets something and none adds to it, so folding a whole run over a state that already holds
part of it gives the same result. Crash recovery relies on that. The one exception is the last event,
which appends the ledger row.
"""

import zlib
from collections.abc import Callable
from typing import Any

from director.plan import ids
from director.plan.model import DELETED
from director.state import events as ev
from director.state.bookkeeping import from_fields, records_from
from director.state.cells import row_name, tidy
from director.state.keys import At, key_of, number_of
from director.state.ledger import RunSummary
from director.state.model import (
    BLANK,
    UNTOUCHED,
    Approval,
    Attempt,
    Check,
    Checkpoint,
    Leftover,
    LiveState,
    Outcome,
    Pending,
    Phase,
    Place,
    RowIndex,
    Scope,
    Signature,
    Status,
    StepRecord,
    Thing,
    WayBack,
)

_APPLYING = ("apply", "run", "walk")
_UNCONFIRMED: dict[str, Any] = {"confirmed": "", "confirmed_how": "", "once": {}}


class Fold:
    def __init__(self, state: LiveState, started: ev.RunStarted) -> None:
        self.state = state
        self.summary = RunSummary(started)
        self._started = started
        self._rows = RowIndex(state.checks)
        self._cleared: set[str | None] = set()
        # The keys of `_indexed`, by the outermost call that each may be in.
        self._by_call: dict[str, dict[At, None]] = {}
        self._indexed: object = None
        if started.verb in _APPLYING:
            # An unfinished update or teardown has nothing to resume once the plan is applied again.
            state.adopting, state.updating = state.foreign, False
            state.plan_id = state.plan_id or started.run
            self._keep_steps(_is_numbered)
        elif not state.foreign:
            state.steps = state.steps or {}

    def row(self, name: str, *, exact: bool = False) -> Check | None:
        index = self._rows.find(row_name(name), exact=exact)
        return None if index is None else self.state.checks[index]

    def records_within(self, prefix: str) -> list[tuple[At, StepRecord]]:
        """Those of one call, without looking at the thousands of others. With no prefix, all of them."""
        steps = self.state.steps or {}
        if not prefix:
            return self.state.records()
        if self._indexed is not steps:
            self._indexed, self._by_call = steps, {}
            for at in list(steps):
                self._by_call.setdefault(ids.outermost(at.step), {})[at] = None
        keys = list(self._by_call.get(ids.outermost(prefix), ()))
        return [(at, steps[at]) for at in keys if at in steps and ids.is_within(prefix, at.step)]

    def add(self, event: ev.Event) -> bool:
        """Returns whether the event is one that changes Live State."""
        self.summary.add(event)
        at = At(getattr(event, "step", ""), event.host)
        if isinstance(event, ev.Checked) and event.within:
            at = At(at.step, at.host.removesuffix(event.within).rstrip())
        return (
            self._add_to_attempt(at, event)
            or self._add_to_things(at, event)
            or self._add_to_evidence(at, event)
            or self._add_to_plan(event)
        )

    def _add_to_attempt(self, at: At, event: ev.Event) -> bool:
        record = self.state.step(at)
        # When a run is folded a second time, its attempt may have finished already.
        attempt = record.open or record.done or Attempt()
        match event:
            case ev.StepNamed():
                self._change(at, title=event.title, identity=event.identity, undos=event.undos)
            case ev.StepActing():
                self._acting(at, event)
            case ev.BlockStarted():
                phase = attempt.phase if attempt.receipt == event.receipt and attempt.phase else Phase.RUNNING
                self._change(
                    at,
                    open=attempt._replace(phase=phase, receipt=event.receipt, blocks_done=event.blocks_done),
                )
            case ev.ValueRecorded():
                self._recorded(at, event)
            case ev.StepPaused():
                self._change(at, open=_idle(attempt, Phase.PAUSED, event.blocks_done))
            case ev.AttemptEnded() if event.phase:
                self._change(at, open=_idle(attempt, event.phase))
            case ev.AttemptEnded():
                self._change(at, open=None, way_back=None)
            case ev.StepFinished():
                done = from_fields(Attempt, event.attempt) if event.attempt else _idle(attempt, "")
                self.state.counter = max(self.state.counter, done.number)
                self._change(at, done=done._replace(values={}), open=None, hidden="")
            case ev.StepPassed():
                self._change(at, passed=self.state.open_pass)
            case ev.ChangeHidden():
                self._change(at, hidden=event.text)
            case ev.ChangeAccepted():
                self._change(at, done=from_fields(Attempt, event.attempt), hidden="")
            case ev.FileWritten():
                back = record.way_back
                if back and event.backup and event.path not in back.backups:
                    back = back._replace(backups={**back.backups, event.path: event.backup})
                self._change(at, files={**record.files, event.key: event.digest}, way_back=back)
            case ev.FileRestored() if record.way_back:
                backups = {path: it for path, it in record.way_back.backups.items() if path != event.path}
                self._change(at, files={}, way_back=record.way_back._replace(backups=backups))
            case _:
                return False
        return True

    def _add_to_things(self, at: At, event: ev.Event) -> bool:
        state = self.state
        match event:
            case ev.ScopeBound():
                state.scopes[event.digest] = from_fields(Scope, event.scope)
            case ev.PlaceBound():
                state.places[event.digest] = from_fields(Place, event.place)
            case ev.Claimed():
                self._put_thing(at, from_fields(Thing, event.thing))
            case ev.LeftBehind():
                at = At(event.steps[0], event.host)
                if thing := state.step(at).thing(event.thing):
                    self._put_thing(at, thing._replace(left=event.why, shown=event.old_values, undone=()))
                elif not event.thing:
                    entry = Leftover(at.step, event.title, event.why, event.old_values, at.host)
                    state.noted = [*(it for it in state.noted if it != entry), entry]
            case ev.StepUndone():
                if (thing := state.step(at).thing(event.thing)) and event.part not in thing.undone:
                    self._put_thing(at, thing._replace(undone=(*thing.undone, event.part)))
            case ev.ThingGone():
                self._drop_things(at, [event.thing])
            case ev.RecordsCleared():
                self._clear_records(at, event.prefix)
            case ev.Forgotten():
                self._drop_things(at, event.things)
                noted = number_of(at.step), at.host
                state.noted = [it for it in state.noted if event.things or (it.step, it.host) != noted]
                state.acted_run = self._started.run
            case _:
                return False
        return True

    def _add_to_evidence(self, at: At, event: ev.Event) -> bool:
        state = self.state
        match event:
            case ev.Checked():
                self._checked(at, event)
            case ev.Awaited():
                state.pending[at] = _pending(event)
            case ev.Approved() if at in state.pending or event.approval:
                if at in state.pending:
                    state.pending[at] = state.pending[at]._replace(used=True)
                if event.approval:
                    approval = from_fields(Approval, event.approval)
                    state.approvals[approval.wait] = approval
            case ev.Confirmed():
                state.pending.pop(at, None)
                self._change(at, confirmed=event.fingerprint, confirmed_how=event.how)
            case ev.ConfirmationLapsed():
                self._change(at, confirmed="", confirmed_how="")
            case ev.OncePassed():
                self._change(at, once={**state.step(at).once, event.key: event.time})
            case ev.OnceLapsed():
                self._change(at, once={})
            case _:
                return False
        return True

    def _add_to_plan(self, event: ev.Event) -> bool:
        state = self.state
        match event:
            case ev.StatusChanged():
                self._status_changed(event)
            case ev.CheckpointTaken():
                state.checkpoint = state.checkpoint or state.values_now()
            case ev.PassStarted():
                self._pass_started(event)
            case ev.PassGivenUp():
                state.open_pass = 0
            case ev.FinallyDue():
                state.final_due, state.final_values = event.due, None
            case ev.ValuesMoved():
                now = from_fields(Checkpoint, event.values)
                state.resolved_inputs, state.kept = dict(now.resolved_inputs), dict(now.kept)
                state.realized = dict(now.realized)
                state.checkpoint = from_fields(Checkpoint, event.checkpoint) if event.checkpoint else None
            case ev.InputsSettled():
                state.resolved_inputs |= event.values
                state.followed = dict(event.followed)
                self._drop_values(event.stale)
            case ev.ValuesDropped():
                self._drop_values(event.keys)
            case ev.ValuesKept():
                state.kept |= event.values
            case ev.FilesWatched():
                state.watched = dict(event.digests)
            case ev.StepsEdited():
                state.steps = records_from(event.steps)
                state.outdated = 0 if event.upgraded else state.outdated
            case ev.RemovalBegun():
                self._removal_begun(event)
            case ev.RolledBack():
                self._keep_for_finally()
                state.steps, state.kept = records_from(event.steps), dict(event.kept)
                state.resolved_inputs, state.followed = dict(event.resolved_inputs), dict(event.followed)
                state.realized = dict(event.realized)
                state.checkpoint, state.open_pass, state.pending = None, 0, {}
            case ev.RunEnded():
                self._run_ended(event)
            case _:
                return False
        return True

    def _acting(self, at: At, event: ev.StepActing) -> None:
        state, old, attempt = self.state, self.state.step(at), from_fields(Attempt, event.attempt)
        back = old.way_back
        if not back and state.checkpoint and _is_numbered(at):
            back = WayBack(_idle(attempt, ""), old.done, old.things)
        self._change(at, open=attempt, way_back=back, **_UNCONFIRMED)
        if event.thing:
            self._put_thing(at, from_fields(Thing, event.thing))
        state.counter = max(state.counter, attempt.number)
        # After a Finally that is cut off, it must still say how the pass ended.
        if self._started.verb != "finally":
            state.last_action = f"{self._started.verb}: step {at} started its actions"
        state.acted_run = self._started.run
        # An approval is used once.
        for name in [name for name, gate in state.pending.items() if gate.used or name == at]:
            del state.pending[name]

    def _recorded(self, at: At, event: ev.ValueRecorded) -> None:
        self.state.realized[key_of(event.name, event.host)] = event.value
        if (gate := self.state.pending.get(at)) and gate.kind == "answer":
            del self.state.pending[at]
        record, value = self.state.step(at), {event.variable: event.value}
        if record.open and event.variable:
            self._change(at, open=record.open._replace(values={**record.open.values, **value}))
            if thing := record.thing(record.open.thing):
                self._put_thing(at, thing._replace(values={**thing.values, **value}))
        if (back := record.way_back) and event.variable:
            # An attempt may assign a variable twice, but a later one never replaces the first's value.
            is_first = bool(record.open and record.open.number == back.first.number)
            values = {**back.first.values, **value} if is_first else {**value, **back.first.values}
            self._change(at, way_back=back._replace(first=back.first._replace(values=values)))

    def _checked(self, at: At, event: ev.Checked) -> None:
        self._cleared.clear()
        state, name = self.state, row_name(event.name)
        index = self._rows.find(name, exact=event.exact)
        if index is None:
            index = len(state.checks)
            state.checks.append(Check(name, tidy(event.expected)))
            self._rows.add(name, index)
        row = state.checks[index]
        if event.digest:
            row = self._with_todays_expected(row, tidy(event.expected))
        if event.host:
            # The row is a sum over its hosts, and stays blank until the step sums them again.
            state.checks[index] = row.blank()
            state.host_checks.setdefault(row.name, {})[event.host] = [tidy(event.observed), event.result]
        else:
            state.checks[index] = Check(row.name, row.expected, tidy(event.observed), event.result)
            seen = state.host_checks.pop(row.name, {})
            if event.hosts:
                state.host_checks[row.name] = {host: seen.get(host, [BLANK, BLANK]) for host in event.hosts}
        rows = state.step(at).rows
        if event.digest and event.result != BLANK:
            self._change(at, rows={**rows, event.name: event.digest})
        elif event.name in rows:
            self._change(at, rows={other: rows[other] for other in rows if other != event.name})

    def _with_todays_expected(self, row: Check, expected: str) -> Check:
        digest = f"{zlib.crc32(expected.encode()):08x}"
        before, self.state.expected[row.name] = self.state.expected.get(row.name, digest), digest
        return row if before == digest else row._replace(expected=expected)

    def _status_changed(self, event: ev.StatusChanged) -> None:
        state, started = self.state, self._started
        state.status = event.status
        state.last_action = f"{started.verb} started at {started.time}"
        if started.verb == "update" and started.status in (Status.LIVE, Status.DRIFTED):
            state.updating = state.steps is not None

    def _pass_started(self, event: ev.PassStarted) -> None:
        state = self.state
        state.open_pass, state.counter = event.number, max(state.counter, event.number)
        state.pending, state.kept = {}, {}
        if event.forgets:
            state.resolved_inputs = {}
        for at, record in state.records():
            self._change(at, **_UNCONFIRMED)
            if record.open and record.open.phase == Phase.PAUSED:
                self._change(at, open=_idle(record.open, Phase.FAILED))

    def _removal_begun(self, event: ev.RemovalBegun) -> None:
        self._clear_results(None if event.everywhere else event.host)
        for at in (At(step, event.host) for step in event.steps):
            record = self.state.step(at)
            if record.done and not record.open:
                self._change(at, open=_idle(record.done, Phase.UNDONE), passed=0)

    def _run_ended(self, event: ev.RunEnded) -> None:
        state, verb = self.state, self._started.verb
        if event.outcome == Outcome.UNCHECKED:
            return
        news = self.summary.is_news(event, state.ledger)
        state.status, state.last_action = event.status, tidy(f"{verb}: {event.summary}")
        if event.verified:
            state.last_verified = event.time
        if event.outcome == Outcome.DONE and verb == "teardown":
            self._torn_down(gone=event.status == Status.GONE)
        elif event.outcome == Outcome.DONE and verb == "update" and state.steps is not None:
            self._keep_steps(lambda at: at.step != "update")
            state.updating = False
        elif event.outcome == Outcome.DONE and verb in _APPLYING:
            self._applied(live=event.status in (Status.LIVE, Status.DONE))
        if news:
            state.ledger.append(self.summary.row(event))

    def _applied(self, *, live: bool) -> None:
        state = self.state
        self._end_checkpoint()
        self._keep_steps(_is_numbered)
        if live:
            state.applied, state.pending, state.adopting = self._started.digest, {}, False
            state.live_at, state.open_pass = state.counter, 0

    def _torn_down(self, *, gone: bool) -> None:
        state = self.state
        self._end_checkpoint()
        self._keep_steps(_is_numbered)
        if not gone:
            return
        self._clear_results(None)
        for at, _ in state.records():
            self._keep_only_things(at)
        self._keep_for_finally()
        state.realized, state.pending, state.kept, state.watched = {}, {}, {}, {}
        state.applied, state.adopting, state.updating, state.open_pass = "", False, False, 0

    def _keep_only_things(self, at: At) -> None:
        record = self.state.step(at)
        things = tuple(thing for thing in record.things if thing.owned)
        kept = StepRecord(record.title, record.identity, record.undos, record.misnumbered, things=things)
        self._put(at, kept if things or record.misnumbered else UNTOUCHED)

    def _clear_records(self, at: At, prefix: str) -> None:
        state = self.state
        self._keep_only_things(at)
        for inner, _ in self.records_within(prefix) if prefix else ():
            self._keep_only_things(inner)
        for values in (state.resolved_inputs, state.realized, state.kept) if prefix else ():
            for key in [key for key in values if key.startswith(prefix)]:
                del values[key]

    def _keep_for_finally(self) -> None:
        if self.state.final_due and not self.state.final_values:
            self.state.final_values = self.state.values_now()

    def _end_checkpoint(self) -> None:
        self.state.checkpoint = None
        for at, record in self.state.records():
            if record.way_back:
                self._change(at, way_back=None)

    def _clear_results(self, host: str | None) -> None:
        """On one host, or with None on all."""
        state = self.state
        if host in self._cleared:
            return
        self._cleared.add(host)
        for index, check in enumerate(state.checks):
            if host is None or host in state.host_checks.get(check.name, ()):
                state.checks[index] = check.blank()
                state.host_checks.get(check.name, {}).pop(host or "", [])
        if host is None:
            state.host_checks = {}

    def _drop_values(self, keys: list[str]) -> None:
        for key in keys:
            self.state.realized.pop(key, None)

    def _put_thing(self, at: At, thing: Thing) -> None:
        things = {other.id: other for other in self.state.step(at).things} | {thing.id: thing}
        self._change(at, things=tuple(sorted(things.values(), key=lambda other: other.number)))

    def _drop_things(self, at: At, names: list[str]) -> None:
        record = self.state.step(at)
        things = tuple(thing for thing in record.things if thing.id not in names)
        spent = at.step.startswith(DELETED) and not (things or record.misnumbered)
        self._put(at, UNTOUCHED if spent else record._replace(things=things))

    def _change(self, at: At, **changes: Any) -> None:
        self._put(at, self.state.step(at)._replace(**changes))

    def _put(self, at: At, record: StepRecord) -> None:
        steps = self.state.steps
        # Writing `steps` into another tool's record would claim that nothing in it had acted.
        if steps is not None and record == UNTOUCHED:
            steps.pop(at, None)
        elif steps is not None:
            if steps is self._indexed and at not in steps:
                self._by_call.setdefault(ids.outermost(at.step), {})[at] = None
            steps[at] = record

    def _keep_steps(self, keep: Callable[[At], bool]) -> None:
        self.state.steps = {at: record for at, record in self.state.records() if keep(at)}


def _pending(event: ev.Awaited) -> Pending:
    return Pending(
        event.kind,
        event.digest,
        event.text,
        event.shown,
        event.given,
        since=event.since,
        expires=event.expires,
        wait=event.wait,
        needed=event.needed,
        signatures=tuple(from_fields(Signature, it) for it in event.signatures),
    )


def _is_numbered(at: At) -> bool:
    return at.step[0].isdigit() or at.step.startswith(DELETED)


def _idle(attempt: Attempt, phase: str, blocks_done: int = 0) -> Attempt:
    return attempt._replace(phase=phase, receipt="", blocks_done=blocks_done)
