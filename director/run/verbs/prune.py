"""What a plan no longer wants: `apply` names it, and `apply --prune` removes it."""

from contextlib import suppress

from director.plan.model import DELETED, Step
from director.run import things
from director.run.active import ActiveStep
from director.run.binding import Held
from director.run.context import End, Site, Stop
from director.run.hosts import hosts_of, recheck_step
from director.run.ports import PRUNE_GATE
from director.run.targets import held_things
from director.run.undo import Removal
from director.run.verbs.verify import is_checked
from director.state import events as ev
from director.state.claims import left_behind_lines
from director.state.model import At, Left, Outcome


def prune(site: Site, steps: list[Step]) -> End | None:
    """After the steps, so that a new thing is there before the old one goes. None if nothing was pruned."""
    run, options = site.run, site.run.options
    _name_departed(site, steps)
    whole = len(steps) == len(run.plan.steps)
    unwanted = (
        [
            held
            for held in held_things(site)
            if held.thing.unwanted
            and (whole or held.step in steps)
            and (not options.limit or held.host in options.limit)
        ]
        if any(thing.left for _, _, thing in run.state.things())
        else []
    )
    if not (unwanted and options.prune):
        _tell(site, prunable=any(it.thing.undo or it.step.id in run.flow.undos for it in unwanted))
        return None
    wanted = {(held.step.id, held.host) for held in held_things(site) if not held.thing.unwanted}
    # An undo of several steps would also take what the others still hold.
    parts = [
        part
        for part in run.plan.teardown
        if not any(
            (name, it.host) in wanted for it in unwanted for name in part.undoes if len(part.undoes) > 1
        )
        and any(it.step.id in part.undoes for it in unwanted)
    ]
    removal = Removal(site, PRUNE_GATE, parts, unwanted)
    for target in (it for it in removal.targets if _may_be_in_use(site, it.held)):
        target.doubts.append("the step's values have changed again, so the plan may be using it")
    removal.look()
    run.progress.step = PRUNE_GATE
    removal.pass_gates("Pruning is a gate.")
    if end := removal.take():
        return end
    removal.name_what_stays(swept=False)
    # An undo may have taken more than its own thing.
    for step in filter(is_checked, steps):
        recheck_step(site, step)
    _tell(site, prunable=False)
    gone = sum(not run.state.step(At(it.step.id, it.host)).thing(it.thing.id) for it in unwanted)
    return End(Outcome.DONE, f"pruned {gone} of {len(unwanted)} left behind")


def _name_departed(site: Site, steps: list[Step]) -> None:
    holders: dict[str, list[At]] = {}
    for at, _, thing in site.run.state.things():
        if thing.owned and not thing.left:
            holders.setdefault(at.step, []).append(at)
    for step in (step for step in steps if step.id in holders):
        with suppress(Stop):
            hosts = hosts_of(site, step)
            for place in (site.on(at.host) for at in dict.fromkeys(holders[step.id]) if at.host not in hosts):
                for thing in (it for it in place.record(step).things if it.owned and not it.left):
                    things.leave(place, step, thing, Left.DEPARTED)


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
