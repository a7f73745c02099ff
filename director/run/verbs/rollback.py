"""`director rollback`: undoing what was done since the last run that ended well, and only that."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from director.plan.model import Step
from director.run import doubts
from director.run.binding import Held, under
from director.run.calls import enter, items_on_record, opened
from director.run.context import End, Run, Site, Verb
from director.run.files import put_back
from director.run.held import hide_from_finally
from director.run.hosts import Fleet
from director.run.ports import ROLLBACK_GATE
from director.run.targets import Target
from director.run.undo import Removal
from director.run.verbs import dry_run
from director.run.verbs.preparation import collect_receipts, load_variables
from director.state import events as ev
from director.state.bookkeeping import fields_from
from director.state.keys import At, key_of, machine_of
from director.state.ledger import id_list
from director.state.model import Claim, Left, LiveState, Outcome, Phase, Status, StepRecord, Thing, WayBack


def can_roll_back(state: LiveState) -> bool:
    return bool(state.checkpoint) and any(record.way_back for _, record in state.records())


def has_backups(state: LiveState) -> bool:
    return any(record.way_back and record.way_back.backups for _, record in state.records())


class _Acted(NamedTuple):
    """What has acted since the checkpoint, in the plan or in one call of a used plan."""

    removal: Removal
    ways_back: dict[At, WayBack]
    firsts: list[Held]


def _roll_back(site: Site) -> End:
    run = site.run
    load_variables(site)
    run.progress.step = ROLLBACK_GATE
    every = _find(site)
    removal = every[0].removal
    removal.look()
    backups = ((at, path) for it in every for at, back in it.ways_back.items() for path in back.backups)
    removal.pass_gates(
        "Rollback is a gate.", [f"# put back {key_of(path, machine_of(at.host))}" for at, path in backups]
    )
    run.begin()
    if not run.options.dry_run:
        # Newest first, since two calls may have written one file.
        puts = [(it.removal.site, first) for it in every for first in it.firsts]
        for home, own in groupby(sorted(puts, key=lambda it: -it[1].thing.number), lambda it: it[0]):
            with opened(home):
                _put_files_back(home, [first for _, first in own])
    removal.take()
    return dry_run.end(site) if run.options.dry_run else _end(site, every)


def _find(site: Site) -> list[_Acted]:
    """This plan's first, and then its calls' at every depth."""
    run, state, parts = site.run, site.run.state, site.run.plan.rollback
    assert state.checkpoint
    collect_receipts(site)
    inner, calls = list[_Acted](), []
    for step in (step for step in run.plan.steps if step.call):
        for item, records in items_on_record(site, step).items():
            if any(record.way_back for _, record in records):
                with opened(enter(site, step, item)) as call:
                    load_variables(call)
                    found = _find(call)
                inner += found
                calls.append((step, found[0].removal))
    steps = {step.id: step for step in run.plan.steps}
    acted = {at: record.way_back for at, record in run.records() if record.way_back and at.step in steps}
    acted = dict(sorted(acted.items(), key=lambda entry: steps[entry[0].step].line))
    firsts = [Held(steps[at.step], at.host, _as_thing(back)) for at, back in acted.items()]
    held = [it for first in firsts for it in _to_undo(state, first)]
    removal = Removal(
        site, ROLLBACK_GATE, parts, held, plain=firsts[::-1], given=run.options.sets, calls=calls
    )
    removal.sweeps = bool(parts) and not any(part.undoes for part in parts)
    for target in removal.targets:
        if target.held.thing.id and target.held.thing.number <= state.checkpoint.number:
            target.doubts.append("it was there before the run that failed")
    headings = any(part.undoes and ".step" not in part.id for part in parts)
    if not headings and any(part.blocks and not part.undoes for part in parts):
        removal.doubt_plain_parts(doubts.about_a_plain_section(site, parts, state.checkpoint.number))
    return [_Acted(removal, acted, firsts), *inner]


def _as_thing(back: WayBack) -> Thing:
    """What the step's first attempt did, whether or not that made anything."""
    return Thing(claim=Claim.MADE, number=back.first.number, scope=back.first.scope, values=back.first.values)


def _to_undo(state: LiveState, first: Held) -> Iterator[Held]:
    """A 🟢 step is undone for each thing that it has made since, and any other step once."""
    record = state.step(At(first.step.id, first.host))
    if not (first.step.creates and record.things and state.checkpoint and record.way_back):
        yield first
        return
    touched = {attempt.thing for attempt in (record.way_back.first, record.open, record.done) if attempt}
    recent = [it for it in record.things if it.number > state.checkpoint.number]
    for thing in recent or [it for it in record.things if it.id in touched][-1:] or record.things[-1:]:
        # Its newest values are a retry's, and what was there before is in the first attempt's.
        alone = len(recent) <= 1
        values = {**thing.values, **first.thing.values} if alone else thing.values
        yield first._replace(thing=thing._replace(values=values))


def _put_files_back(home: Site, firsts: list[Held]) -> None:
    """Before the undos, so that one which reloads a server gives it the old files."""
    by_step: dict[Step, dict[str, Held]] = {}
    for first in firsts:
        back = home.on(first.host).record(first.step).way_back
        if back and back.backups:
            by_step.setdefault(first.step, {})[first.host] = first
    for step, by_host in by_step.items():

        def restore(site: Site, step: Step = step, by_host: dict[str, Held] = by_host) -> None:
            with under(site, [by_host[site.host]]):
                for path, saved in (site.record(step).way_back or WayBack()).backups.items():
                    put_back(site, step, path, saved)

        home.start(step)
        with Fleet(home, step, list(by_host)) as fleet:
            fleet.each(fleet.sites, restore)


def _end(site: Site, every: list[_Acted]) -> End:
    state, removal = site.run.state, every[0].removal
    targets = [target for it in every for target in it.removal.targets]
    acted = {at: back for it in every for at, back in it.ways_back.items()}
    # An attempt that failed before it assigned a value did nothing that the undo could take back.
    idle = [it for it in targets if it.lacking and _failed(state.step(_at(it)))]
    missed = [it for it in targets if it.parts and it.spared and it not in idle]
    for target in idle:
        target.gone = True
    removal.name_what_stays()
    if missed:
        listed = id_list([target.held.step.id for target in missed])
        return End(Outcome.FAILED, f"step {listed} was not undone: {missed[0].spared}", Status.FAILED)
    undone = {
        _at(target)
        for each in removal.with_calls()
        for target in each.targets
        if (target.parts or each.sweeps) and target.held.thing.owned
    }
    runs = [each.site.run for each in removal.with_calls()]
    _restore(site, runs, undone | {at for at, back in acted.items() if back.backups})
    undone.difference_update(map(_at, idle))
    listed = id_list([at.step for at in acted if at in undone or acted[at].backups])
    return End(
        Outcome.DONE,
        f"it undid step {listed}" if listed else "no step had anything to undo",
        Status.ROLLED_BACK,
    )


def _restore(site: Site, runs: list[Run], undone: set[At]) -> None:
    """Return to the checkpoint; but what was made, and not undone, stays claimed or is named."""
    run, state, before = site.run, site.run.state, site.run.state.checkpoint
    assert before
    steps, records, realized = (
        {it.id: it for each in runs for it in each.plan.steps},
        {},
        dict(before.realized),
    )
    with_undo = {name for each in runs for name in each.flow.rollbacks}
    second: list[tuple[At, Thing]] = []
    for at, record in state.records():
        back = record.way_back
        if back and at in undone:
            older = {it.id: it for it in back.things}
            things = (
                *back.things,
                *(
                    it
                    for it in record.things
                    if it.id not in older and (it.left or not it.owned or at.step not in with_undo)
                ),
            )
            again = back.done and back.done._replace(phase=Phase.UNDONE)
            record = record._replace(done=back.done, open=again, things=things, rows={})
        elif back and at.step in steps:
            kept = {it.id for it in back.things if not it.left} & {
                it.id for it in record.things if it.unwanted
            }
            if kept:
                second += [(at, it) for it in record.things if it.owned and not it.left]
                record = record._replace(
                    things=tuple(it._replace(left="") if it.id in kept else it for it in record.things)
                )
            elif record.things:
                keys = (key_of(it.name, at.host) for part in steps[at.step].records for it in part.values)
                realized |= {key: state.realized[key] for key in keys if key in state.realized}
        if at.step[0].isdigit() or record.things:
            records[at] = record._replace(way_back=None, passed=0)
    maps = before.resolved_inputs, before.followed, realized, before.kept
    hide_from_finally(site)
    site.emit(ev.RolledBack(fields_from(records), *map(dict, maps)))
    for at, thing in second:
        left = ev.LeftBehind([at.step], dict(thing.shown), steps[at.step].title, Left.ROLLED_BACK, thing.id)
        run.log.emit(left, at.host)


def _at(target: Target) -> At:
    return At(target.held.step.id, target.held.host)


def _failed(record: StepRecord) -> bool:
    return bool(record.open and record.open.phase == Phase.FAILED)


ROLLBACK = Verb("rollback", _roll_back, Status.ROLLING_BACK, removes=True)
