"""`left_behind`: naming what the plan will not remove, and dropping an entry once its thing is gone."""

from collections.abc import Mapping

from director.plan.model import Step
from director.run.context import Site
from director.state import events as ev
from director.state.bookkeeping import set_fields
from director.state.model import Leftover, split_key

NEVER_RECORDED = "(never recorded)"
STILL_THERE = "its observe block still found it after its undo"
DELETED_STEP = "the step was deleted from the plan"


def leave_behind(
    site: Site, step: Step, why: str, values: Mapping[str, str] | None = None, *, afresh: bool = False
) -> None:
    site.emit(ev.LeftBehind([step.id], dict(values or {}), step.title, why, afresh))


def name_deleted(site: Site, step_id: str, also: Mapping[str, str] = {}, *, afresh: bool = False) -> None:
    """The step is no longer in the plan, so only its record can say what it made."""
    run = site.run
    record = run.state.step(site.key(step_id))
    wanted = {value.name for step in run.plan.all_steps for part in step.records for value in part.values}
    values = {name: value for name, value in record.values.items() if name != "."}
    recorded = ((*split_key(key), value) for key, value in run.state.realized.items())
    values |= {name: value for name, host, value in recorded if host == site.host and name not in wanted}
    site.emit(
        ev.LeftBehind([step_id], {**values, **also}, record.title or f"Step {step_id}", DELETED_STEP, afresh)
    )


def describing(site: Site, step: Step) -> dict[str, str]:
    """The values that say which thing the step's claim is about."""
    realized = site.run.state.realized
    names = (value.name for record in step.records for value in record.values)
    recorded = {name: realized[site.key(name)] for name in names if site.key(name) in realized}
    return {name: value for name, value in site.record(step).values.items() if name != "."} | recorded


def entries_of(site: Site, step: Step) -> list[Leftover]:
    """Found by title, which outlasts a renumbering after the step's record has gone."""
    title = site.run.masker.mask(step.title) if site.run.state.left_behind else ""
    return [entry for entry in site.run.state.left_behind if (entry.title, entry.host) == (title, site.host)]


def drop_gone(site: Site, step: Step) -> None:
    """The step's observe block has just found nothing. That speaks only for the values that it had."""
    for entry in entries_of(site, step):
        if is_current(site, entry):
            drop(site, entry)


def drop(site: Site, entry: Leftover) -> None:
    site.emit(ev.LeftoverGone(set_fields(entry)))


def is_current(site: Site, entry: Leftover) -> bool:
    run = site.run

    def now(name: str) -> str:
        if name in run.flow.recorded:
            return site.shell.values.get(run.flow.recorded[name], "")
        return run.vault.read(run.state.realized.get(site.key(name), "")) or site.baseline.get(name, "")

    return all(
        run.vault.read(old) in (now(name), run.masker.mask(now(name))) for name, old in entry.values.items()
    )
