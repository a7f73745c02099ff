"""`director verify`: every check once, and no action. A required plan is probed the same way."""

from contextlib import suppress

from director.plan.inline import Marker
from director.plan.model import Plan, Role, Step, StepKind
from director.run import things
from director.run.active import ActiveStep
from director.run.blocks import Lost, run_block
from director.run.calls import enter, opened, take_call, wanted_items
from director.run.context import End, Site, Stop, Verb
from director.run.evidence import Checks, clear_stale_rows
from director.run.hosts import Fleet
from director.run.selection import chosen_steps
from director.run.sites import hosts_left_out, hosts_of
from director.run.step import StepRun
from director.run.verbs.preparation import load_variables
from director.state import events as ev
from director.state.keys import step_label
from director.state.model import Outcome, Status, Verdict

NOTHING_TO_CHECK = "there is nothing to check"

_PASSED, _UNCONFIRMED, _NOT_RUN, _FAILED = _RESULTS = "passed", "unconfirmed", "not run", "failed"
# The plan's last run stopped part of the way.
_UNFINISHED = (Status.APPLYING, Status.WAITING, Status.FAILED, Status.PARTIAL, Status.ROLLING_BACK)


def is_checked(step: Step) -> bool:
    if step.call and step.call.plan:
        return has_checks(step.call.plan)
    observes = step.kind is not StepKind.VARIABLES and any(
        block.role is Role.OBSERVE and not block.tty for block in step.blocks
    )
    return observes or any(block.role is Role.VERIFY or block.write for block in step.blocks)


def has_checks(plan: Plan) -> bool:
    """A runbook's are judged once, in its pass."""
    return not plan.runbook and any(is_checked(step) for step in (plan.variables, *plan.steps) if step)


def recheck_step(home: Site, step: Step) -> None:
    """After an update or a pruning. Unlike `verify`, it may ask a person, and it stops at a failure."""

    def in_call(site: Site, _: Site) -> None:
        load_variables(site)
        for inner in filter(is_checked, chosen_steps(site.run.plan, site.run.options)):
            recheck_step(site, inner)

    def recheck(site: Site) -> None:
        run = StepRun(site, step)
        fleet.checks[site] = run.checks
        run.recheck()

    if step.call:
        take_call(home, step, in_call)
        return
    home.start(step)
    with Fleet(home, step) as fleet:
        fleet.each(fleet.sites, recheck)


def _verify(site: Site) -> End:
    if site.run.plan.runbook:
        return End(Outcome.UNCHECKED, "it is a runbook, whose checks are judged in each pass")
    end, status = _check_everything(site), site.run.started.status
    if end.outcome in (Outcome.DONE, Outcome.UNCHECKED) and status in (*_UNFINISHED, Status.TEARING_DOWN):
        outcome = Outcome.WAITING if status == Status.WAITING else Outcome.FAILED
        return End(outcome, "no check fails, but the plan's last run never finished")
    return end


def _probe(site: Site) -> End:
    """A plan is in place if its checks pass, and nothing that it must make or do is still to come."""
    if site.run.plan.runbook:
        status = site.run.started.status
        return End(Outcome.DONE if status == Status.DONE else Outcome.UNCHECKED, f"its status is {status}")
    end = _check_everything(site)
    if end.outcome not in (Outcome.DONE, Outcome.UNCHECKED):
        return end
    if end.outcome is Outcome.UNCHECKED and site.run.started.status != Status.LIVE:
        return End(Outcome.UNCHECKED, f"its status is {site.run.started.status}")
    if not site.run.state.foreign and (step := _not_in_place(site)):
        return End(Outcome.UNCHECKED, f"its step {step.id} has yet to finish")
    return end._replace(outcome=Outcome.DONE, verified=end.verified and site.run.state.whole)


def _not_in_place(site: Site) -> Step | None:
    begun = {at.step for at, record in site.run.records() if record.open}
    return next(
        (it for it in site.run.plan.steps if not _is_in_place(site, it, broke_off=it.id in begun)), None
    )


def _is_in_place(home: Site, step: Step, *, broke_off: bool) -> bool:
    if step.call:
        for item in wanted_items(home, step):
            with opened(enter(home, step, item)) as site:
                load_variables(site)
                if _not_in_place(site):
                    return False
        return True
    if not (broke_off or any(marker in (Marker.CREATES, Marker.GATE) for marker, _ in step.marks)):
        return True
    with suppress(Stop):
        for active in (ActiveStep(home.on(host), step) for host in hosts_of(home, step)):
            # Its checks, or else its observe blocks, have just passed.
            shown = active.verifies or (active.writes == active.actions if active.writes else active.observes)
            record = active.site.record(step)
            if (
                (active.unsafe_to_repeat or record.acted)
                and active.actions
                and not (shown or record.finished)
            ):
                observes = [block for block in active.observes if active.holds(block.branch)]
                if not observes or any(run_block(active, block, quiet=True).failure for block in observes):
                    return False
        return True
    return False


def _check_everything(site: Site) -> End:
    run = site.run
    # The steps, by what came of their checks.
    found: dict[str, list[str]] = {result: [] for result in _RESULTS}
    for name, file in run.inputs.outdated.items():
        why = f"{file} now gives another {name} than this plan was applied with"
        site.report(run.plan.source.error(0, why, f"{run.command(verb='apply')} takes the new value."))
    _check_steps(site, found)
    if run.inputs.outdated and not found[_FAILED]:
        summary = f"the {', '.join(run.inputs.outdated)} that it takes has changed"
        return (
            End(Outcome.DRIFTED, summary, Status.DRIFTED) if run.state.whole else End(Outcome.FAILED, summary)
        )

    status, whole = run.started.status, run.state.whole
    if found[_FAILED]:
        summary = f"checks failed at step {', '.join(found[_FAILED])}"
        return End(Outcome.DRIFTED, summary, Status.DRIFTED) if whole else End(Outcome.FAILED, summary)
    if found[_NOT_RUN]:
        return End(Outcome.FAILED, f"checks couldn't be run at step {', '.join(found[_NOT_RUN])}")
    if found[_UNCONFIRMED]:
        return End(Outcome.WAITING, f"step {', '.join(found[_UNCONFIRMED])} has yet to be confirmed")
    if not (found[_PASSED] or run.table.has_pass):
        return End(Outcome.UNCHECKED, NOTHING_TO_CHECK)
    # An action's Expected is a check too, which only an apply can run again.
    for row in run.state.checks if not whole else ():
        if row.result in (Verdict.FAIL, Verdict.MANUAL):
            outcome = Outcome.FAILED if row.result == Verdict.FAIL else Outcome.WAITING
            return End(outcome, f"its verify blocks pass, but `{row.name}` is still {row.result}")
    if left_out := hosts_left_out(site):
        site.emit(ev.Note(f"--limit left out {', '.join(left_out)}: they weren't checked."))
        return End(Outcome.DONE, f"the checks that ran passed; not checked: {', '.join(left_out)}", status)
    return End(Outcome.DONE, "every check passed", Status.LIVE if whole else status, verified=True)


def _check_steps(site: Site, found: dict[str, list[str]]) -> None:
    """Those of the plan, or of one call. Each goes into `found`, under what came of its checks."""
    plan = site.run.plan
    zero, _ = load_variables(site)
    clear_stale_rows(site)
    for stop in zero.failures:
        site.report(stop.problem)
    if zero.failures and plan.variables:
        found[_FAILED].append(plan.variables.id)
    for step in filter(is_checked, plan.steps):
        if not step.call:
            for result, hosts in _check(site, step).items():
                found[result].append(step_label(step.id, "", hosts).removeprefix("step "))
            continue
        try:
            take_call(site, step, lambda inner, _: _check_steps(inner, found))
        except Stop as stop:
            site.report(stop.problem)
            found[_NOT_RUN].append(step.id)


def _check(home: Site, step: Step) -> dict[str, list[str]]:
    """The step's hosts, by what came of their checks."""
    results: dict[Site, str] = {}
    problems: dict[Site, list[Stop]] = {}

    def check(site: Site) -> None:
        problems[site] = []
        try:
            active = ActiveStep(site, step)
        except Stop as stop:
            results[site], problems[site] = _NOT_RUN, [stop]
            return
        if active.checks:
            checks = fleet.checks[site] = Checks(active)
            results[site] = _run_checks(active, checks, problems[site])

    try:
        fleet = Fleet(home, step)
    except Stop as stop:
        home.report(stop.problem)
        return {_NOT_RUN: [""]}
    with suppress(Stop):
        if fleet.sites == [home] and not ActiveStep(home, step).checks:
            return {}
    home.start(step)
    with fleet:
        fleet.each(fleet.sites, check)
    by_result: dict[str, list[str]] = {}
    for site in fleet.sites:
        for found in problems[site]:
            site.report(found.problem)
        if site in results:
            by_result.setdefault(results[site], []).append(site.host)
    return by_result


def _run_checks(active: ActiveStep, checks: Checks, problems: list[Stop]) -> str:
    run, step = active.site.run, active.step
    for block in active.checks:
        try:
            if active.holds(block.branch) and (result := checks.verify(block)).failure:
                fix = f"{result.diff}\n{run.command(verb='apply')} repairs what it can.".lstrip()
                problems.append(
                    run.failure(
                        step,
                        block.line,
                        f"its {'observe block' if block.role is Role.OBSERVE else 'check'}: {result.failure}",
                        fix,
                    )
                )
        except Stop as stop:
            problems.append(stop)
            checks.not_run[block] = stop.reason
            if isinstance(stop, Lost):
                checks.unknown = stop.reason
                break
    checks.complete = True
    if any(result.failure for result in checks.results.values()):
        return _FAILED
    if checks.not_run:
        return _NOT_RUN
    # A check may have read a new value of the thing, such as a server's pid.
    if active.records and active.site.record(step).things and (thing := things.current(active)):
        things.refresh(active, thing, checks_pass=True)
    asks = any(block.needs_person for block in checks.results) or any(row.needs_person for row in active.rows)
    return _UNCONFIRMED if asks and not checks.confirmed else _PASSED


VERIFY = Verb("verify", _verify)
PROBE = Verb("verify", _probe)
