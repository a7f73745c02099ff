"""`director teardown`: removing what a plan made, and nothing that it found."""

from dataclasses import replace

from director.plan.model import Role, Step
from director.run import doubts
from director.run.binding import Held
from director.run.context import End, Site, Stop, Verb
from director.run.hosts import hosts_of
from director.run.targets import held_things
from director.run.undo import Removal
from director.run.verbs.preparation import collect_receipts, load_variables
from director.state import events as ev
from director.state.claims import left_behind_lines
from director.state.ledger import id_list
from director.state.model import Outcome, Status, split_key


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
    removal = _removal(site)
    removal.look()
    removal.pass_gates("Teardown is a gate.")
    run.begin()
    if end := removal.take():
        return end
    removal.name_what_stays(swept=not options.only and any(map(_sweeps, plan.teardown)) and not guarded)
    for line in left_behind_lines(state):
        site.emit(ev.Note(f"Left behind: {line}"))
    return (
        _end_of_part(site) if options.only or options.limit else End(Outcome.DONE, "torn down", Status.GONE)
    )


def _removal(site: Site) -> Removal:
    run, options, parts = site.run, site.run.options, site.run.plan.teardown
    if run.state.foreign:
        return Removal(site, "teardown", [_unguarded(site, part) for part in parts], [], plain=[])
    held = [
        it
        for it in held_things(site)
        if not options.limit or it.host in options.limit or (options.force and not it.host)
    ]
    if options.only:
        for part in (
            part for part in parts if {*part.undoes} & options.only and {*part.undoes} - options.only
        ):
            why = f"this undo also removes what step {id_list(sorted({*part.undoes} - options.only))} made"
            raise run.refusal(part.line, why, "Name that step too, or give each step an undo of its own.")
        held = [it for it in held if it.step.id in options.only]
        return Removal(
            site, "teardown", [it for it in parts if options.only & {*it.undoes}], held, given=options.sets
        )

    # A part that says no `undoes` answers for the steps that have no undo, and runs under their scope.
    headings = any(part.undoes and ".step" not in part.id for part in parts)
    swept = [it for it in held if it.thing.owned and not it.thing.left and it.step.id not in run.flow.undos]
    newest: dict[tuple[Step, str], Held] = {(it.step, it.host): it for it in swept}
    plain = [] if headings else sorted(newest.values(), key=lambda it: it.thing.number)
    removal = Removal(site, "teardown", parts, held, plain=plain, given=options.sets)
    if not headings and any(map(_sweeps, parts)) and run.state.up:
        removal.doubt_plain_parts(doubts.about_a_plain_section(site, parts))
    return removal


def _sweeps(part: Step) -> bool:
    return not part.undoes and any(block.role is Role.ACTION for block in part.blocks)


def _unguarded(site: Site, part: Step) -> Step:
    """It runs wherever its steps do."""
    hosts = (step.hosts for step in site.run.plan.steps if step.id in part.undoes and step.hosts)
    return replace(part, undoes=(), hosts=part.hosts or next(hosts, None))


def _end_of_part(site: Site) -> End:
    """The plan is as it was if all that went was on hosts that have left its lists."""
    run, options = site.run, site.run.options
    steps = [step for step in run.plan.steps if not options.only or step.id in options.only]
    labels = {value.name for step in steps for record in step.records for value in record.values}
    keys = (key for key in run.state.realized if split_key(key).step in labels)
    site.emit(
        ev.ValuesDropped([key for key in keys if not options.limit or split_key(key).host in options.limit])
    )
    what = f"step {id_list(sorted(options.only))} " if options.only else ""
    where = f" on {', '.join(sorted(options.limit))}" if options.limit else ""
    if options.limit and not options.force and not _is_listed(site, steps):
        return End(Outcome.DONE, f"{what}torn down{where}", run.started.status)
    holders = {at.host for at, _, thing in run.state.things() if thing.owned}
    left = sorted(holders - options.limit - {""}) if options.limit else []
    site.emit(ev.LeftOut([], left))
    rest = f"not checked: {', '.join(left)}" if left else "a whole teardown removes the rest"
    return End(Outcome.DONE, f"{what}torn down{where}; {rest}", Status.PARTIAL)


def _is_listed(site: Site, steps: list[Step]) -> bool:
    try:
        return any(site.run.options.limit & {*hosts_of(site, step)} for step in steps)
    except Stop:
        return True


TEARDOWN = Verb("teardown", _tear_down, Status.TEARING_DOWN, removes=True)
