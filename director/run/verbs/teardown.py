"""`director teardown`: removing what a plan made, and nothing that it found."""

from dataclasses import replace

from director.plan.calls import goes_to_other_hosts
from director.plan.model import Role, Step
from director.run import doubts
from director.run.binding import Held
from director.run.calls import Use, enter, forget_call, items_on_record, opened
from director.run.context import End, Site, Stop, Verb
from director.run.held import hide_from_finally
from director.run.ports import Options
from director.run.selection import chosen_steps, is_chosen
from director.run.sites import machines_of
from director.run.targets import held_things
from director.run.undo import Removal
from director.run.verbs import dry_run
from director.run.verbs.preparation import collect_receipts, load_variables
from director.state import events as ev
from director.state.claims import left_behind_lines
from director.state.keys import item_of, machine_of, split_key
from director.state.ledger import id_list
from director.state.model import Left, Outcome, Status


def _tear_down(site: Site) -> End:
    run, plan, state, options = site.run, site.run.plan, site.run.state, site.run.options
    # With no Teardown left in the plan, the undos are those on record.
    head = plan.teardown[0] if plan.teardown else Step("teardown", "Teardown", 0, 0, (), (), (), ())
    guarded = not plan.teardown or any(part.undoes for part in plan.teardown)
    if state.foreign and guarded and not options.force:
        fix = f"Nothing records which steps made what. To run every undo: {run.command('--force')}."
        raise run.wait(head, head.line, "--force, since another tool applied this plan", fix)
    if not (guarded or state.up or options.force):
        fix = f"{run.command('--force')} would run its Teardown anyway"
        return End(Outcome.UNCHECKED, f"it is not up, so nothing was run; {fix}")

    load_variables(site)
    run.progress.step = head.id
    collect_receipts(site)
    removal, whole = removal_of(site, "teardown")
    removal.look()
    removal.pass_gates("Teardown is a gate.")
    run.begin()
    removal.take()
    if options.dry_run:
        return dry_run.end(site)
    removal.name_what_stays()
    for line in left_behind_lines(state):
        site.emit(ev.Note(f"Left behind: {line}"))
    if not (options.only or options.limit):
        hide_from_finally(site)
        return End(Outcome.DONE, "torn down", Status.GONE)
    for each in removal.with_calls():
        _drop_values(each.site)
    for call in whole:
        forget_call(*call)
    return _end_of_part(site)


def removal_of(site: Site, gate: str) -> tuple[Removal, list[Use]]:
    """What a teardown removes of the plan, or of one call; and the calls that it removes as a whole."""
    run, options, parts = site.run, site.run.options, site.run.plan.teardown
    if run.state.foreign:
        return Removal(site, gate, [_unguarded(site, part) for part in parts], [], plain=[]), []
    chosen = {step.id: step for step in chosen_steps(run.plan, options)}
    calls, whole = [], list[Use]()
    for step in (step for step in chosen.values() if step.call):
        for item, records in items_on_record(site, step).items():
            if is_chosen(options, step, item) and any(it.acted or it.things for _, it in records):
                with opened(enter(site, step, item, variables_only=True)) as inner:
                    load_variables(inner)
                    collect_receipts(inner)
                    removal, within = removal_of(inner, gate)
                calls.append((step, removal))
                whole += within if inner.run.options.only or options.limit else [(site, step, item)]
    held = [it for it in held_things(site) if is_within_limit(options, it.host)]
    if options.only:
        for part in (it for it in parts if {*it.undoes} & chosen.keys() and {*it.undoes} - chosen.keys()):
            why = f"this undo also removes what step {id_list(sorted({*part.undoes} - chosen.keys()))} made"
            raise run.refusal(part.line, why, "Name that step too, or give each step an undo of its own.")
        held = [it for it in held if it.step.id in chosen and is_chosen(options, it.step, item_of(it.host))]
        own = [it for it in parts if chosen.keys() & {*it.undoes}]
        return Removal(site, gate, own, held, given=options.sets, calls=calls), whole
    # A part that says no `undoes` answers for the steps that have no undo, and runs under their scope.
    headings = any(part.undoes and ".step" not in part.id for part in parts)
    swept = [it for it in held if it.thing.owned and it.step.id not in run.flow.undos]
    swept = [it for it in swept if it.thing.left in ("", Left.DEPARTED if run.call else "")]
    newest: dict[tuple[Step, str], Held] = {(it.step, it.host): it for it in swept}
    plain = [] if headings else sorted(newest.values(), key=lambda it: it.thing.number)
    removal = Removal(site, gate, parts, held, plain=plain, given=options.sets, calls=calls)
    removal.sweeps = any(map(_sweeps, parts)) and not any(part.undoes for part in parts)
    if not headings and any(map(_sweeps, parts)) and run.state.up:
        removal.doubt_plain_parts(doubts.about_a_plain_section(site, parts))
    return removal, whole


def is_within_limit(options: Options, key: str) -> bool:
    """The hosts that are left out may still need what is on this machine."""
    machine = machine_of(key)
    return not options.limit or machine in options.limit or (options.force and not machine)


def _sweeps(part: Step) -> bool:
    return not part.undoes and any(block.role is Role.ACTION for block in part.blocks)


def _unguarded(site: Site, part: Step) -> Step:
    """It runs wherever its steps do."""
    hosts = (step.hosts for step in site.run.plan.steps if step.id in part.undoes and step.hosts)
    return replace(part, undoes=(), hosts=part.hosts or next(hosts, None))


def _drop_values(site: Site) -> None:
    """Those that were recorded by the steps, and at the sites, that have been torn down."""
    run, options = site.run, site.run.options
    for step in chosen_steps(run.plan, options):
        keys = run.realized_under({value.name for record in step.records for value in record.values})
        sites = ((key, split_key(key).host) for key in keys)
        chosen = [(key, at) for key, at in sites if is_chosen(options, step, item_of(at))]
        if gone := [key for key, at in chosen if not options.limit or machine_of(at) in options.limit]:
            site.emit(ev.ValuesDropped(gone))


def _end_of_part(site: Site) -> End:
    """The plan is as it was if all that went was on hosts that have left its lists."""
    run, options = site.run, site.run.options
    steps = chosen_steps(run.plan, options)
    what = f"step {id_list(sorted(options.only))} " if options.only else ""
    where = f" on {', '.join(sorted(options.limit))}" if options.limit else ""
    if options.limit and not options.force and not _is_listed(site, steps):
        return End(Outcome.DONE, f"{what}torn down{where}", run.started.status)
    holders = {machine_of(at.host) for at, _, thing in run.state.things() if thing.owned}
    left = sorted(holders - options.limit - {""}) if options.limit else []
    site.emit(ev.LeftOut([], left))
    rest = f"not checked: {', '.join(left)}" if left else "a whole teardown removes the rest"
    return End(Outcome.DONE, f"{what}torn down{where}; {rest}", Status.PARTIAL)


def _is_listed(site: Site, steps: list[Step]) -> bool:
    try:
        return any(
            goes_to_other_hosts(it) or site.run.options.limit & {*machines_of(site, it)} for it in steps
        )
    except Stop:
        return True


TEARDOWN = Verb("teardown", _tear_down, Status.TEARING_DOWN, removes=True)
