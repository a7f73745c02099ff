"""`director rollback`: undoing the steps that acted in the run that failed."""

from collections.abc import Iterator

from director.plan.model import Step
from director.run.context import End, Site, Verb
from director.run.steps.blocks import Lost
from director.run.steps.leftovers import STILL_THERE, describing, leave_behind
from director.run.steps.observing import is_there
from director.run.verbs.preparation import collect_receipts, load_variables
from director.run.verbs.removal import Removal
from director.state import events as ev
from director.state.bookkeeping import fields_from, set_fields
from director.state.ledger import id_list
from director.state.model import (
    DELETED,
    Claim,
    Doubt,
    LiveState,
    Outcome,
    Status,
    StepRecord,
    key_of,
    split_key,
)


def can_roll_back(state: LiveState) -> bool:
    return bool(state.checkpoint) and any(record.rollable for _, _, record in state.records())


def _roll_back(site: Site) -> End:
    run, state = site.run, site.run.state
    _, change = load_variables(site)
    run.progress.step = run.plan.rollback[0].id
    abandoned = change.go_back()
    collect_receipts(site)
    steps = {step.id for step in run.plan.steps}
    held = {
        key_of(name, host): record
        for name, host, record in state.records()
        if record.rollable and name in steps
    }
    # That the failing step didn't finish is why a rollback is asked for, and no cause for doubt.
    removal = Removal(site, run.plan.rollback, held, lambda record: record.doubt != Doubt.UNFINISHED)
    removal.choose(abandoned)
    removal.pass_gates("Rollback is a gate.")
    run.begin()
    undone = set[str]()
    if end := removal.take(undone.add):
        return end
    if not any(part.undoes for part in run.plan.rollback):
        undone.update(held)
    survivors = list(_survivors(site, {key: record for key, record in held.items() if key in undone}))
    _restore(site, held, undone, removal)
    for place, step, why, values in survivors:
        leave_behind(place, step, why, values)
    listed = id_list([step.id for step in run.plan.steps if step.id in {split_key(key)[0] for key in undone}])
    return End(
        Outcome.DONE, f"it undid step {listed}" if listed else "no step had an undo", Status.ROLLED_BACK
    )


def _survivors(site: Site, undone: dict[str, StepRecord]) -> Iterator[tuple[Site, Step, str, dict[str, str]]]:
    """What the failed run made and its undo left, where the restored claims won't cover it."""
    before, steps = site.run.state.checkpoint, {step.id: step for step in site.run.plan.steps}
    assert before
    for key, record in undone.items():
        name, host = split_key(key)
        place, step, earlier = site.on(host), steps[name], before.steps.get(key, StepRecord())
        values = describing(place, step)
        same = all(
            value in (earlier.values.get(label), before.realized.get(place.key(label)))
            for label, value in values.items()
        )
        if record.repeatable or not record.owns or (earlier.owns and same):
            continue
        try:
            if is_there(place, step):
                yield place, step, STILL_THERE, values
        except Lost as stop:
            yield place, step, f"it couldn't be observed after its undo: {stop.reason}", values


def _restore(site: Site, held: dict[str, StepRecord], undone: set[str], removal: Removal) -> None:
    """Return to the checkpoint; but what was made, and not undone, stays claimed or is named."""
    run, state, before = site.run, site.run.state, site.run.state.checkpoint
    assert before
    steps = {step.id: step for step in run.plan.steps}
    records = {
        key: record
        for key, record in (state.steps or {}).items()
        if key[0].isdigit() or key.startswith(DELETED)
    }
    records = {key: record for key, record in records.items() if key not in held} | before.steps
    realized, entries = dict(before.realized), list(before.left_behind)
    replaced = []
    for key, record in held.items():
        name, host = split_key(key)
        labels = {value.name: value.variable for part in steps[name].records for value in part.values}
        values = {
            label: state.realized[key_of(label, host)]
            for label in labels
            if key_of(label, host) in state.realized
        }
        earlier = before.steps.get(key, StepRecord())
        if key in undone:
            records[key] = (
                earlier._replace(finished=False, due=True, rows={}) if earlier.claim else StepRecord()
            )
        elif not earlier.claim and (
            record.claim == Claim.FOUND or name in run.flow.undos or not record.repeatable
        ):
            records[key] = record
            realized |= {key_of(label, host): value for label, value in values.items()}
        elif record.owns and not record.repeatable:
            new = {
                label: value for label, value in values.items() if realized.get(key_of(label, host)) != value
            }
            new = {label: value for label, value in new.items() if labels[label] in run.flow.teardown_reads}
            new |= {
                label: value for label, value in record.values.items() if earlier.values.get(label) != value
            }
            replaced += [(host, steps[name], new)] * bool(new)
    # A step that was deleted from the plan has not come back.
    entries += [
        entry
        for entry in state.left_behind
        if entry not in entries and key_of(entry.step, entry.host) not in held
    ]
    cleared = {
        key: record._replace(rollable=False, resume=False, due=record.due and key in undone)
        for key, record in records.items()
        if record != StepRecord()
    }
    fields = fields_from(cleared)
    site.emit(
        ev.RolledBack(
            fields, before.resolved_inputs, before.followed, realized, list(map(set_fields, entries))
        )
    )
    for host, step, new in replaced:
        leave_behind(site.on(host), step, "it acted in a run that was rolled back, and was not undone", new)
    for key, (why, values) in removal.spared.items():
        if not state.step(key).owns:
            leave_behind(site.on(split_key(key)[1]), steps[split_key(key)[0]], why, values)


ROLLBACK = Verb("rollback", _roll_back, Status.ROLLING_BACK, removes=True)
