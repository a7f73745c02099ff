"""What a plan no longer wants: `apply` names it, and `apply --prune` removes it."""

from contextlib import suppress

from director.plan import ids
from director.plan.model import DELETED, Step
from director.run import things
from director.run.active import ActiveStep, branch_holds
from director.run.binding import Held
from director.run.calls import Use, enter, forget_call, items_on_record, opened, wanted_items
from director.run.context import End, Site, Stop
from director.run.ports import PRUNE_GATE
from director.run.selection import chosen_steps, is_chosen
from director.run.sites import hosts_of
from director.run.targets import held_things
from director.run.undo import Removal
from director.run.verbs.preparation import collect_receipts, load_variables
from director.run.verbs.teardown import is_within_limit, removal_of
from director.run.verbs.verify import is_checked, recheck_step
from director.state import events as ev
from director.state.claims import left_behind_lines
from director.state.model import At, Left, Outcome, StepRecord, Thing, item_of, key_of, machine_of


def name_departed(site: Site, steps: list[Step]) -> None:
    """Name what a step made where it no longer runs, and take back what it runs for again."""
    run, holders = site.run, dict[str, list[tuple[At, Thing]]]()
    for at, _, thing in run.things():
        if thing.owned and thing.left in ("", Left.DEPARTED):
            holders.setdefault(at.step, []).append((at, thing))
    for step in steps:
        with suppress(Stop):
            for _, records in _departed_calls(site, step) if step.call else ():
                for at, record, thing in ((at, it, thing) for at, it in records for thing in it.things):
                    if thing.owned and not thing.left:
                        left = ev.LeftBehind(
                            [at.step], dict(thing.shown), record.title, Left.DEPARTED, thing.id
                        )
                        run.log.emit(left, at.host)
            wanted = _wanted_sites(site, step) if step.id in holders else set()
            for at, thing in holders.get(step.id, ()):
                if at.host not in wanted:
                    things.leave(site.on(at.host), step, thing, Left.DEPARTED)
                elif thing.left:
                    things.claim(site.on(at.host), step, thing._replace(left="", undone=()))


def prune(site: Site, steps: list[Step]) -> End | None:
    """After the steps, so that a new thing is there before the old one goes. None if nothing was pruned."""
    run = site.run
    unwanted = [(at, thing) for at, _, thing in run.state.things() if thing.unwanted]
    found = _pruning(site, steps) if run.options.prune else None
    if not found or found[0].is_empty:
        _forget_departed(site, steps, found[1] if found else None)
        undone = {name for plan in (run.plan, *run.plan.used) for it in plan.teardown for name in it.undoes}
        has_undo = (it.undo or ids.without_items(at.step) in undone or "[" in at.step for at, it in unwanted)
        _tell(site, prunable=not found and any(has_undo))
        return None
    removal, whole = found
    held = [it.held for each in removal.with_calls() for it in each.targets if it.held.thing.owned]
    leaving = {(At(it.held.step.id, it.held.host)) for each in removal.with_calls() for it in each.targets}
    in_use = {it.target for at, _, it in run.state.things() if it.target and not (it.left or at in leaving)}
    for target in (it for each in removal.with_calls() for it in each.targets):
        if target.held.thing.target in in_use:
            target.doubts.append("a step that the plan still takes looks for the same thing")
    removal.look()
    run.progress.step = PRUNE_GATE
    removal.pass_gates("Pruning is a gate.")
    removal.take()
    if run.options.dry_run:
        return None
    removal.name_what_stays()
    _forget_departed(site, steps, whole)
    # An undo may have taken more than its own thing.
    for step in filter(is_checked, () if run.plan.runbook else steps):
        recheck_step(site, step)
    _tell(site, prunable=False)
    gone = sum(not run.state.step(At(it.step.id, it.host)).thing(it.thing.id) for it in held)
    return End(Outcome.DONE, f"pruned {gone} of {len(held)} left behind")


def _pruning(site: Site, steps: list[Step]) -> tuple[Removal, list[Use]]:
    """What the plan, or one call, no longer wants; and the calls that go as a whole."""
    run, options = site.run, site.run.options
    calls, whole = [], list[Use]()
    for step in (step for step in steps if step.call):
        departed = dict(_departed_calls(site, step))
        for item, records in items_on_record(site, step).items():
            is_due = item in departed or any(thing.unwanted for _, it in records for thing in it.things)
            if not (is_due and is_chosen(options, step, item)):
                continue
            with opened(enter(site, step, item, variables_only=True)) as inner:
                load_variables(inner)
                if item in departed:
                    collect_receipts(inner)
                    removal, within = removal_of(inner, PRUNE_GATE)
                    within = within if inner.run.options.only or options.limit else [(site, step, item)]
                else:
                    removal, within = _pruning(inner, chosen_steps(inner.run.plan, inner.run.options))
            calls.append((step, removal))
            whole += within
    is_whole, taken = len(steps) == len(run.plan.steps), set(steps)
    unwanted = [
        held
        for held in held_things(site)
        if held.thing.unwanted
        and (is_whole or held.step in taken)
        and (not held.step.each or is_chosen(options, held.step, item_of(held.host)))
        and (not options.limit or machine_of(held.host) in options.limit)
    ]
    wanted = {(held.step.id, held.host) for held in held_things(site) if not held.thing.unwanted}
    undoing = {it.step.id for it in unwanted} | {step.id for step, _ in calls}
    # An undo of several steps would also take what the others still hold.
    parts = [
        part
        for part in run.plan.teardown
        if undoing.intersection(part.undoes)
        and (len(part.undoes) == 1 or not any((n, it.host) in wanted for it in unwanted for n in part.undoes))
    ]
    removal = Removal(site, PRUNE_GATE, parts, unwanted, calls=calls)
    for target in (it for it in removal.targets if _may_be_in_use(site, it.held)):
        target.doubts.append("the step's values have changed again, so the plan may be using it")
    return removal, whole


def _wanted_sites(site: Site, step: Step) -> set[str]:
    keys = hosts_of(site, step)
    return {key for key in keys if not step.branch or branch_holds(site.on(key).at(step), step, step.branch)}


def _departed_calls(site: Site, step: Step) -> list[tuple[str, list[tuple[At, StepRecord]]]]:
    wanted = set(wanted_items(site, step))
    return [(item, records) for item, records in items_on_record(site, step).items() if item not in wanted]


def _forget_departed(site: Site, steps: list[Step], calls: list[Use] | None) -> None:
    """Once it is pruned, a host or an item that comes back starts from nothing. None: this is no pruning."""
    run, options = site.run, site.run.options
    if calls is None or options.dry_run:
        return
    for call in calls:
        forget_call(*call)
    by_step: dict[str, list[At]] = {}
    for at, record in run.records():
        if at.host and not any(thing.owned for thing in record.things):
            by_step.setdefault(at.step, []).append(at)
    for step in (step for step in steps if step.id in by_step and not step.call):
        with suppress(Stop):
            wanted = _wanted_sites(site, step)
            for _, key in (at for at in by_step[step.id] if at.host not in wanted):
                if is_chosen(options, step, item_of(key)) and is_within_limit(options, key):
                    run.log.emit(ev.RecordsCleared(step.id), key)
                    keys = (key_of(it.name, key) for record in step.records for it in record.values)
                    site.emit(ev.ValuesDropped(list(keys)))


def _may_be_in_use(site: Site, held: Held) -> bool:
    """Only a thing that was made while this one was there is certainly another."""
    if held.thing.left == Left.DEPARTED or held.step.id.startswith(DELETED):
        return False
    with suppress(Stop):
        active = ActiveStep(site.on(held.host), held.step)
        thing = things.current(active)
        return not (thing and thing.owned and not thing.left)
    return True


def _tell(site: Site, *, prunable: bool) -> None:
    lines = [f"Left behind: {line}" for line in left_behind_lines(site.run.state)]
    if prunable:
        lines.append(f"{site.run.command('--prune', verb='apply')} removes what the plan no longer wants.")
    if lines:
        site.emit(ev.Note("\n".join(lines)))
