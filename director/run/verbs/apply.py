"""`director apply` and `director run`: each step in order."""

from dataclasses import replace
from itertools import takewhile

from director.plan.lint import apply_warnings
from director.plan.model import Block, Role, Step
from director.run.context import End, Site, Stop, Verb
from director.run.deployment import Deployment
from director.run.fleet import hosts_of, take_step
from director.run.steps.active import ActiveStep
from director.run.steps.blocks import run_block
from director.run.steps.checks import clear_stale_rows
from director.run.steps.observing import turns_of_leaders
from director.run.steps.step_zero import failure_of
from director.run.verbs.dry_run import DryRun
from director.run.verbs.preparation import prepare
from director.state import events as ev
from director.state.ledger import id_list
from director.state.model import Claim, Outcome, Status, Verdict


def _take_steps(site: Site) -> End:
    run, plan, options = site.run, site.run.plan, site.run.options
    for warning in apply_warnings(plan, run.flow, run.deployment.sections):
        site.report(warning)
    chosen = _chosen(site)
    starts_pass = run.verb.fresh and (options.restart or not run.state.in_pass)
    prepare(site, chosen, checkpoint=starts_pass or not run.state.checkpoint, fresh=starts_pass)
    for problem in run.progress.misdirected.values():
        site.report(replace(problem, severity="warning"))
    if starts_pass:
        site.emit(ev.PassStarted([step.id for step in plan.all_steps]))
    taken = set(chosen)
    left_out = [step for step in plan.steps if step not in taken]
    if left_out or options.limit:
        site.emit(ev.LeftOut([step.id for step in left_out], hosts_left_out(site)))
    if options.dry_run:
        dry_run = DryRun(site)
        for step in chosen:
            dry_run.take(step)
        return dry_run.end()

    acted, filled, realized = 0, set[str](), dict(run.state.realized)
    try:
        for step in chosen:
            done = take_step(site, step)
            acted += done.acted
            filled.update(done.rows)
    finally:
        if any(run.state.realized.get(name) != value for name, value in realized.items()):
            clear_stale_rows(site)
    summary = f"{acted} of {len(plan.steps)} steps acted" if acted else "nothing needed doing"
    if not (left_out or options.limit):
        run.table.clear_all_but(filled)
        return End(Outcome.DONE, summary, Status.LIVE, verified=run.table.has_pass)
    unchecked = [f"step {id_list([step.id for step in left_out])}"] * bool(left_out) + hosts_left_out(site)
    summary += f"; not checked: {', '.join(unchecked)}" if unchecked else ""
    unfinished = [step.id for step in plan.steps if not _has_finished(site, step, taken=step in taken)]
    if unfinished:
        return End(Outcome.DONE, f"{summary}; step {id_list(unfinished)} has yet to finish", Status.PARTIAL)
    return End(Outcome.DONE, summary, Status.LIVE)


def hosts_left_out(site: Site) -> list[str]:
    limit, hosts = site.run.options.limit, dict[str, None]()
    for step in site.run.plan.steps if limit else ():
        try:
            hosts |= dict.fromkeys(hosts_of(site, step))
        except Stop:
            continue
    return [host for host in hosts if host and host not in limit]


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
        return all(_is_settled(ActiveStep(home.on(host), step)) for host in hosts)
    except Stop:
        return False


def _is_settled(active: ActiveStep) -> bool:
    site, step = active.site, active.step
    record, turns = site.record(step), turns_of_leaders(active)
    idle = bool(step.follows) and not record.acted
    unchanged = record.finished and record.fingerprint == active.fingerprint(active.actions)
    done = not (active.actions or active.manual) or unchanged or idle or record.claim == Claim.FOUND
    rows = (site.run.table.get(row.name, site.host) for row in active.rows)
    checked = all(row and row.result == Verdict.PASS for row in rows)
    return done and checked and not record.due and turns in ("", record.answered)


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
