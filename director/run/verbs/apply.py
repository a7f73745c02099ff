"""`director apply` and `director run`: each step in order."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import Path

from director.plan import ids
from director.plan.lint import apply_warnings
from director.plan.model import Block, Role, Step
from director.plan.template import fill, variables_in
from director.run.active import ActiveStep
from director.run.blocks import run_block
from director.run.calls import enter, opened, take_call, wanted_items
from director.run.changes import is_settled
from director.run.context import End, Site, Stop, Verb
from director.run.deployment import Deployment
from director.run.evidence import clear_stale_rows
from director.run.fingerprints import USED, authored_digest, watch_digest
from director.run.hosts import Taken, take_step
from director.run.inputs import starts_pass
from director.run.rolls import Roll
from director.run.selection import chosen_steps, taken_in_part
from director.run.sites import hosts_left_out, hosts_of
from director.run.step_zero import failure_of
from director.run.verbs import dry_run
from director.run.verbs.preparation import load_variables, prepare
from director.run.verbs.prune import name_departed, prune
from director.state import events as ev
from director.state.keys import item_of, key_of, machine_of, site_key
from director.state.ledger import id_list
from director.state.model import Outcome, Status


def _apply(site: Site) -> End:
    run, plan, options = site.run, site.run.plan, site.run.options
    for warning in apply_warnings(plan, run.flow, run.deployment.sections):
        site.report(warning)
    chosen = chosen_steps(plan, options)
    prepare(site, chosen, fresh=starts_pass(run.deployment, run.verb, options, run.started.status))
    for name in options.sets:
        if hosts := [host for host, own in plan.host_values.items() if name in own]:
            message = f"--set {name} doesn't reach {', '.join(hosts)}: the Hosts table gives them their own"
            site.warn(0, message, "To change those, edit the table.")
    in_part = set(chosen).intersection(taken_in_part(plan, options))
    whole = set(chosen) - in_part
    left_out = [f"{it.id} in part" if it in in_part else it.id for it in plan.steps if it not in whole]
    if left_out or options.limit:
        site.emit(ev.LeftOut(left_out, hosts_left_out(site)))
    acted = _take_steps(site, chosen)
    if options.dry_run:
        prune(site, chosen)
        return dry_run.end(site)
    summary = f"{acted} of {len(plan.steps)} steps acted" if acted else "nothing needed doing"
    if failed := run.progress.failed:
        listed = ", ".join(f"{host} at step {step}" for host, step in failed.items())
        return End(Outcome.FAILED, f"went on past the hosts that failed: {listed}", Status.PARTIAL)
    if plan.runbook and not (left_out or options.limit):
        _release_things(site)
    if pruned := prune(site, chosen):
        summary = f"{summary}; {pruned.summary}" if acted else pruned.summary
    hiding = (at.step for at, record in run.state.records() if record.hidden and at.step[0].isdigit())
    if hidden := id_list(list(hiding)):
        summary += f"; step {hidden} has a change that it has not acted on"
    status = Status.DONE if plan.runbook else Status.LIVE
    if not (left_out or options.limit):
        _note_watched_files(site)
        return End(
            Outcome.DONE, summary, status, verified=run.table.has_pass and not run.progress.passed_over
        )
    unchecked = [f"step {id_list(left_out)}"] if left_out else []
    unchecked += hosts_left_out(site)
    summary += f"; not checked: {', '.join(unchecked)}" if unchecked else ""
    unfinished = [step.id for step in plan.steps if not _has_finished(site, step, taken=step in whole)]
    if unfinished:
        return End(Outcome.DONE, f"{summary}; step {id_list(unfinished)} has yet to finish", Status.PARTIAL)
    _note_watched_files(site)
    return End(Outcome.DONE, summary, status)


def _take_steps(site: Site, chosen: list[Step]) -> int:
    """The steps of the plan, or of one call of a used plan. Returns how many acted."""
    run, options = site.run, site.run.options
    acted, filled, realized = 0, set[str](), dict(run.state.realized) if not run.call else {}
    try:
        # Each is a roll's steps, or one step alone.
        for steps in (list(group) for _, group in groupby(chosen, lambda step: step.roll or step)):
            for done in _take(site, steps):
                acted += done.acted
                filled.update(done.rows)
    finally:
        changed = any(run.state.realized.get(name) != value for name, value in realized.items())
        if (changed or run.call) and not options.dry_run:
            clear_stale_rows(site)
    is_partial = len(chosen) < len(run.plan.steps) or taken_in_part(run.plan, options) or options.limit
    if not (is_partial or options.dry_run or run.progress.failed):
        run.table.clear_all_but(filled)
        for taken in (it for it in run.progress.unmet if it.site.run is run):
            taken.require_met()
    name_departed(site, chosen)
    return acted


def _take(site: Site, steps: list[Step]) -> list[Taken]:
    step, is_dry = steps[0], site.run.options.dry_run
    if step.call:
        with dry_run.going_on(site, step) if is_dry else nullcontext():
            return [_take_call(site, step)]
    elif step.roll:
        roll = Roll(site, steps)
        site.run.progress.passed_over |= bool(roll.through)
        if not is_dry:
            return roll.take()
        roll.take_dry()
    elif is_dry:
        dry_run.take(site, step)
    else:
        return [take_step(site, step)]
    return []


def _take_call(home: Site, step: Step) -> Taken:
    acted = []

    def apply(site: Site, caller: Site) -> None:
        began, chosen = site.run.state.open_pass, chosen_steps(site.run.plan, site.run.options)
        caller.name(step)
        # The call starts afresh when the pass first reaches it.
        fresh = bool(began) and caller.record(step).passed != began
        prepare(site, chosen, fresh=fresh)
        if fresh:
            caller.emit(ev.StepPassed(step.id))
        acted.append(_take_steps(site, chosen))
        if step.branch and (acted[-1] or site.run.plan.runbook):
            caller.emit(ev.BranchTaken(step.id, step.title, ", ".join(map(str, step.branch))))

    rows = take_call(home, step, apply)
    return Taken(any(acted), rows)


def _release_things(site: Site) -> None:
    """A runbook keeps no state, so what a finished pass made stays on record only if it has an undo."""
    run = site.run
    parts = run.plan.whole_teardown
    if any(part.blocks and not part.undoes for part in parts):
        return
    undone = {name for part in parts for name in part.undoes}
    for at, _, thing in list(run.state.things()):
        if not (thing.undo or ids.without_items(at.step) in undone) and (thing.unwanted or not thing.left):
            run.log.emit(ev.ThingGone(at.step, thing.id), at.host)
    _forget_earlier_items(site)


def _forget_earlier_items(site: Site) -> None:
    """Each night's list may have other items, and those that hold no thing must not pile up."""
    run = site.run
    steps = {step.id: step for plan in (run.plan, *run.plan.used) for step in plan.steps}
    for at, record in run.state.records():
        step, item = steps.get(ids.without_items(at.step)), item_of(at.host)
        if not (step and item) or record.passed in (0, run.state.open_pass) or record.things:
            continue
        prefix = f"{at.step}[{item}]." if step.call else ""
        if prefix and any(it.things for _, it in run.store.fold.records_within(prefix)):
            continue
        run.log.emit(ev.RecordsCleared(at.step, prefix), at.host)
        labels = (
            ids.with_items(it.name, ids.items_in(at.step)) for part in step.records for it in part.values
        )
        if keys := [key for label in labels if (key := key_of(label, at.host)) in run.state.realized]:
            site.emit(ev.ValuesDropped(keys))


def _note_watched_files(site: Site) -> None:
    """So that `status` and the watch can tell, without step 0, that they have changed."""
    run, folder = site.run, site.run.deployment.folder
    written = (it for step in run.plan.steps for block in step.blocks for it in block.watch)
    scopes = [{**site.shell.values, **own} for own in run.plan.host_values.values()] or [
        {**site.shell.values}
    ]
    patterns: Iterable[str] = {
        fill(it, values): None for it in written for values in scopes if values.keys() >= {*variables_in(it)}
    }
    start = Path(site.shell.folder)
    start = start.relative_to(folder) if start.is_relative_to(folder) else start
    patterns = (it if it.startswith("~") else str(start / it).removeprefix(f"{folder}/") for it in patterns)
    digests = {run.masker.mask(pattern): watch_digest(folder, pattern) for pattern in patterns}
    for used in run.plan.used:
        digests[USED + os.path.relpath(used.source.path, folder)] = authored_digest(used.source)
    if digests != run.state.watched and not run.options.repair:
        site.emit(ev.FilesWatched(digests))


def _has_finished(home: Site, step: Step, *, taken: bool) -> bool:
    """By the record alone, wherever this run has not taken the step."""
    limit = home.run.options.limit
    try:
        if step.call:
            return (taken and not limit) or all(
                _call_has_finished(home, step, it) for it in wanted_items(home, step)
            )
        keys = hosts_of(home, step)
        if taken:
            keys = [key for key in keys if limit and machine_of(key) not in ("", *limit)]
        return all(is_settled(ActiveStep(home.on(key), step)) for key in keys)
    except Stop:
        return False


def _call_has_finished(home: Site, step: Step, item: str) -> bool:
    if not home.on(site_key("", item)).record(step).identity:
        return False
    with opened(enter(home, step, item, variables_only=True)) as site:
        load_variables(site)
        return all(_has_finished(site, inner, taken=False) for inner in site.run.plan.steps)


def _check_preconditions(site: Site) -> End:
    """The `requires` blocks that open step 0 and read no input, so that nobody answers questions in vain."""
    run, step = site.run, site.run.plan.variables
    assert step
    site.shell.start()
    site.shell.assign(run.inputs.values, export=True)
    site.start(step)
    active = ActiveStep(
        site, replace(step, blocks=preconditions(site.run.deployment), records=(), marks=(), prose=())
    )
    for block in active.blocks:
        if failure := run_block(active, block).failure:
            raise failure_of(site, step, block, failure)
    return End(Outcome.UNCHECKED, "")


def preconditions(deployment: Deployment) -> tuple[Block, ...]:
    blocks = deployment.plan.variables.blocks if deployment.plan.variables else ()
    opening = takewhile(lambda block: block.role is not Role.ACTION, blocks)
    return tuple(
        block
        for block in opening
        if block.role is Role.REQUIRES
        and not (block.tty or deployment.flow.of(block).reads & deployment.flow.given)
    )


APPLY = Verb("apply", _apply, Status.APPLYING, applies=True)
RUN = replace(APPLY, name="run", fresh=True)
PRECONDITIONS = replace(APPLY, body=_check_preconditions)
