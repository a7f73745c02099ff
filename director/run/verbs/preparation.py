"""What comes before a verb's first step."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import partial

from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import Plan, Step
from director.plan.placeholders import unfilled
from director.plan.template import fill, variables_in
from director.run.context import Site, Stop
from director.run.deployment import Deployment
from director.run.fleet import Fleet, hosts_of
from director.run.input_change import InputChange
from director.run.steps.active import ActiveStep, Unset
from director.run.steps.blocks import Lost
from director.run.steps.checks import clear_stale_rows
from director.run.steps.edits import follow_edits
from director.run.steps.fingerprints import watched_files
from director.run.steps.flight import collect
from director.run.steps.step_zero import StepZero
from director.run.steps.upgrade import upgrade
from director.run.steps.values import record_values
from director.shell.syntax import check_syntax
from director.state import events as ev
from director.state.model import Outcome


def unsound_blocks(plan: Plan, given: Iterable[str], *, rollback: bool = False) -> list[Diagnostic]:
    """`given` names the variables whose assignment in step 0 is overridden, placeholder or not."""
    problems = unfilled(plan, {*given, *(question.name for question in plan.inputs)})
    steps = [*plan.all_steps, *(plan.rollback if rollback else ())]
    blocks = [block for step in steps for block in step.blocks]
    # A placeholder is often bad syntax too, and is reported once.
    clean = [
        b for b in blocks if not any(0 <= found.line - b.line <= b.code.count("\n") + 1 for found in problems)
    ]
    return problems + check_syntax(plan, clean)


def require_sound_blocks(deployment: Deployment, given: Iterable[str], *, rollback: bool = False) -> None:
    plan = deployment.plan
    asked = [found for found in plan.rollback_problems if rollback and found.severity == "error"]
    if problems := asked + unsound_blocks(plan, given, rollback=rollback):
        raise Refusal(*problems)


def unmatched_watches(plan: Plan, folder: str, values: dict[str, str] | None = None) -> Iterator[Diagnostic]:
    """With no `values` step 0 has not run, so only the patterns that it can't affect are tried."""
    zero = plan.variables.blocks if plan.variables else ()
    if values is None and any({"cd", "pushd", "source", "eval"} & {*block.script.words} for block in zero):
        return
    for step, block in ((step, block) for step, block in plan.blocks() if block.watch):
        if values is None and block.branch or any((values or {}).get(n) != v for n, v, _ in block.branch):  # noqa: RUF021
            continue
        for pattern in block.watch:
            if any(name not in (values or {}) for name in variables_in(pattern)):
                continue
            filled = fill(pattern, values or {})
            written = (fill(other.write.path, values or {}) for _, other in plan.blocks() if other.write)
            if not watched_files(folder, filled) and not any(fnmatch(path, filled) for path in written):
                message = f"step {step.id} watches {filled}, which matches no file"
                yield plan.source.error(block.line, message, f"Correct the pattern: it starts from {folder}.")


def load_variables(site: Site) -> tuple[StepZero, InputChange]:
    """Step 0 and the recorded values, with the record brought into line with the plan as it now is."""
    follow_edits(site)
    zero = StepZero(site)
    zero.run()
    change = InputChange(site)
    zero.restore(change.stale)
    upgrade(site, change.changed)
    _check_limit(site)
    return zero, change


def collect_receipts(site: Site) -> None:
    run = site.run
    steps = {step.id: step for step in (*run.plan.all_steps, *run.plan.rollback)}
    awaited: dict[str, list[str]] = {}
    for step_id, host, record in run.state.records():
        if record.receipt and step_id in steps:
            awaited.setdefault(step_id, []).append(host)
    for step_id, hosts in awaited.items():
        fleet = Fleet(site, steps[step_id], hosts)
        if named := [place.host for place in fleet.sites if place.host]:
            site.emit(ev.Note(f"Finding out how step {step_id}'s last action ended on {', '.join(named)}."))
        fleet.each(fleet.sites, partial(collect, step=steps[step_id]))
        for stop in fleet.stops.values():
            # A host that is silent is asked again when its step is reached.
            if not isinstance(stop, Lost):
                raise stop


def keep_typed_inputs(site: Site) -> None:
    """So that an early stop doesn't mean asking again. A plan that is up has a gate to pass first."""
    if site.run.inputs.prompted and not site.run.state.up:
        InputChange(site).commit()


def prepare(site: Site, steps: Iterable[Step], *, checkpoint: bool = False, fresh: bool = False) -> None:
    """Step 0, then the inputs, which are kept only once step 0 has accepted them."""
    run = site.run
    run.begin()
    keep_typed_inputs(site)
    zero, change = load_variables(site)
    _check_before_acting(site, steps)
    collect_receipts(site)
    change.compare()
    change.pass_gate()
    if checkpoint:
        site.emit(ev.CheckpointTaken())
    change.stale += zero.of_last_pass() if fresh else []
    change.commit()
    zero.restore(change.stale)
    site.forget_hosts_values(change.stale)
    change.adopt()
    if run.plan.variables:
        record_values(ActiveStep(site, run.plan.variables))
    clear_stale_rows(site)


def _check_before_acting(site: Site, steps: Iterable[Step]) -> None:
    run = site.run
    for found in unmatched_watches(run.plan, site.shell.folder, site.baseline):
        raise run.refusal(found.line, found.message, found.fix)
    for step in steps:
        try:
            _hosts_if_known(site, step)
        except Stop as stop:
            raise Stop(Outcome.REFUSED, stop.summary, stop.problem, status=run.started.status) from None


def _check_limit(site: Site) -> None:
    run = site.run
    if not run.options.limit:
        return
    known = {host for _, host, _ in run.state.records()}
    for step in run.plan.all_steps:
        hosts = _hosts_if_known(site, step)
        if hosts is None:
            return
        known.update(hosts)
    for host in sorted(run.options.limit - known):
        names = ", ".join(sorted(known - {""})) or "none"
        raise run.refusal(0, f"--limit {host}: no step has such a host", f"Its hosts are: {names}.")


def _hosts_if_known(site: Site, step: Step) -> list[str] | None:
    """None if a step has yet to set the list."""
    setters = site.run.flow.setters
    names = variables_in(step.hosts.names) if step.hosts else []
    if any(setter.id != "0" for name in names for setter, _ in setters.get(name, ())):
        return None
    try:
        return hosts_of(site, step)
    except Unset:
        return None
