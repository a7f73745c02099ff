"""`director apply` and `director run`: each step in order."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import Path

from director.plan.lint import apply_warnings
from director.plan.model import Block, Role, Step
from director.plan.template import fill, variables_in
from director.run.active import ActiveStep
from director.run.blocks import run_block
from director.run.changes import is_settled
from director.run.context import End, Site, Stop, Verb
from director.run.deployment import Deployment
from director.run.evidence import clear_stale_rows
from director.run.fingerprints import watch_digest
from director.run.hosts import hosts_left_out, hosts_of, take_step
from director.run.rolls import Roll
from director.run.step_zero import failure_of
from director.run.verbs.dry_run import DryRun
from director.run.verbs.preparation import prepare
from director.run.verbs.prune import prune
from director.state import events as ev
from director.state.ledger import id_list
from director.state.model import Outcome, Status


def _take_steps(site: Site) -> End:
    run, plan, options = site.run, site.run.plan, site.run.options
    for warning in apply_warnings(plan, run.flow, run.deployment.sections):
        site.report(warning)
    chosen = _chosen(site)
    prepare(site, chosen, fresh=run.verb.fresh and (options.restart or not run.state.open_pass))
    for name in options.sets:
        if hosts := [host for host, own in plan.host_values.items() if name in own]:
            message = f"--set {name} doesn't reach {', '.join(hosts)}: the Hosts table gives them their own"
            site.warn(0, message, "To change those, edit the table.")
    taken = set(chosen)
    left_out = [step for step in plan.steps if step not in taken]
    if left_out or options.limit:
        site.emit(ev.LeftOut([step.id for step in left_out], hosts_left_out(site)))
    # Each is a roll's steps, or one step alone.
    groups = [list(group) for _, group in groupby(chosen, lambda step: step.roll or step)]
    if options.dry_run:
        dry_run = DryRun(site)
        for steps in groups:
            if steps[0].roll:
                Roll(site, steps).take_dry(dry_run)
            else:
                dry_run.take(steps[0])
        pruning = prune(site, chosen)
        return pruning if pruning and not dry_run.end().would_act else dry_run.end()

    acted, filled, realized = 0, set[str](), dict(run.state.realized)
    # The hosts that an earlier run took through a roll, and that this one has not checked there.
    passed_over = False
    try:
        for steps in groups:
            roll = Roll(site, steps) if steps[0].roll else None
            passed_over |= bool(roll and roll.through)
            for done in roll.take() if roll else [take_step(site, steps[0])]:
                acted += done.acted
                filled.update(done.rows)
    finally:
        if any(run.state.realized.get(name) != value for name, value in realized.items()):
            clear_stale_rows(site)
    summary = f"{acted} of {len(plan.steps)} steps acted" if acted else "nothing needed doing"
    if failed := run.progress.failed:
        listed = ", ".join(f"{host} at step {step}" for host, step in failed.items())
        return End(Outcome.FAILED, f"went on past the hosts that failed: {listed}", Status.PARTIAL)
    if pruned := prune(site, chosen):
        summary = f"{summary}; {pruned.summary}" if acted else pruned.summary
    hiding = {at.step for at, record in run.state.records() if record.hidden}
    if hidden := id_list([step.id for step in plan.steps if step.id in hiding]):
        summary += f"; step {hidden} has a change that it has not acted on"
    if not (left_out or options.limit):
        run.table.clear_all_but(filled)
        _note_watched_files(site)
        return End(Outcome.DONE, summary, Status.LIVE, verified=run.table.has_pass and not passed_over)
    unchecked = [f"step {id_list([step.id for step in left_out])}"] if left_out else []
    unchecked += hosts_left_out(site)
    summary += f"; not checked: {', '.join(unchecked)}" if unchecked else ""
    unfinished = [step.id for step in plan.steps if not _has_finished(site, step, taken=step in taken)]
    if unfinished:
        return End(Outcome.DONE, f"{summary}; step {id_list(unfinished)} has yet to finish", Status.PARTIAL)
    _note_watched_files(site)
    return End(Outcome.DONE, summary, Status.LIVE)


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
    if digests != run.state.watched and not run.options.repair:
        site.emit(ev.FilesWatched(digests))


def _chosen(site: Site) -> list[Step]:
    options, steps = site.run.options, site.run.plan.steps
    start = next((index for index, step in enumerate(steps) if step.id == options.start), 0)
    return [
        s for s in steps[start:] if s.id not in options.skip and (not options.only or s.id in options.only)
    ]


def _has_finished(home: Site, step: Step, *, taken: bool) -> bool:
    """By the record alone, wherever this run has not taken the step."""
    limit = home.run.options.limit
    try:
        hosts = [host for host in hosts_of(home, step) if not taken or (host and limit and host not in limit)]
        return all(is_settled(ActiveStep(home.on(host), step)) for host in hosts)
    except Stop:
        return False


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


APPLY = Verb("apply", _take_steps, Status.APPLYING, applies=True)
RUN = replace(APPLY, name="run", fresh=True)
PRECONDITIONS = replace(APPLY, body=_check_preconditions)
