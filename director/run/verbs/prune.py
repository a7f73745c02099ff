"""What a plan no longer wants: `apply` names it, and `apply --prune` removes it."""

from contextlib import suppress
from typing import NamedTuple

from director.plan import ids
from director.plan.model import DELETED, Step
from director.run import things
from director.run.active import ActiveStep, branch_holds
from director.run.binding import Held
from director.run.calls import Use, enter, forget_call, items_on_record, opened, wanted_items
from director.run.context import End, Site, Stop
from director.run.ports import PRUNE_GATE
from director.run.selection import chosen_steps, is_chosen
from director.run.sites import hosts_of, machines_of
from director.run.targets import held_things
from director.run.undo import Removal
from director.run.verbs.preparation import collect_receipts, load_variables
from director.run.verbs.teardown import is_within_limit, removal_of
from director.run.verbs.verify import is_checked, recheck_step
from director.state import events as ev
from director.state.claims import left_behind_lines
from director.state.keys import At, item_of, key_of, machine_of, site_key, split_key
from director.state.model import Left, Outcome, StepRecord, Thing


class _Pruning(NamedTuple):
    removal: Removal
    # The calls that go as a whole.
    whole: list[Use]
    # The plan and each call in it, with whether that is still wanted.
    homes: dict[Site, bool]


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
    if not found or found.removal.is_empty:
        if found and not run.options.dry_run:
            _forget_departed(found)
        undone = {name for part in run.plan.whole_teardown for name in part.undoes}
        has_undo = (it.undo or ids.without_items(at.step) in undone or "[" in at.step for at, it in unwanted)
        _tell(site, prunable=not found and any(has_undo))
        return None
    removal = found.removal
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
    _forget_departed(found)
    # An undo may have taken more than its own thing.
    for step in filter(is_checked, () if run.plan.runbook else steps):
        recheck_step(site, step)
    _tell(site, prunable=False)
    gone = sum(not run.state.step(At(it.step.id, it.host)).thing(it.thing.id) for it in held)
    return End(Outcome.DONE, f"pruned {gone} of {len(held)} left behind")


def _pruning(site: Site, steps: list[Step]) -> _Pruning:
    """What the plan, or one call, no longer wants."""
    run, options = site.run, site.run.options
    calls, whole, homes = [], list[Use](), {site: True}
    for step in (step for step in steps if step.call):
        departed = dict(_departed_calls(site, step))
        for item, records in items_on_record(site, step).items():
            # One of its own hosts or items may have left, with a record but no thing.
            is_due = item in departed or any(
                at.host or any(thing.unwanted for thing in it.things) for at, it in records
            )
            if not (is_due and is_chosen(options, step, item)):
                continue
            with opened(enter(site, step, item, variables_only=True)) as inner:
                load_variables(inner)
                if item in departed:
                    collect_receipts(inner)
                    removal, within = removal_of(inner, PRUNE_GATE)
                    within = within if inner.run.options.only or options.limit else [(site, step, item)]
                    homes |= {it.site: False for it in removal.with_calls()}
                else:
                    removal, within, own = _pruning(inner, chosen_steps(inner.run.plan, inner.run.options))
                    homes |= own
            if not removal.is_empty:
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
    return _Pruning(removal, whole, homes)


def _wanted_sites(site: Site, step: Step) -> set[str]:
    keys = hosts_of(site, step)
    return {key for key in keys if not step.branch or branch_holds(site.on(key).at(step), step, step.branch)}


def _departed_calls(site: Site, step: Step) -> list[tuple[str, list[tuple[At, StepRecord]]]]:
    wanted = set(wanted_items(site, step))
    return [(item, records) for item, records in items_on_record(site, step).items() if item not in wanted]


def _forget_departed(pruning: _Pruning) -> None:
    """Once it is pruned, a host or an item that comes back starts from nothing."""
    for home, is_wanted in pruning.homes.items():
        run, spent = home.run, dict[str, list[str]]()
        for at, record in run.records():
            if (at.host or not is_wanted) and not any(thing.owned for thing in record.things):
                spent.setdefault(at.step, []).append(at.host)
        for step in (it for it in chosen_steps(run.plan, run.options) if it.call or it.id in spent):
            with suppress(Stop):
                _forget_sites(home, step, spent.get(step.id, []), is_wanted=is_wanted)
    for call in pruning.whole:
        forget_call(*call)


def _forget_sites(home: Site, step: Step, spent: list[str], *, is_wanted: bool) -> None:
    """`spent` are the step's sites that hold no thing."""
    run, labels = home.run, {value.name for record in step.records for value in record.values}
    wanted = _wanted_sites(home, step) if is_wanted else set()

    def has_left(key: str) -> bool:
        is_taken = is_chosen(run.options, step, item_of(key)) and is_within_limit(run.options, key)
        return is_taken and key not in wanted

    if step.call:
        # What `for` names is recorded on each host too. The call's own records are its home's to forget.
        machines = machines_of(home, step) if wanted else []
        wanted |= {site_key(machine, item_of(key)) for machine in machines for key in wanted}
        values = [key for key in run.realized_under(labels) if has_left(split_key(key).host)]
    else:
        left = list(filter(has_left, spent))
        for key in left:
            run.log.emit(ev.RecordsCleared(step.id), key)
        values = [key_of(label, key) for key in left for label in labels]
    if values:
        home.emit(ev.ValuesDropped(values))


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
