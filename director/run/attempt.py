"""One acting of a step: running its actions, and keeping its record true whenever and however they stop."""

import os
from contextlib import suppress

from director.plan.model import Block, Role, Step
from director.run import probe, things
from director.run.active import ActiveStep, Unset, require_runnable
from director.run.binding import Held, under
from director.run.blocks import CHECK_TIMEOUT, BlockResult, Lost, is_signal, log_in_afresh, lost, run_block
from director.run.context import Site
from director.run.evidence import wait_of
from director.run.files import read_file, write_file
from director.run.probe import Seen
from director.run.values import Assignments, record_values, unrecorded
from director.shell.shell import Receipt, Unreachable
from director.state import events as ev
from director.state.bookkeeping import as_fields
from director.state.model import Attempt, Doubt, Phase


class Acting:
    """Made when the step is about to act, or to go on with an attempt that had paused."""

    def __init__(self, active: ActiveStep, seen: Seen) -> None:
        self._active, self._site, self._step, self._run = active, active.site, active.step, active.site.run
        self._seen = seen
        self._making: things.Making | None = None
        self._assignments: Assignments | None = None
        self._receipt = ""
        # Whether the block in flight was cut off, or has yet to be heard of.
        self._unknown = False
        if remote := self._run.deployment.remote:
            remote.before_acting(self._run.started)

    def begin(self, reason: str, attempt: Attempt) -> None:
        active, site, step, run = self._active, self._site, self._step, self._run
        # A step whose first action can't start must not be recorded as having acted.
        first, record = active.actions[0], site.record(step)
        if first is active.sequence[0] and active.holds(first.branch):
            require_runnable(site, step, first)
        run.ports.cancel.check()
        run.require_record(sync=False)
        if (
            record.open
            and record.open.phase == Phase.UNKNOWN
            and active.unsafe_to_repeat
            and not step.removes
        ):
            _warn_of_repeat(active)
        if things.has_thing(active):
            before = self._seen.sight if active.observes or active.writes else probe.look(active)
            self._making = things.Making(active, before, attempt.number)
        thing = self._making.thing if self._making else None
        self._lapse_once_passes()
        self._receipt = _new_receipt()
        phase = Phase.RUNNING if record.acted else Phase.STARTING
        attempt = attempt._replace(
            phase=phase, receipt=self._receipt, thing=thing.id if thing else attempt.thing
        )
        site.name(step)
        fields = as_fields(attempt), as_fields(thing) if thing else {}
        site.emit(ev.StepActing(step.id, reason, attempt.fingerprint, step.title, *fields))
        self._assignments = Assignments(active, fresh=site.is_due(record))
        run.require_record(sync=active.unsafe_to_repeat or step.removes or bool(thing))

    def resume(self) -> None:
        self._assignments = Assignments(self._active, resumed=True)

    def run(self, block: Block, index: int) -> BlockResult:
        """Run an action, again after a failure if it says so, but never when its outcome is unknown."""
        for tried in range(1, block.retries + 1):
            result = self._try(block, index)
            if not result.failure or self._unknown:
                return result
            remark = f"try {tried} of {block.retries + 1} failed ({result.failure})"
            self._site.emit(ev.Remark(self._step.id, remark))
            self._run.ports.cancel.sleep(block.delay)
            self._keep_failed_try()
        return self._try(block, index)

    def finish(self) -> None:
        if self._assignments:
            self._assignments.give_back()
        self._site.emit(ev.StepFinished(self._step.id))

    def stopped(self, error: BaseException) -> None:
        site, step = self._site, self._step
        attempt = site.record(step).open
        if not attempt or attempt.phase not in (Phase.STARTING, Phase.RUNNING):
            return
        if isinstance(error, Lost) and not error.started:
            _never_started(site, step)
        elif not isinstance(error, Lost):
            site.emit(ev.AttemptEnded(step.id, Phase.UNKNOWN if self._unknown else Phase.FAILED))
        # Otherwise the block goes on at its host, and the next run collects its receipt.

    def settle(self, *, checks_pass: bool) -> None:
        """Once the step's checks have run, or it has stopped short of them."""
        record = self._site.record(self._step)
        attempt = record.open or record.done
        if not attempt or attempt.receipt or attempt.phase == Phase.PAUSED:
            return
        # What can't be judged now, for a lost host or a Ctrl-C, is judged by the next run.
        with suppress(Lost, KeyboardInterrupt):
            if self._making and not self._run.ports.cancel.signals:
                self._making.settle(checks_pass=checks_pass)
            else:
                things.settle(self._active, attempt.thing)

    def _try(self, block: Block, index: int) -> BlockResult:
        active, site, step = self._active, self._site, self._step
        # An earlier action of the step may have changed the file, or a variable in it.
        known = self._seen.files.get(block) if block is active.actions[0] else None
        state = block.write and (known or read_file(site, step, block))
        if state and state.text is not None and self._making and self._is_unseen(block, state.path):
            self._making.doubt(Doubt.PARTLY)
        require_runnable(site, step, block)
        self._run.ports.cancel.check()
        receipt, self._receipt = self._receipt or _new_receipt(), ""
        site.emit(ev.BlockStarted(step.id, block.line, block.code, receipt, index))
        self._unknown = True
        if state:
            result = write_file(site, step, block, state, receipt)
        elif block.disconnects and site.machine:
            result = self._run_and_reconnect(block, index, receipt)
        else:
            result = run_block(active, block, receipt=receipt)
        self._unknown = result.cut_off
        record_values(active, self._assignments)
        if result.interrupted:
            raise KeyboardInterrupt
        return result

    def _is_unseen(self, block: Block, path: str) -> bool:
        """Whether the probe couldn't look at this file, since the step's own action has named it."""
        return block not in self._seen.files or self._seen.files[block].path != path

    def _run_and_reconnect(self, block: Block, index: int, key: str) -> BlockResult:
        """Being cut off with its connection is no failure of this block: the checks after it decide."""
        active, site, step = self._active, self._site, self._step
        result = None
        try:
            result = run_block(active, block, receipt=key)
        except Lost as stop:
            if not stop.started:
                raise
        if result and result.failure:
            if result.interrupted or not (result.cut_off and result.shell) or result.shell.timed_out:
                return result
            result = None
        later = active.sequence[index + 1 :]
        site.emit(ev.Remark(step.id, "logging in afresh"))
        if later and later[0].local:
            # That block may be what starts the host again, or shows that it is off.
            with suppress(Lost):
                log_in_afresh(site, step, block.line, 0)
            return result or BlockResult("", "")
        seconds = max((wait_of(active, it) for it in later if it.role is Role.VERIFY), default=0)
        log_in_afresh(site, step, block.line, seconds or CHECK_TIMEOUT)
        if result:
            return result
        receipt = _receipt_of(site, step, key)
        if receipt and not receipt.started:
            raise lost(
                site, step, block.line, "its connection dropped before it began", "Run this again.", False
            )
        site.shell.assign(receipt.values if receipt else {})
        if receipt and receipt.timed_out:
            return BlockResult("it timed out", "", cut_off=True)
        failed = receipt and receipt.exit_code and not is_signal(receipt.exit_code)
        return BlockResult(f"exit {receipt.exit_code}" if receipt and failed else "", "")

    def _keep_failed_try(self) -> None:
        """A try that got an id has made a thing of its own, and the next makes another."""
        site, step = self._site, self._step
        attempt = site.record(step).open
        if self._making and attempt and attempt.values:
            site.emit(ev.AttemptEnded(step.id, Phase.FAILED))
            self._making.settle()
            self._seen = probe.observe(self._active, quiet=True)
            self.begin("it is tried again", attempt._replace(number=self._run.next_number(), values={}))

    def _lapse_once_passes(self) -> None:
        """A `once` pass at step 2 goes when step 1 acts or step 3 acts again, but not at step 3's first."""
        site, step, run = self._site, self._step, self._run
        again = site.record(step).acted or not run.verb.applies
        for other in run.flow.once_steps:
            stands = other.id in run.progress.once_passed and other.line < step.line
            if not stands and (again or other.line > step.line):
                for at, record in run.state.records():
                    if at.step == other.id and record.once and (not site.host or at.host in ("", site.host)):
                        run.log.emit(ev.OnceLapsed(other.id), at.host)


def collect(site: Site, step: Step) -> None:
    """Find out what became of an action that was running when Director, or its connection, died."""
    attempt = site.record(step).open
    if attempt and attempt.receipt:
        _collect_receipt(site, step, attempt)
    record = site.record(step)
    paused = record.open.thing if record.open and record.open.phase == Phase.PAUSED else ""
    for thing in (it for it in record.things if it.making and it.id != paused):
        with suppress(Unset), under(site, [Held(step, site.host, thing)]):
            things.settle(ActiveStep(site, step), thing.id)


def _receipt_of(site: Site, step: Step, key: str) -> Receipt | None:
    try:
        # Collecting uses a receipt up, so a run that can't record what it says leaves it alone.
        return site.shell.collect(key) if site.run.store.durable else None
    except Unreachable as error:
        raise lost(site, step, step.line, str(error), "Once it answers, run this again.") from None


def _collect_receipt(site: Site, step: Step, attempt: Attempt) -> None:
    receipt = _receipt_of(site, step, attempt.receipt)
    if receipt and not receipt.started:
        _never_started(site, step)
        return
    with suppress(Unset):
        if receipt and site.machine and _was_disconnected(ActiveStep(site, step), attempt, receipt):
            _take_in(ActiveStep(site, step), attempt, receipt, 0)
        elif receipt and receipt.exit_code is not None:
            _take_in(ActiveStep(site, step), attempt, receipt, receipt.exit_code)
    after = site.record(step).open
    if after and after.receipt:
        site.emit(ev.AttemptEnded(step.id, Phase.UNKNOWN))


def _was_disconnected(active: ActiveStep, attempt: Attempt, receipt: Receipt) -> bool:
    cut_off = receipt.exit_code is None or is_signal(receipt.exit_code)
    in_flight = active.sequence[attempt.blocks_done :][:1]
    return cut_off and not receipt.timed_out and any(block.disconnects for block in in_flight)


def _never_started(site: Site, step: Step) -> None:
    record = site.record(step)
    untried = bool(record.open and record.open.phase == Phase.STARTING)
    thing = record.thing(record.open.thing) if record.open else None
    site.emit(ev.AttemptEnded(step.id, "" if untried else Phase.FAILED))
    if thing and untried and thing.owned and not thing.seen:
        things.drop(site, step, thing)


def _take_in(active: ActiveStep, attempt: Attempt, receipt: Receipt, code: int) -> None:
    site, step, flow = active.site, active.step, active.site.run.flow
    blocks = active.sequence
    block = blocks[attempt.blocks_done] if attempt.blocks_done < len(blocks) else None
    ending = f"exit {code}" if code == receipt.exit_code else "its connection"
    site.emit(ev.Remark(step.id, f"step {step.id}'s action outlived the last run, and ended with {ending}"))
    record_values(active, receipt=receipt.values)
    site.shell.assign({name: value for name, value in site.recorded().items() if name in receipt.values})
    if code or receipt.timed_out:
        site.emit(
            ev.AttemptEnded(step.id, Phase.UNKNOWN if receipt.timed_out or is_signal(code) else Phase.FAILED)
        )
        return
    redo = site.run.command("--redo", step.id, verb="apply")
    if block and block.expected and not block.needs_person:
        if block is not active.actions[-1]:
            return
        message = f"step {step.id} ran to its end, but its output was lost, so its Expected is unchecked"
        site.warn(block.line, message, f"{redo} runs it again.")
    done, rest = blocks[: attempt.blocks_done + 1], blocks[attempt.blocks_done + 1 :]
    if not any(later.role is Role.ACTION for later in rest):
        site.emit(ev.StepFinished(step.id))
        warn_of_unrecorded(active)
        return
    # What the finished blocks set was in memory only.
    forgotten = {name for earlier in done for name in flow.of(earlier).sets if not site.shell.defines(name)}
    if not any(forgotten & (flow.of(later).reads | flow.of(later).needs) for later in rest):
        site.emit(ev.StepPaused(step.id, len(done)))


def warn_of_unrecorded(active: ActiveStep) -> None:
    """The step did its work while nothing was there to record its values."""
    site, step = active.site, active.step
    if active.unsafe_to_repeat and (never := unrecorded(active)):
        fix = (
            f"Give it with --set, or make a new one with {site.run.command('--redo', step.id, verb='apply')}."
        )
        site.warn(step.line, f"step {step.id} acted, but never recorded {', '.join(never)}", fix)


def _warn_of_repeat(active: ActiveStep) -> None:
    site, step, never = active.site, active.step, unrecorded(active)
    message = f"step {step.id} may act twice: its last attempt was cut off, and its outcome is unknown"
    names = f" It never recorded {', '.join(never)}." if never else ""
    site.warn(step.line, message, f"What that attempt made, if anything, is listed in `left_behind`.{names}")
    record = site.record(step)
    thing = record.thing(record.open.thing) if record.open else None
    # With no probe and no id, nothing could tell later whether there are two.
    if thing and thing.owned and not (thing.left or thing.values or probe.probe_of(active.blocks)):
        things.leave(site, step, thing, things.UNKNOWN_OUTCOME)


def _new_receipt() -> str:
    return os.urandom(6).hex()
