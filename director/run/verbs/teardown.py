"""`director teardown`: removing what a plan made, and nothing that it found."""

import os
from contextlib import suppress

from director.plan.model import Step
from director.run.context import End, Site, Verb
from director.run.fleet import Fleet
from director.run.steps import leftovers
from director.run.steps.blocks import Lost
from director.run.steps.observing import former_files, is_there
from director.run.verbs.preparation import collect_receipts, load_variables
from director.run.verbs.removal import Removal, creates
from director.state import events as ev
from director.state.model import BLANK, Claim, Outcome, Status, StepRecord, key_of, split_key


def _tear_down(site: Site) -> End:
    run, plan, state = site.run, site.run.plan, site.run.state
    head, guarded = plan.teardown[0], any(part.undoes for part in plan.teardown)
    if state.foreign and guarded and not run.options.force:
        fix = f"Nothing records which steps made what. To run every undo: {run.command('--force')}."
        raise run.wait(head, head.line, "--force, since another tool applied this plan", fix)
    if not (guarded or state.up or run.options.force):
        fix = f"{run.command('--force')} would run its Teardown anyway"
        return End(Outcome.UNCHECKED, f"it is not up, so nothing was run; {fix}")

    zero, change = load_variables(site)
    run.progress.step = head.id
    collect_receipts(site)
    change.compare()
    zero.restore(change.stale)
    steps = {step.id: step for step in plan.steps}
    held = {key_of(name, host): record for name, host, record in state.records() if name in steps}
    if state.foreign:
        held |= dict.fromkeys(steps, StepRecord(claim=Claim.MADE))
    removal = Removal(site, plan.teardown, held, lambda _: True)
    removal.choose(change.abandoned)
    change.pass_gate()
    removal.pass_gates(f"Teardown is a gate.{_other_host(site)}")
    run.begin()
    change.commit()

    # What each claim was about, for naming the thing if its undo leaves it there.
    described = {
        key: leftovers.describing(site.on(split_key(key)[1]), steps[split_key(key)[0]]) for key in held
    }
    if end := removal.take(lambda key: run.log.emit(ev.StepUndone(split_key(key)[0]), split_key(key)[1])):
        return end
    removal.name_spared()
    _look_again(site, described, guarded=guarded)
    for key, record in held.items():
        name, host = split_key(key)
        if record.files and state.step(key).undone:
            _name_former_files(site.on(host), steps[name], record)
    for entry in state.left_behind:
        site.emit(ev.Note(f"Left behind: {entry}"))
    if run.options.limit:
        left = sorted({host for _, host, record in state.records() if record.owns} - run.options.limit - {""})
        site.emit(ev.LeftOut([], left))
        rest = f"; not checked: {', '.join(left)}" if left else "; a teardown without --limit finishes it"
        return End(Outcome.DONE, f"torn down on {', '.join(sorted(run.options.limit))}{rest}", Status.PARTIAL)
    return End(Outcome.DONE, "torn down", Status.GONE)


def _look_again(home: Site, described: dict[str, dict[str, str]], *, guarded: bool) -> None:
    """Ask each undone step's observe block once more, and those of the steps that left something earlier."""
    run, hosts = home.run, dict[str, list[str]]()
    steps = {step.id: step for step in run.plan.steps}
    for name, host, record in run.state.records():
        if name in steps and (record.undone or (not guarded and record.owns and creates(steps[name]))):
            hosts.setdefault(name, []).append(host)
    earlier = {
        (entry.title, entry.host) for entry in run.state.left_behind if entry.why == leftovers.STILL_THERE
    }
    for step in run.plan.steps:
        undone = hosts.get(step.id, [])
        again = [host for title, host in sorted(earlier) if title == step.title and host not in undone]

        def look(site: Site, step: Step = step, undone: list[str] = undone) -> None:
            if site.host in undone:
                _look_at_undone(site, step, described.get(site.key(step.id), {}))
            _look_at_leftovers(site, step)

        if undone or again:
            fleet = Fleet(home, step, undone + again)
            fleet.each(fleet.sites, look)


def _look_at_undone(site: Site, step: Step, values: dict[str, str]) -> None:
    try:
        there = is_there(site, step)
    except Lost as stop:
        leftovers.leave_behind(site, step, f"it couldn't be observed after its undo: {stop.reason}", values)
        return
    if there:
        leftovers.leave_behind(site, step, leftovers.STILL_THERE, values)
    elif there is not None:
        leftovers.drop_gone(site, step)


def _name_former_files(site: Site, step: Step, record: StepRecord) -> None:
    with suppress(Lost):
        for path in former_files(site, step, record):
            leftovers.leave_behind(site, step, "it wrote a file that it no longer names", {"file": path})


def _look_at_leftovers(site: Site, step: Step) -> None:
    """An observe block that found a thing with certain values can be asked with them again."""
    run = site.run
    for entry in leftovers.entries_of(site, step):
        if entry.why == leftovers.STILL_THERE and not site.record(step).undone:
            recorded = {
                name: run.vault.read(text) for name, text in entry.values.items() if name in run.flow.recorded
            }
            site.shell.assign({run.flow.recorded[name]: value or "" for name, value in recorded.items()})
            with suppress(Lost):
                if leftovers.is_current(site, entry) and is_there(site, step) is False:
                    leftovers.drop(site, entry)


def _other_host(site: Site) -> str:
    applies = [row for row in site.run.state.ledger if row.verb in ("apply", "run") and row.acted != BLANK]
    there, here = applies[-1].who.rpartition("@")[2] if applies else "", os.uname().nodename
    return (
        f" The plan was applied on another host, {there}; this is {here}." if there not in ("", here) else ""
    )


TEARDOWN = Verb("teardown", _tear_down, Status.TEARING_DOWN, removes=True)
