"""Bringing records of format 1 up to date, once, in the first run that has the plan's variables."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import combinations

from director.plan.model import Block, Step
from director.plan.script import NAME
from director.run.context import Site
from director.run.steps import claims
from director.run.steps.active import ActiveStep, Unset
from director.run.steps.checks import once_key
from director.run.steps.fingerprints import code_of, digest, known_values, row_basis
from director.shell.state import as_old_bash_prints
from director.state import events as ev
from director.state.bookkeeping import fields_from
from director.state.model import BLANK, Claim, Doubt, StepRecord, Verdict

# Format 1 read shell less exactly, so it saw a few variables more or fewer than a block really reads.
_MOST_MISREAD = 3


def upgrade(site: Site, changed: Collection[str]) -> None:
    """`changed` names the inputs that this run changes."""
    run, state = site.run, site.run.state
    if not state.outdated:
        return
    records, filled = dict(state.steps or {}), set[str]()
    for step in run.plan.all_steps:
        with suppress(Unset):
            active = ActiveStep(site, step)
            record = _upgraded(active, site.record(step), changed)
            rows = {row.name: found for row in active.rows if (found := run.table.get(row.name))}
            filled.update(check.name for check in rows.values())
            stale = bool(run.flow.through_step_zero(run.flow.reads(step.blocks)) & {*changed})
            bases = {name: row_basis(site, step, name) or "" for name in rows if rows[name].result != BLANK}
            record = record._replace(rows=dict.fromkeys(bases, "stale") if stale else bases)
            if record != StepRecord():
                records[step.id] = record
    site.emit(ev.StepsEdited({}, fields_from(records), upgraded=True))
    titles = {name for step in run.plan.all_steps for record in step.records for name in record.rows}
    for check in [check for check in state.checks if check.result == Verdict.PASS and not state.foreign]:
        if check.name not in filled and check.name not in titles:
            run.table.clear("0", check.name)


def _upgraded(active: ActiveStep, record: StepRecord, changed: Collection[str]) -> StepRecord:
    site, step, run = active.site, active.step, active.site.run
    if step in run.plan.steps and not record.claim and active.observes and active.actions:
        # Format 1 kept no record of a step that found its thing, but a whole plan has passed every step.
        if run.started.status in ("live", "drifted") and not run.state.foreign:
            return record._replace(claim=Claim.FOUND, **claims.ties(active, found=True))
        return record
    if record.doubt == Doubt.UNFINISHED:
        assigned = (
            value for part in active.records for value in part.values if value.name in run.state.realized
        )
        undo_reads = run.flow.reads(claims.undo_blocks(run.flow, step))
        if any(value.variable in undo_reads & run.flow.sets(step) for value in assigned):
            record = record._replace(claim=Claim.MADE, doubt="")

    def renewed(stored: str, blocks: Sequence[Block], *texts: str) -> str:
        now = active.fingerprint(blocks, *texts)
        same = stored and stored != now and _was_of(site, step, stored, blocks, texts, changed)
        return now if same else stored

    once = dict(record.once)
    for block in (block for block in active.verifies if block.once):
        sentence = block.expected.sentence if block.expected else ""
        once |= {
            once_key(active, block): time
            for key, time in once.items()
            if renewed(key, [block], sentence) != key
        }
    return record._replace(
        repeatable=bool(record.claim) and not (active.lasting or step.id in run.flow.undos),
        fingerprint=renewed(record.fingerprint, active.actions),
        attempt=renewed(record.attempt, active.actions),
        confirmed=renewed(record.confirmed, active.blocks, *active.confirmation_texts()),
        once=once,
    )


def _was_of(
    site: Site,
    step: Step,
    stored: str,
    blocks: Sequence[Block],
    texts: tuple[str, ...],
    changed: Collection[str],
) -> bool:
    """Whether format 1 would have given these very blocks, with today's values, that fingerprint."""
    flow, mask = site.run.flow, site.run.masker.mask_as_released
    reads = flow.reads(blocks)
    if flow.through_step_zero(reads) & {*changed}:
        return False
    text = "\n".join([*(block.code for block in blocks), *flow.definitions(blocks)])
    known = known_values(site, step, reads | {*re.findall(NAME, text)})
    spellings = [{name: mask(spell(value)) for name, value in known} for spell in (str, as_old_bash_prints)]
    code = code_of(blocks)
    return any(
        digest(
            (code, [(name, values[name]) for name in values if (name in reads) != (name in misread)], texts)
        )
        == stored
        for count in range(_MOST_MISREAD + 1)
        for values in spellings
        for misread in combinations(values, count)
    )
