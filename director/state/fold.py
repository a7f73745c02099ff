"""Folding a run's events into Live State.

Each event sets something and none adds to it, so folding a whole run over a state that already holds
part of it gives the same result. Crash recovery relies on that. The one exception is the last event,
which appends the ledger row.
"""

from collections.abc import Callable
from typing import Any

from director.state import events as ev
from director.state.bookkeeping import from_fields, from_format_1, records_from, unpack
from director.state.cells import row_name, tidy
from director.state.ledger import RunSummary
from director.state.model import (
    BLANK,
    DELETED,
    FORMAT_1_FLAGS,
    UNTOUCHED,
    Check,
    Checkpoint,
    Claim,
    Doubt,
    Leftover,
    LiveState,
    Outcome,
    Pending,
    RowIndex,
    Status,
    StepRecord,
    key_of,
    split_key,
)

_APPLYING = ("apply", "run", "walk")
_LANDED: dict[str, Any] = {"receipt": "", "untried": False, "attempt": "", "blocks_done": 0, "cut": ""}


class Fold:
    def __init__(self, state: LiveState, started: ev.RunStarted) -> None:
        self.state = state
        self.summary = RunSummary(started)
        self._started = started
        self._rows = RowIndex(state.checks)
        self._cleared = False
        if started.verb in _APPLYING:
            # An unfinished update or teardown has nothing to resume once the plan is applied again.
            state.adopting, state.updating = state.foreign, False
            state.plan_id = state.plan_id or started.run
            self._keep_steps(lambda key: key[0].isdigit() or key.startswith(DELETED))
        elif not state.foreign:
            state.steps = state.steps or {}
        state.outdated = state.outdated or started.format == 1

    def row(self, name: str, *, exact: bool = False) -> Check | None:
        index = self._rows.find(row_name(name), exact=exact)
        return None if index is None else self.state.checks[index]

    def add(self, event: ev.Event) -> bool:
        """Returns whether the event is one that changes Live State."""
        self.summary.add(event)
        return self._add_to_step(event) or self._add_to_plan(event)

    def _add_to_step(self, event: ev.Event) -> bool:
        state, key = self.state, key_of(getattr(event, "step", ""), event.host)
        match event:
            case ev.BlockStarted():
                untried = state.step(key).untried and state.step(key).receipt == event.receipt
                self._change(key, receipt=event.receipt, blocks_done=event.blocks_done, untried=untried)
            case ev.StepActing():
                self._acting(key, event)
            case ev.StepFinished():
                self._finished(key, event)
            case ev.Checked():
                self._checked(key, event)
            case ev.StepSkipped() if state.step(key).due:
                self._change(key, due=False)
            case ev.StepNoted():
                self._change(key, **event.record)
            case ev.StepPaused():
                self._change(
                    key, **_LANDED | {"attempt": event.fingerprint, "blocks_done": event.blocks_done}
                )
            case ev.StepUndone():
                self._put(key, StepRecord(undone=True, identity=state.step(key).identity))
            case ev.Awaited():
                state.pending[key] = Pending(event.kind, event.digest, event.text, event.shown, event.given)
            case ev.Approved() if key in state.pending:
                state.pending[key] = state.pending[key]._replace(used=True)
            case ev.Confirmed():
                state.pending.pop(key, None)
                self._change(key, confirmed=event.fingerprint, confirmed_how=event.how)
            case ev.ConfirmationLapsed():
                self._change(key, confirmed="", confirmed_how="")
            case ev.OncePassed():
                self._change(key, once={**state.step(key).once, event.key: event.time})
            case ev.OnceLapsed():
                self._change(key, once={})
            case _:
                return False
        return True

    def _add_to_plan(self, event: ev.Event) -> bool:
        state = self.state
        match event:
            case ev.ValueRecorded():
                state.realized[key_of(event.name, event.host)] = event.value
            case ev.StatusChanged():
                self._status_changed(event)
            case ev.CheckpointTaken():
                self._take_checkpoint()
            case ev.PassStarted():
                self._pass_started(event)
            case ev.InputsSettled():
                state.resolved_inputs |= event.values
                state.followed = dict(event.followed)
                for name in event.stale:
                    state.realized.pop(name, None)
            case ev.LeftBehind():
                self._left_behind(event)
            case ev.LeftoverGone():
                gone = from_fields(Leftover, event.entry)
                state.left_behind = [entry for entry in state.left_behind if entry != gone]
            case ev.StepsEdited():
                self._steps_edited(event)
            case ev.RemovalBegun():
                self._removal_begun(event)
            case ev.RolledBack():
                self._rolled_back(event)
            case ev.RunEnded():
                self._run_ended(event)
            case _:
                return False
        return True

    def _acting(self, key: str, event: ev.StepActing) -> None:
        state, old, fields = self.state, self.state.step(key), event.record
        if self._started.format == 1:
            owned = {"claim": old.claim or Claim.UNSURE, "doubt": "" if old.claim else Doubt.UNFINISHED}
            fields = owned | {"digests": unpack(event.target)} if event.owns else {"claim": Claim.FOUND}
        self._remember(key)
        changes = _LANDED | {"acted": True, "finished": False, "resume": False, "undone": False}
        changes |= {"confirmed": "", "confirmed_how": "", "once": {}, "rollable": bool(state.checkpoint)}
        # The old fingerprint stays until the step finishes, so a change that failed is still a change.
        changes |= {"fingerprint": old.fingerprint or event.fingerprint, "attempt": event.fingerprint}
        self._change(key, **changes | {"identity": event.identity} | fields)
        state.last_action = f"{self._started.verb}: step {key} started its actions"
        state.acted_run = self._started.run
        self._spend_approvals(key)

    def _finished(self, key: str, event: ev.StepFinished) -> None:
        old, fields = self.state.step(key), event.record
        if self._started.format == 1 and (old.owns or event.by_hand):
            fields = {"claim": Claim.MADE, "doubt": ""}
        changes = {"acted": event.by_hand or old.acted, "finished": True, "resume": True, "due": False}
        self._change(key, **_LANDED | changes | {"fingerprint": event.fingerprint} | fields)

    def _checked(self, key: str, event: ev.Checked) -> None:
        self._cleared = False
        state, name = self.state, row_name(event.name)
        index = self._rows.find(name, exact=event.exact)
        if index is None:
            index = len(state.checks)
            state.checks.append(Check(name, tidy(event.expected)))
            self._rows.add(name, index)
        row = state.checks[index]
        if event.host:
            # The row is a sum over its hosts, and stays blank until the step sums them again.
            state.checks[index] = row.blank()
            state.host_checks.setdefault(row.name, {})[event.host] = [tidy(event.observed), event.result]
        else:
            state.checks[index] = Check(row.name, row.expected, tidy(event.observed), event.result)
            seen = state.host_checks.pop(row.name, {})
            if event.hosts:
                state.host_checks[row.name] = {host: seen.get(host, [BLANK, BLANK]) for host in event.hosts}
        rows = state.step(key).rows
        if event.digest and event.result != BLANK:
            self._change(key, rows={**rows, event.name: event.digest})
        elif event.name in rows:
            self._change(key, rows={other: rows[other] for other in rows if other != event.name})

    def _status_changed(self, event: ev.StatusChanged) -> None:
        state, started = self.state, self._started
        state.status = event.status
        state.last_action = f"{started.verb} started at {started.time}"
        if started.verb == "update" and started.status in (Status.LIVE, Status.DRIFTED):
            state.updating = state.steps is not None
        if event.status == Status.TEARING_DOWN:
            state.checkpoint, state.in_pass = None, False

    def _take_checkpoint(self) -> None:
        state = self.state
        if not state.checkpoint or state.checkpoint.run != self._started.run:
            maps = dict(state.resolved_inputs), dict(state.followed), dict(state.realized)
            state.checkpoint = Checkpoint(self._started.run, *maps, list(state.left_behind))
            self._change_all(lambda record: record.rollable, rollable=False)

    def _remember(self, key: str) -> None:
        """Keep a record as it was at the checkpoint."""
        before, record = self.state.checkpoint, self.state.step(key)
        if before and not record.rollable and (record.claim or record.finished):
            before.steps.setdefault(key, record)

    def _pass_started(self, event: ev.PassStarted) -> None:
        self.state.in_pass, self.state.pending = True, {}
        steps = set(event.steps)
        for key in [key for key in self.state.steps or {} if split_key(key)[0] in steps]:
            anew = {"due": True, "resume": False, "confirmed": "", "confirmed_how": "", "once": {}}
            self._change(key, **anew | ({} if self.state.step(key).receipt else {"blocks_done": 0}))

    def _left_behind(self, event: ev.LeftBehind) -> None:
        state = self.state
        for step in event.steps:
            why = event.why or "a value that its undo reads has changed"
            entry = Leftover(step, event.title, why, event.old_values, event.host)
            if entry not in state.left_behind:
                state.left_behind.append(entry)
            if event.afresh:
                key = key_of(step, event.host)
                self._remember(key)
                self._put(key, StepRecord(rows=state.step(key).rows))
                self._spend_approvals(key, only="inputs")

    def _steps_edited(self, event: ev.StepsEdited) -> None:
        state = self.state
        if self._started.format == 1:
            kept = (key for key in event.steps if key not in FORMAT_1_FLAGS)
            state.steps = {key: from_format_1(event.steps[key]) for key in kept}
            return
        state.steps, state.outdated = records_from(event.steps), state.outdated and not event.upgraded
        if state.checkpoint:
            state.checkpoint.steps = records_from(event.earlier)

    def _removal_begun(self, event: ev.RemovalBegun) -> None:
        self._clear_results()
        for step in event.steps:
            self._change(key_of(step, event.host), finished=False)

    def _rolled_back(self, event: ev.RolledBack) -> None:
        state = self.state
        state.steps = records_from(event.steps)
        state.resolved_inputs, state.followed = dict(event.resolved_inputs), dict(event.followed)
        state.realized = dict(event.realized)
        state.left_behind = [from_fields(Leftover, entry) for entry in event.left_behind]
        state.checkpoint, state.in_pass, state.pending = None, False, {}

    def _run_ended(self, event: ev.RunEnded) -> None:
        state, verb = self.state, self._started.verb
        if event.outcome == Outcome.UNCHECKED:
            return
        news = self.summary.is_news(event, state.ledger)
        state.status, state.last_action = event.status, tidy(f"{verb}: {event.summary}")
        if event.verified:
            state.last_verified = event.time
        done = event.outcome == Outcome.DONE
        if done and verb == "teardown" and event.status == Status.GONE:
            self._clear_results()
            state.realized, state.steps, state.pending = {}, {}, {}
            state.applied, state.adopting, state.updating = "", False, False
        elif done and verb == "update" and state.steps is not None:
            self._keep_steps(lambda key: not key.startswith("update"))
            state.updating = False
        elif done and verb in _APPLYING and event.status == Status.LIVE:
            self._change_all(lambda record: record.resume or record.rollable, resume=False, rollable=False)
            state.applied, state.checkpoint, state.pending = self._started.digest, None, {}
            state.adopting = state.in_pass = False
        if news:
            state.ledger.append(self.summary.row(event))

    def _spend_approvals(self, key: str, only: str = "") -> None:
        """An approval is used once. A step that acts also has to be confirmed anew."""
        pending = self.state.pending
        for name in [name for name, gate in pending.items() if gate.used or name == key]:
            if only in ("", name):
                del pending[name]

    def _clear_results(self) -> None:
        if not self._cleared:
            self.state.checks[:] = [check.blank() for check in self.state.checks]
            self.state.host_checks = {}
        self._cleared = True

    def _change(self, key: str, **changes: Any) -> None:
        self._put(key, self.state.step(key)._replace(**changes))

    def _change_all(self, wanted: Callable[[StepRecord], bool], **changes: Any) -> None:
        for key in [key for key, record in (self.state.steps or {}).items() if wanted(record)]:
            self._change(key, **changes)

    def _put(self, key: str, record: StepRecord) -> None:
        steps = self.state.steps
        # Writing `steps` into another tool's record would claim that nothing in it had acted.
        if steps is not None and record == UNTOUCHED:
            steps.pop(key, None)
        elif steps is not None:
            steps[key] = record

    def _keep_steps(self, keep: Callable[[str], bool]) -> None:
        self.state.steps = {key: record for key, record in (self.state.steps or {}).items() if keep(key)}
