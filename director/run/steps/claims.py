"""Whose a step's thing is, and what ties that claim to the step and to the thing."""

import re
from collections.abc import Iterable
from typing import Any

from director.common.masking import MASK
from director.common.secret_shapes import hide_secrets, is_secret_name
from director.plan.flow import Flow
from director.plan.model import Block, Role, Step, StepKind
from director.plan.template import variables_in
from director.run.context import Run, Site
from director.run.steps.active import ActiveStep
from director.run.steps.fingerprints import digest
from director.state.model import Claim, Doubt, StepRecord

_CD = re.compile(r"(?:^|;|&&)[ \t]*(?:cd|pushd)[ \t]+([^;&|\n]*)", re.M)


def on_acting(record: StepRecord, *, there: bool, theirs: bool, blind: bool) -> tuple[str, str]:
    """The claim and the doubt of a step that starts its actions.

    `there`: all of its thing is there now. `theirs`: some of it is, and this step didn't put it there.
    """
    if record.claim == Claim.FOUND or (theirs and not record.claim):
        # Still found, unless the attempt finishes.
        return Claim.FOUND, "" if there else Doubt.REMADE
    if theirs or record.once_found:
        return Claim.UNSURE, Doubt.REMADE
    if record.claim == Claim.MADE or (record.claim and there):
        return record.claim, record.doubt
    return Claim.UNSURE, Doubt.BLIND if blind else Doubt.UNFINISHED


def on_finishing(record: StepRecord) -> tuple[str, str]:
    if record.doubt in (Doubt.REMADE, Doubt.BLIND):
        return Claim.UNSURE, record.doubt
    return Claim.FOUND if record.claim == Claim.FOUND else Claim.MADE, ""


def note_found(active: ActiveStep, **fields: Any) -> None:
    """The step's thing is there. If the step has never acted, it was there already."""
    if active.kind is StepKind.NUMBERED and not active.site.record(active.step).claim:
        active.site.note(active.step, claim=Claim.FOUND, undone=False, **ties(active, found=True), **fields)


def ties(active: ActiveStep, *, found: bool) -> dict[str, Any]:
    """The fields of a record that say which step, and which thing, its claim is about."""
    site, step, flow = active.site, active.step, active.site.run.flow
    if active.kind is not StepKind.NUMBERED:
        return {"title": step.title}
    fields: dict[str, Any] = {"title": step.title, "identity": identity(flow, step)}
    fields["repeatable"] = not (active.lasting or step.id in flow.undos)
    if keys := undo_keys(site.run, step):
        fields["undos"] = " ".join(sorted({*site.record(step).undos.split(), *keys}))
    if values := current_values(site, watched(site, step, found=found) | watched_by_rollback(site, step)):
        fields |= {"values": values, "digests": {}}
    return fields


def undo_blocks(flow: Flow, step: Step) -> list[Block]:
    return [block for part in flow.undos.get(step.id, ()) for block in part.blocks]


def undo_parts(flow: Flow, step: Step) -> list[Step]:
    return [*flow.undos.get(step.id, ()), *flow.rollbacks.get(step.id, ())]


def undo_keys(run: Run, step: Step) -> set[str]:
    return {part_key(part) for part in undo_parts(run.flow, step) if part not in run.progress.misdirected}


def part_key(part: Step) -> str:
    """Changes when a part of Teardown or Rollback is edited: its body, then the steps that it names."""
    return f"{digest((part.title.partition('(')[0], _words(part.blocks)), 6)}:{digest(part.undoes, 4)}"


def identity(flow: Flow, step: Step) -> str:
    """Digests of its title, actions, undo and observe blocks. Any one shows that it is the same step."""
    actions, observes = (
        _words(b for b in step.blocks if b.role is role) for role in (Role.ACTION, Role.OBSERVE)
    )
    parts = step.title, actions, _words(undo_blocks(flow, step)), observes
    return " ".join(digest(part, 6) if part else "-" for part in parts)


def watched(site: Site, step: Step, *, found: bool) -> set[str]:
    """The variables that tell the step's undo what to remove; or, with no undo, what was found."""
    flow = site.run.flow
    if step.id in flow.undos:
        shared = _shared(flow, step, undo_blocks(flow, step))
        return _not_exempt(site, step, {*shared, *folder_inputs(site)})
    if not found:
        return set()
    observed = flow.reads(block for block in step.blocks if block.role is Role.OBSERVE)
    return _not_exempt(site, step, site.settled & observed)


def folder_inputs(site: Site) -> frozenset[str]:
    """The inputs that step 0's `cd` depends on. Every relative path on this machine reads them."""
    flow, zero = site.run.flow, site.run.plan.variables
    blocks = zero.blocks if zero and not site.host else ()
    targets = (target for block in blocks if block.role is Role.ACTION for target in _CD.findall(block.code))
    return frozenset(flow.through_step_zero(variables_in(" ".join(targets))) & flow.given)


def watched_by_rollback(site: Site, step: Step) -> set[str]:
    flow = site.run.flow
    blocks = [block for part in flow.rollbacks.get(step.id, ()) for block in part.blocks]
    return _not_exempt(site, step, _shared(flow, step, blocks)) if blocks else set()


def _shared(flow: Flow, step: Step, undo: Iterable[Block]) -> Iterable[str]:
    reads = flow.reads(undo)
    shared = flow.through_step_zero(reads) & flow.through_step_zero(flow.reads(step.blocks))
    return shared | {name for name in reads if shared & flow.through_step_zero([name])}


def _not_exempt(site: Site, step: Step, names: Iterable[str]) -> set[str]:
    run, flow = site.run, site.run.flow
    own = flow.sets(step) - frozenset[str]().union(*(flow.of(block).needs for block in step.blocks))
    return {
        name
        for name in names
        if name.isidentifier()
        and (name in site.settled or not (site.host or name in flow.setters or name == "DIRECTOR_PLAN"))
        and not (name in run.inputs.secrets or is_secret_name(name))
        and (name not in run.inputs.private or name in _addresses(site))
        and (name in flow.given or not (name in own or flow.is_volatile(name)))
    }


def current_values(site: Site, names: Iterable[str]) -> dict[str, str]:
    values = {name: comparable(site, site.baseline.get(name, "")) for name in sorted(names)}
    folder = site.run.deployment.folder
    return values | {".": folder} if any(folder in value for value in values.values()) else values


def comparable(site: Site, value: str) -> str:
    """A value as a claim keeps it: masked, but still telling one private address from another."""
    for address in _addresses(site).values():
        value = value.replace(address, f"{MASK}#{digest(hide_secrets(address), 6)}")
    return site.run.masker.mask(value)


def _addresses(site: Site) -> dict[str, str]:
    """The inputs that are private for a part of them. A URL's password may change, but not its host."""
    inputs = site.run.inputs
    values = {name: inputs.given[name] for name in sorted(inputs.private) if not is_secret_name(name)}
    return {name: value for name, value in values.items() if hide_secrets(value) not in (value, MASK)}


def _words(blocks: Iterable[Block]) -> list[list[str]]:
    return [[*block.code.split(), *(block.write[:1] if block.write else ())] for block in blocks]
