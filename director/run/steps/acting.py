"""Running a step's actions, and keeping its record true whenever and however they stop."""

import os
from types import TracebackType
from typing import Self

from director.plan.model import Block, StepKind
from director.run.steps import claims
from director.run.steps.active import ActiveStep, require_runnable
from director.run.steps.blocks import BlockResult, Lost, run_block
from director.run.steps.decision import Act
from director.run.steps.files import read_file, write_file
from director.run.steps.flight import cut_short, finish, name_unknown_attempt, never_started
from director.run.steps.observing import Seen, file_claims, file_key
from director.run.steps.values import Attempt, record_values
from director.state import events as ev
from director.state.model import Claim, Doubt, key_of

# A found file that has been overwritten, so that its old text is kept only once.
_BACKED_UP = "backed up"


class Acting:
    def __init__(self, active: ActiveStep, decision: Act, seen: Seen, fingerprint: str) -> None:
        self._active, self._site, self._step, self._run = active, active.site, active.step, active.site.run
        self._decision, self._seen, self._fingerprint = decision, seen, fingerprint
        record = self._site.record(self._step)
        # A thing that was finished, and has since been seen to be gone, can't be orphaned.
        may_orphan = active.lasting and record.owns and not (record.finished and seen.gone)
        self.attempt = Attempt(may_orphan and not decision.blocks_done, _new_receipt())
        self._receipt_used = False

    def __enter__(self) -> Self:
        if remote := self._run.deployment.remote:
            remote.before_acting(self._run.started)
        if not self._decision.blocks_done:
            self._start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        site, step = self._site, self._step
        if not (error and site.record(step).receipt):
            return
        if not isinstance(error, Lost):
            cut_short(self._active, self.attempt.cut, self.attempt.recorded)
        elif not error.started:
            never_started(site, step)
        # Otherwise the block goes on at its host, and the next run collects its receipt.

    def run(self, block: Block, index: int) -> BlockResult:
        """Run an action, again after a failure if it says so, but never when its outcome is unknown."""
        site, step, attempt = self._site, self._step, self.attempt
        for tried in range(1, block.retries + 1):
            result = self._try(block, index)
            if not result.failure or attempt.cut:
                return result
            site.emit(ev.Remark(step.id, f"try {tried} of {block.retries + 1} failed ({result.failure})"))
            self._run.ports.cancel.sleep(block.delay)
            attempt.may_orphan, attempt.recorded = self._active.lasting, set()
        return self._try(block, index)

    def finish(self) -> None:
        finish(self._active, self._fingerprint)

    def _try(self, block: Block, index: int) -> BlockResult:
        site, step = self._site, self._step
        if block.write:
            return self._write(block)
        require_runnable(site, step, block)
        self._run.ports.cancel.check()
        if self._receipt_used:
            self.attempt.receipt = _new_receipt()
        self._receipt_used = True
        site.emit(ev.BlockStarted(step.id, block.line, block.code, self.attempt.receipt, index))
        return run_block(self._active, block, attempt=self.attempt)

    def _write(self, block: Block) -> BlockResult:
        site, step = self._site, self._step
        # An earlier action of the step may have changed the file, or a variable in it.
        first = block is self._active.actions[0]
        state = (first and self._seen.files.get(block)) or read_file(site, step, block)
        key, record = file_key(self._active, state), site.record(step)
        if key not in record.files:
            site.note(step, files={**record.files, key: Claim.MADE if state.text is None else Claim.FOUND})
            if state.text is not None and record.owns:
                site.note(step, claim=Claim.UNSURE, doubt=Doubt.REMADE)
        site.note(step, untried=False)
        theirs = site.record(step).files[key] == Claim.FOUND
        result = write_file(site, step, block, state, back_up=theirs)
        if theirs and not result.failure and not state.matches:
            site.note(step, files={**site.record(step).files, key: _BACKED_UP})
        record_values(self._active, self.attempt, passed=not result.failure, by=block)
        return result

    def _start(self) -> None:
        site, step, active, run = self._site, self._step, self._active, self._run
        # A step whose first action can't start must not be recorded as having acted.
        first = active.actions[0]
        if first is active.sequence[0] and active.holds(first.branch):
            require_runnable(site, step, first)
        run.ports.cancel.check()
        run.require_record(sync=False)
        record = site.record(step)
        if record.cut and active.lasting and not run.verb.removes:
            name_unknown_attempt(active, self._seen.gone)
        self._lapse_once_passes()
        if run.verb.removes:
            self._begin_removal()
        fields = {"receipt": self.attempt.receipt, "untried": not record.acted} | self._claim()
        if step.id in run.deployment.leaders:
            fields["turn"] = self.attempt.receipt[:6]
        identity = fields.pop("identity", "")
        owns = fields.get("claim") != Claim.FOUND
        site.emit(
            ev.StepActing(
                step.id, self._decision.reason, self._fingerprint, owns, str(identity), record=fields
            )
        )
        run.require_record(sync=active.lasting or run.verb.removes)

    def _claim(self) -> dict[str, object]:
        active, seen, record = self._active, self._seen, self._site.record(self._step)
        if active.kind is not StepKind.NUMBERED:
            return claims.ties(active, found=False)
        files = file_claims(active, seen)
        theirs = any(claim != Claim.MADE for claim in files.values()) or bool(
            seen.observed and not record.claim
        )
        claim, doubt = claims.on_acting(record, there=seen.there, theirs=theirs, blind=seen.blind)
        fields = claims.ties(active, found=claim == Claim.FOUND) | {"claim": claim, "doubt": doubt}
        return fields | {"files": files} if files else fields

    def _begin_removal(self) -> None:
        """What an undo has begun to remove must be made again by the next apply."""
        run, step, host = self._run, self._step, self._site.host
        guarded = run.flow.undos if self._active.kind is StepKind.TEARDOWN else run.flow.rollbacks
        undone = step.undoes or [other.id for other in run.plan.steps if other.id not in guarded]
        for place in {"", host}:
            finished = [other for other in undone if run.state.step(key_of(other, place)).finished]
            run.log.emit(ev.RemovalBegun(finished), place)

    def _lapse_once_passes(self) -> None:
        """A `once` pass at step 2 goes when step 1 acts or step 3 acts again, but not at step 3's first."""
        site, step, run = self._site, self._step, self._run
        again = site.record(step).acted or not run.verb.applies
        for other in run.flow.once_steps:
            stands = other.id in run.progress.once_passed and other.line < step.line
            if not stands and (again or other.line > step.line):
                for name, host, record in run.state.records():
                    if name == other.id and record.once and (not site.host or host in ("", site.host)):
                        run.log.emit(ev.OnceLapsed(other.id), host)


def _new_receipt() -> str:
    return os.urandom(6).hex()
