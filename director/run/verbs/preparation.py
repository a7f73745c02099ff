"""What comes before a verb's first step."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import partial
from typing import Any

from director.plan.calls import goes_to_other_hosts
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import DELETED, Plan, Step, StepKind, holds
from director.plan.placeholders import unfilled
from director.plan.template import fill, variables_in
from director.run import fingerprints as prints
from director.run.active import ActiveStep, Unset
from director.run.attempt import collect
from director.run.blocks import Lost
from director.run.calls import inputs_of, items_on_record, wanted_items
from director.run.context import Site, Stop
from director.run.deployment import Deployment
from director.run.edits import Edits
from director.run.evidence import clear_stale_rows
from director.run.fingerprints import watched_files
from director.run.held import hold_lookups
from director.run.hosts import Fleet
from director.run.new_inputs import NewInputs, pass_inputs_gate
from director.run.selection import items_named
from director.run.sites import applies, hosts_of, machines_of
from director.run.step_zero import StepZero
from director.run.table import row_names
from director.run.things import has_thing
from director.run.values import record_values
from director.shell.syntax import check_syntax
from director.state import events as ev
from director.state.bookkeeping import fields_from
from director.state.keys import item_of, machine_of
from director.state.model import Checkpoint, Left, Outcome


def unsound_blocks(plan: Plan, given: Iterable[str], *, rollback: bool = False) -> list[Diagnostic]:
    """`given` names the variables whose assignment in step 0 is overridden, placeholder or not."""
    problems = _unsound(plan, given, rollback=rollback)
    for used in {it.source.path: it for it in plan.used}.values():
        problems += _unsound(used, (), rollback=rollback)
    return problems


def _unsound(plan: Plan, given: Iterable[str], *, rollback: bool) -> list[Diagnostic]:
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
        if any(it.name not in (values or {}) for it in block.branch) or not holds(block.branch, values or {}):
            continue
        for pattern in block.watch:
            if any(name not in (values or {}) for name in variables_in(pattern)):
                continue
            filled = fill(pattern, values or {})
            written = (fill(other.write.path, values or {}) for _, other in plan.blocks() if other.write)
            if not watched_files(folder, filled) and not any(fnmatch(path, filled) for path in written):
                message = f"step {step.id} watches {filled}, which matches no file"
                yield plan.source.error(block.line, message, f"Correct the pattern: it starts from {folder}.")


def load_variables(site: Site, *, fresh: bool = False) -> tuple[StepZero, NewInputs]:
    """Step 0 and the recorded values, with the record brought into line with the plan as it now is."""
    run = site.run
    if not run.call:
        follow_edits(site)
    zero = StepZero(site, fresh=fresh)
    zero.run()
    inputs = NewInputs(site)
    if run.verb.removes and run.state.checkpoint:
        # A pass that failed began without these, and what they name may well be there still.
        site.shell.assign(site.recorded(run.state.checkpoint.realized))
    zero.restore([*inputs.stale, *(zero.of_last_pass() if fresh else ())])
    if not run.call:
        if run.state.outdated:
            _complete_older_record(site, inputs.changed)
        _check_limit(site)
    return zero, inputs


def collect_receipts(site: Site) -> None:
    run = site.run
    steps = {step.id: step for step in (*run.plan.all_steps, *run.plan.rollback)}
    awaited: dict[str, list[str]] = {}
    for at, record in run.records():
        in_flight = (record.open and record.open.receipt) or any(thing.making for thing in record.things)
        if in_flight and at.step in steps:
            awaited.setdefault(at.step, []).append(at.host)
    for step_id, hosts in awaited.items():
        fleet = Fleet(site, steps[step_id], hosts)
        if named := [place.host for place in fleet.sites if place.machine]:
            site.emit(ev.Note(f"Finding out how step {step_id}'s last action ended on {', '.join(named)}."))
        fleet.each(fleet.sites, partial(collect, step=steps[step_id]))
        for stop in fleet.stops.values():
            # A host that is silent is asked again when its step is reached.
            if not isinstance(stop, Lost):
                raise stop


def keep_typed_inputs(site: Site) -> None:
    """So that an early stop doesn't mean asking again. A plan that is up has a gate to pass first."""
    if site.run.inputs.prompted and not site.run.state.up:
        NewInputs(site).commit()


def prepare(site: Site, steps: list[Step], *, fresh: bool = False) -> None:
    """Step 0, then the inputs, which are kept only once step 0 has accepted them."""
    run = site.run
    if not run.call:
        run.begin()
        keep_typed_inputs(site)
    if fresh and run.plan.runbook and run.state.open_pass and not run.call:
        # If this run stops before its own pass begins, the next must not go back to the old one.
        site.emit(ev.PassGivenUp())
    zero, inputs = load_variables(site, fresh=fresh)
    _check_before_acting(site, steps)
    collect_receipts(site)
    pass_inputs_gate(site, steps)
    if run.verb.applies and not run.state.checkpoint:
        site.emit(ev.CheckpointTaken())
    stale = zero.of_last_pass() if fresh else []
    if fresh and not run.call:
        site.emit(ev.PassStarted(run.next_number(), forgets=run.plan.runbook))
    if fresh:
        site.emit(ev.ValuesDropped(stale))
    if fresh and run.plan.runbook and not run.options.dry_run:
        hold_lookups(site)
        # Its checks are judged in each pass, so one that it doesn't get to must not show the last result.
        for name in () if run.call else row_names([run.plan, *run.plan.used]):
            run.table.clear("0", name)
    inputs.commit()
    if stale or inputs.stale:
        zero.restore([*inputs.stale, *stale])
        site.forget_hosts_values([*inputs.stale, *stale])
    if run.plan.variables:
        record_values(ActiveStep(site, run.plan.variables))
    if run.plan.final and run.verb.applies:
        site.emit(ev.FinallyDue(True))
    clear_stale_rows(site)


def follow_edits(site: Site) -> None:
    """Give each record to the step that now has its identity, and name what a deleted step made."""
    run, edits = site.run, site.run.deployment.edits
    if not (edits and edits.moves):
        return
    for part, numbers in edits.renumbered.items() if run.verb.applies else ():
        for number, owner in numbers.items():
            place = "a step that is no longer in the plan" if owner.startswith(DELETED) else f"step {owner}"
            site.emit(
                ev.Note(f"Line {part.line} says `undoes §{number}`, and still undoes its own step: {place}.")
            )
    before, records = dict(run.state.records()), edits.records(run.state)
    if records == before:
        return
    for at, record in before.items():
        for row in record.rows if edits.moved(at.step).startswith(DELETED) else ():
            run.table.clear(at.step, row, at.host)
    moved = {
        old: new for old, new in edits.moves.items() if old != new and old[0].isdigit() and new[0].isdigit()
    }
    site.emit(ev.StepsEdited(moved, fields_from(edits.records(run.state))))
    if moved and run.plan.used:
        maps = [_moved(edits, it) for it in (run.state.values_now(), run.state.checkpoint)]
        site.emit(ev.ValuesMoved(*maps))
    if moved:
        listed = ", ".join(f"{old} is now {new}".replace("[]", "") for old, new in moved.items())
        site.emit(ev.Note(f"The steps have been renumbered, and their record with them: {listed}."))
    for at, record, thing in list(run.state.things()):
        if at.step.startswith(DELETED) and thing.owned and not thing.left:
            left = ev.LeftBehind([at.step], dict(thing.shown), record.title, Left.DELETED, thing.id)
            run.log.emit(left, at.host)


def _moved(edits: Edits, values: Checkpoint | None) -> dict[str, Any]:
    if not values:
        return {}
    inputs, realized, kept = map(edits.moved_values, (values.resolved_inputs, values.realized, values.kept))
    return values._replace(resolved_inputs=inputs, realized=realized, kept=kept)._asdict()


def _complete_older_record(home: Site, changed: set[str]) -> None:
    from director.state.migrate.completion import StepToday, Today, complete

    def as_today(step: Step, host: str) -> StepToday | None:
        site = home.on(host)
        try:
            active = ActiveStep(site, step)
        except Unset:
            return None
        return StepToday(
            *(active.blocks, has_thing(active), active.confirmation_texts(), active.fingerprint),
            *(
                partial(prints.check_digest, site, step),
                prints.code_of,
                partial(prints.known_values, site, step),
            ),
            *(partial(prints.for_digest, site), partial(prints.watched_contents, site)),
        )

    run = home.run
    plan = run.plan, run.flow, run.masker, run.deployment.folder
    for event in complete(
        run.state, Today(*plan, run.started.status, home.baseline, changed, home.scopes.portable, as_today)
    ):
        home.emit(event)


def _check_before_acting(site: Site, steps: Iterable[Step]) -> None:
    run = site.run
    for found in unmatched_watches(run.plan, site.shell.folder, site.baseline):
        raise run.refusal(found.line, found.message, found.fix)
    for step in steps:
        try:
            _check_sites(site, step)
        except Stop as stop:
            raise Stop(Outcome.REFUSED, stop.summary, stop.problem, status=run.started.status) from None


def _check_sites(site: Site, step: Step) -> None:
    """Its hosts, its items and what it gives a used plan, as far as they are known before anything acts."""
    run, keys = site.run, _hosts_if_known(site, step)
    if keys is None:
        return
    if named := items_named(run.options, step) - {*map(item_of, keys)}:
        # One that has left the list can still be pruned.
        named -= {item_of(at.host) for at, _ in run.records() if at.step == step.id}
        for item in sorted(named - items_on_record(site, step).keys()):
            listed = ", ".join(dict.fromkeys(map(item_of, keys))) or "none"
            raise run.refusal(step.line, f"step {step.id} has no item {item!r}", f"Its items are: {listed}.")
    if step.call and _is_known(site, run.flow.step_reads(step)):
        for item in wanted_items(site, step):
            inputs_of(site, step, item, machines_of(site, step))


def _check_limit(site: Site) -> None:
    run = site.run
    if not run.options.limit or any(map(goes_to_other_hosts, run.plan.steps)):
        return
    known = {machine_of(at.host) for at, _ in run.state.records()}
    for step in (step for step in run.plan.all_steps if step.hosts):
        if _hosts_if_known(site, step) is None:
            return
        known.update(machines_of(site, step) if applies(site, step) else ())
    for host in sorted(run.options.limit - known):
        names = ", ".join(sorted(known - {""})) or "none"
        raise run.refusal(0, f"--limit {host}: no step has such a host", f"Its hosts are: {names}.")


def _hosts_if_known(site: Site, step: Step) -> list[str] | None:
    """None if a step has yet to set the list."""
    templates = step.hosts.names if step.hosts else "", step.each.items if step.each else ""
    if not _is_known(site, [*variables_in(" ".join(templates)), *(it.name for it in step.branch)]):
        return None
    try:
        return hosts_of(site, step)
    except Unset:
        return None


def _is_known(site: Site, names: Iterable[str]) -> bool:
    setters = site.run.flow.setters
    return all(step.kind is StepKind.VARIABLES for name in names for step, _ in setters.get(name, ()))
