"""A runbook's Finally. It is a run of its own, after the pass and after any rollback."""

from dataclasses import replace

from director.plan.model import Block, Step
from director.run.active import Unset, missing
from director.run.context import End, Site, Stop, Verb
from director.run.held import unreached
from director.run.hosts import take_step
from director.run.sites import hosts_of, within_limit
from director.run.step import StepRun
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
        held = run.state.final_values
        zero = StepZero(site, held=held)
        zero.run()
        run.progress.realized = held.realized if held else None
        zero.restore()
        if not held and (stale := unreached(site)):
            run.progress.realized = {key: it for key, it in run.state.realized.items() if key not in stale}
            zero.restore(stale)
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


def _take(home: Site, step: Step) -> None:
    """A block is left out wherever it needs a value that the pass never got as far as recording."""
    flow, parts = home.run.flow, dict[str, Step]()
    recorded = {name for name, it in flow.recorded_by.items() if it is not step}
    try:
        keys = hosts_of(home, step)
    except Unset as stop:
        home.emit(ev.Note(f"Finally is left out: {stop.reason}."))
        return
    for site in within_limit(home, keys):
        # A value that each host or item has its own of is never there for a Finally that has neither.
        own = {
            it
            for it in recorded
            if site.host or not (flow.recorded_by[it].hosts or flow.recorded_by[it].each)
        }
        blocks = []
        for block in step.blocks:
            needs = flow.of(block).needs.union(it.name for it in block.branch)
            if lacking := missing(site, needs & own - flow.sets(step), block):
                names = ", ".join(f"${name}" for name in lacking)
                site.emit(
                    ev.Note(f"Finally leaves out its block at line {block.line}: the pass never set {names}.")
                )
            else:
                blocks.append(block)
        if blocks or not step.blocks:
            parts[site.host] = _with_only(step, blocks)
    if parts:
        take_step(home, step, list(parts), begin=lambda site: StepRun(site, parts[site.host]))


def _with_only(step: Step, blocks: list[Block]) -> Step:
    """A branch that has lost all its blocks goes whole, since its condition may be what has no value."""
    gone = {it.branch for it in step.blocks} - {it.branch for it in blocks} - {step.branch}
    return replace(
        step,
        blocks=tuple(blocks),
        records=tuple(it for it in step.records if it.branch not in gone),
        marks=tuple(it for it in step.marks if it[1] not in gone),
        prose=tuple(it for it in step.prose if it[1] not in gone),
    )


FINALLY = Verb("finally", _finish, Status.APPLYING, removes=True)
