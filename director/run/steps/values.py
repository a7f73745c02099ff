"""Recording a step's `→ Live State:` values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from director.common.secret_shapes import is_secret_name
from director.plan.model import Block, Role, Value
from director.plan.template import empty_variable, fill, variables_in
from director.run.steps import claims
from director.run.steps.active import ActiveStep
from director.run.steps.leftovers import leave_behind
from director.state import events as ev
from director.state.model import Claim, Doubt

MAX_VALUE = 10_000


@dataclass
class Attempt:
    """One go at a step's actions."""

    # What it made before may still be there, so a value that it replaces is named.
    may_orphan: bool
    receipt: str = ""
    # The values that it has recorded, and so may replace freely.
    recorded: set[str] = field(default_factory=set)
    cut: str = ""


def record_values(
    active: ActiveStep,
    attempt: Attempt | None = None,
    *,
    passed: bool = True,
    by: Block | None = None,
    variables: Mapping[str, str] | None = None,
) -> None:
    """Record each value whose variables are set. One that is refused doesn't stop the rest."""
    site, run, refusal = active.site, active.site.run, None
    if not active.records or not (run.verb.acts or run.state.up):
        return
    variables = site.shell.values if variables is None else variables
    for line, value in _applying(active):
        text, stored = fill(value.template, variables), run.state.realized.get(site.key(value.name))
        if empty_variable(value.template, variables):
            continue
        if run.masker.mask_as_released(text) != text:
            refusal = line, f"`{value.name}` holds a secret, which must not be recorded"
        elif len(text) > MAX_VALUE or not is_text(text):
            refusal = line, f"`{value.name}` is not UTF-8 text of at most {MAX_VALUE:,} characters"
        else:
            changed = stored is None or run.vault.read(stored) != text
            if changed and stored is not None and not _may_replace(active, value, stored, attempt, passed):
                continue
            if is_secret_name(value.variable or value.name) or run.masker.mask(text) != text:
                text = run.vault.keep(value.name, text, stored)
            if text != stored:
                site.emit(ev.ValueRecorded(value.name, text))
            if changed and attempt:
                attempt.recorded.add(value.name)
                _claim_by_value(active, value, by)
    if refusal:
        raise run.failure(active.step, *refusal, "Record an id or a path in its place.")


def unrecorded(active: ActiveStep) -> list[str]:
    """The values that the step's actions are to set, and that are not on record."""
    site, flow = active.site, active.site.run.flow
    assigned = frozenset[str]().union(*(flow.of(block).sets for block in active.actions))
    return [
        value.name
        for _, value in _applying(active)
        if site.key(value.name) not in site.run.state.realized and assigned & {*variables_in(value.template)}
    ]


def is_text(value: str) -> bool:
    return "\0" not in value and value == value.encode(errors="replace").decode()


def _applying(active: ActiveStep) -> Iterator[tuple[int, Value]]:
    variables = active.site.shell.values
    for record in active.records:
        if all(variables.get(name, "") == wanted for name, wanted, _ in record.branch):
            yield from ((record.line, value) for value in record.values)


def _claim_by_value(active: ActiveStep, value: Value, by: Block | None) -> None:
    """An action that assigned the id which its undo reads has made that thing, finished or not."""
    site, flow = active.site, active.site.run.flow
    assigned = by and by.role is Role.ACTION and value.variable in flow.of(by).sets
    if assigned and site.record(active.step).doubt == Doubt.UNFINISHED:
        undo = claims.undo_blocks(flow, active.step)
        if value.variable in (flow.reads(undo) if undo else flow.teardown_reads):
            site.note(active.step, claim=Claim.MADE, doubt="")


def _may_replace(active: ActiveStep, value: Value, old: str, attempt: Attempt | None, passed: bool) -> bool:
    """A value that teardown acts on must neither be lost, nor come to name something merely found."""
    site, step, run = active.site, active.step, active.site.run
    record = site.record(step)
    if not record.owns or value.variable not in run.flow.teardown_reads:
        return True
    if attempt:
        if attempt.may_orphan and value.name not in attempt.recorded:
            leave_behind(
                site, step, "it acted again, and replaced a value that its undo reads", {value.name: old}
            )
        return True
    if not passed or record.fingerprint == active.fingerprint(active.actions):
        return passed
    # The step has changed, and finds a different thing already there.
    if run.verb.applies:
        leave_behind(site, step, "it found another in its place", {value.name: old}, afresh=True)
        claims.note_found(active)
        message = f"step {step.id} now finds a `{value.name}` that it didn't make, and leaves {old!r} behind"
        site.warn(step.line, message, "Teardown will remove neither.")
    return run.verb.applies
