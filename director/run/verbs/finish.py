"""A runbook's Finally. It is a run of its own, after the pass and after any rollback."""

from dataclasses import replace

from director.plan.model import Block, Step
from director.run.active import missing
from director.run.context import End, Site, Stop, Verb
from director.run.hosts import take_step
from director.run.step_zero import StepZero
from director.run.verbs.preparation import collect_receipts, follow_edits
from director.state import events as ev
from director.state.model import Outcome, Status


def _finish(site: Site) -> End:
    """Its summary repeats the pass's, so that the last line of a run still says how that ended."""
    run, step = site.run, site.run.plan.final
    assert step
    before = run.state.last_action.partition(": ")[2].partition("; then Finally")[0] or "the pass was cut off"
    try:
        follow_edits(site)
        zero = StepZero(site)
        zero.run()
        zero.restore(held=run.state.final_values)
        collect_receipts(site)
        _take(site, step)
    except Stop as stop:
        waits = stop.outcome is Outcome.WAITING
        stop.summary = f"{before}; then Finally {'waits' if waits else 'failed'}: {stop.reason}"
        stop.status = Status.FAILED if run.started.status == Status.DONE and not waits else None
        if not waits and run.progress.step == step.id:
            site.emit(ev.FinallyDue(False))
        raise
    site.emit(ev.FinallyDue(False))
    return End(Outcome.DONE, f"{before}; then Finally ran")


def _take(site: Site, step: Step) -> None:
    """A block is left out if it needs a value that the pass never got as far as recording."""
    flow = site.run.flow
    recorded = {name for name, it in flow.recorded_by.items() if it is not step and not (it.hosts or it.each)}

    def lacks(block: Block) -> list[str]:
        return list(missing(site, flow.of(block).needs & recorded - flow.sets(step), block))

    blocks = tuple(block for block in step.blocks if not lacks(block))
    for block in (block for block in step.blocks if block not in blocks):
        names = ", ".join(f"${name}" for name in lacks(block))
        site.emit(ev.Note(f"Finally leaves out its block at line {block.line}: the pass never set {names}."))
    if blocks or not step.blocks:
        take_step(site, replace(step, blocks=blocks))


FINALLY = Verb("finally", _finish, Status.APPLYING, removes=True)
