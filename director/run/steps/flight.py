"""Finding out what became of an action that was running when Director, or its connection, died."""

from collections.abc import Container
from contextlib import suppress

from director.plan.model import Role, Step, StepKind
from director.run.context import Site
from director.run.steps import claims
from director.run.steps.active import ActiveStep, Unset
from director.run.steps.blocks import cut_of, lost
from director.run.steps.leftovers import NEVER_RECORDED, describing, entries_of, leave_behind
from director.run.steps.observing import turns_of_leaders
from director.run.steps.values import Attempt, record_values, unrecorded
from director.shell.shell import Receipt, Unreachable
from director.state import events as ev
from director.state.model import Claim, Cut, Doubt

_UNKNOWN_OUTCOME = "an attempt of unknown outcome"


def collect(site: Site, step: Step) -> None:
    """Take in the exit code and the values that the step's shell left. Raises Lost if its host is silent."""
    record = site.record(step)
    if not record.receipt:
        return
    try:
        # Collecting uses a receipt up, so a run that can't record what it says leaves it alone.
        receipt = site.shell.collect(record.receipt) if site.run.store.durable else None
    except Unreachable as error:
        raise lost(site, step, step.line, str(error), "Once it answers, run this again.") from None
    if receipt and not receipt.started:
        never_started(site, step)
        return
    if receipt and receipt.exit_code is not None:
        with suppress(Unset):
            _take_in(ActiveStep(site, step), receipt, receipt.exit_code)
    if site.record(step).receipt:
        with suppress(Unset):
            cut_short(ActiveStep(site, step), Cut.DIED)
        site.note(step, receipt="", untried=False, blocks_done=0, cut=Cut.DIED)


def cut_short(active: ActiveStep, cut: str, recorded: Container[str] = ()) -> None:
    """An attempt has failed. If it was cut off, an earlier attempt's id must not pass for its own."""
    site, step, flow = active.site, active.step, active.site.run.flow
    blocks = active.sequence[site.record(step).blocks_done :][:1] if cut and active.lasting else []
    lost_values = {
        value.name: NEVER_RECORDED
        for block in blocks
        for record in active.records
        for value in record.values
        if value.variable in flow.teardown_reads & flow.of(block).sets
        and site.key(value.name) in site.run.state.realized
        and value.name not in recorded
        # `DIR=$BASE/data` comes out the same each time.
        and (value.variable not in block.script.sources or "$(" in block.code or "`" in block.code)
    }
    if lost_values:
        leave_behind(site, step, _UNKNOWN_OUTCOME, lost_values)
    site.note(step, receipt="", untried=False, blocks_done=0, cut=cut)


def never_started(site: Site, step: Step) -> None:
    record = site.record(step)
    if record.untried:
        claim = Claim.FOUND if record.claim == Claim.FOUND else ""
        site.note(step, claim=claim, doubt="", acted=False, rollable=False, fingerprint="", turn="")
    site.note(step, receipt="", untried=False)


def finish(active: ActiveStep, fingerprint: str) -> None:
    site, step = active.site, active.step
    fields = {"answered": turns_of_leaders(active)} if step.follows else {}
    if active.kind is StepKind.NUMBERED:
        fields["claim"], fields["doubt"] = claims.on_finishing(site.record(step))
    site.emit(ev.StepFinished(step.id, fingerprint, record=fields))


def name_unknown_attempt(active: ActiveStep, seen_gone: bool) -> None:
    """The step is about to act again, and what its last attempt made may stay."""
    site, step = active.site, active.step
    record, never = site.record(step), dict.fromkeys(unrecorded(active), NEVER_RECORDED)
    if record.cut == Cut.DIED or not (active.observes or active.verifies):
        names = f" It never recorded {', '.join(never)}." if never else ""
        message = f"step {step.id} may act twice: its last attempt was cut off, and its outcome is unknown"
        site.warn(
            step.line, message, f"What that attempt made, if anything, is listed in `left_behind`.{names}"
        )
    # With a value on record, it is that value's being replaced that names the old thing.
    named = any(value.variable in site.run.flow.teardown_reads for r in active.records for value in r.values)
    listed = named and any(NEVER_RECORDED in entry.values.values() for entry in entries_of(site, step))
    if never or (record.cut == Cut.DIED and not listed) or not (seen_gone or named):
        leave_behind(site, step, _UNKNOWN_OUTCOME, describing(site, step) | never)


def name_unrecorded(active: ActiveStep) -> None:
    """The step did its work while nothing was there to record its values."""
    site, step = active.site, active.step
    if never := unrecorded(active):
        leave_behind(
            site, step, "it acted, but a value was never recorded", dict.fromkeys(never, NEVER_RECORDED)
        )
        fix = (
            f"Give it with --set, or make a new one with {site.run.command('--redo', step.id, verb='apply')}."
        )
        site.warn(step.line, f"step {step.id} acted, but never recorded {', '.join(never)}", fix)


def _take_in(active: ActiveStep, receipt: Receipt, code: int) -> None:
    site, step, flow = active.site, active.step, active.site.run.flow
    record, blocks = site.record(step), active.sequence
    block = blocks[record.blocks_done] if record.blocks_done < len(blocks) else None
    site.emit(
        ev.Remark(step.id, f"step {step.id}'s action outlived the last run, and ended with exit {code}")
    )
    attempt = Attempt(active.lasting and record.doubt != Doubt.UNFINISHED)
    record_values(active, attempt, by=block, variables=receipt.values)
    site.shell.assign({name: value for name, value in site.recorded().items() if name in receipt.values})
    if code or receipt.timed_out:
        cut_short(active, cut_of(code, stopped=receipt.timed_out), attempt.recorded)
        return
    if block and block.expected and not block.needs_person:
        if block is not active.actions[-1]:
            return
        message = f"step {step.id} ran to its end, but its output was lost, so its Expected is unchecked"
        site.warn(block.line, message, f"{site.run.command('--redo', step.id, verb='apply')} runs it again.")
    done, rest = blocks[: record.blocks_done + 1], blocks[record.blocks_done + 1 :]
    if not any(later.role is Role.ACTION for later in rest):
        finish(active, record.attempt)
        if active.lasting:
            name_unrecorded(active)
        return
    # What the finished blocks set was in memory only.
    forgotten = {name for earlier in done for name in flow.of(earlier).sets if not site.shell.defines(name)}
    if not any(forgotten & (flow.of(later).reads | flow.of(later).needs) for later in rest):
        site.emit(ev.StepPaused(step.id, len(done), record.attempt))
