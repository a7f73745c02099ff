"""A plan's text in sections, each with what the record says of its steps."""

import os
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from director.plan.ids import items_in, without_items
from director.plan.model import Step
from director.plan.rows import rows_of
from director.plan.sections import Kind, read_sections
from director.run.deployment import Deployment
from director.run.ports import is_answered
from director.state.cells import row_name
from director.state.keys import At, item_of, machine_of
from director.state.model import BLANK, Check, LiveState, Phase, RowIndex, Status, StepRecord, Verdict


class Standing(NamedTuple):
    """A step, or a used plan's step under it, over all of its hosts and items."""

    step: str
    title: str
    # The sites that are in each state.
    states: dict[str, list[str]]
    claims: list[str]


class Part(NamedTuple):
    line: int
    text: str
    step: Step | None = None
    standings: Sequence[Standing] = ()
    checks: Sequence[Check] = ()


def parts_of(deployment: Deployment) -> list[Part]:
    """Live State is left out, since the screen shows what it holds."""
    plan, state = deployment.plan, deployment.file.state
    steps = {step.line: step for step in (*plan.steps, plan.final) if step}
    index = RowIndex(state.checks)
    records: dict[str, dict[At, StepRecord]] = {}
    ids = {step.id for step in steps.values()}
    for at in dict.fromkeys([*(state.steps or ()), *state.pending]):
        records.setdefault(_owner_of(at.step, ids), {})[at] = state.step(at)
    parts = []
    for section in deployment.sections:
        first = section.line + 1 if section.kind is Kind.OPENING else section.line
        text = "\n".join(plan.source.lines[first - 1 : section.end])
        if section.kind is Kind.LIVE_STATE or not text.strip():
            continue
        if not (step := steps.get(section.line)):
            parts.append(Part(section.line, text))
            continue
        own = records.get(step.id, {})
        names = [row.name for row in rows_of(step, step.blocks, step.records)]
        names += (name for record in own.values() for name in record.rows)
        rows = sorted({at for name in names if (at := index.find(row_name(name))) is not None})
        checks = [state.checks[at] for at in rows if state.checks[at][2:] != (BLANK, BLANK)]
        parts.append(Part(section.line, text, step, _standings(state, own), checks))
    return parts


def used_texts(deployment: Deployment) -> dict[str, str]:
    """By its path from the plan. The Live State that a used plan may have is not this one's."""
    texts = {}
    for source in {used.source.path: used.source for used in deployment.plan.used}.values():
        sections = (it for it in read_sections(source) if it.kind is not Kind.LIVE_STATE)
        lines = (line for it in sections for line in source.lines[max(it.line - 1, 0) : it.end])
        texts[os.path.relpath(source.path, deployment.folder)] = "\n".join(lines)
    return texts


def _owner_of(step: str, ids: Container[str]) -> str:
    """The plan's own step that an id stands under: `2` for `2[crm].1`. Empty if there is none."""
    cuts = [len(step), *(at for at in reversed(range(len(step))) if step[at] in ".[")]
    return next((step[:cut] for cut in cuts if step[:cut] in ids), "")


def _standings(state: LiveState, records: dict[At, StepRecord]) -> list[Standing]:
    by_step: dict[str, dict[At, StepRecord]] = {}
    for at, record in records.items():
        by_step.setdefault(without_items(at.step).replace("[]", ""), {})[at] = record
    standings = []
    for step, sites in by_step.items():
        states: dict[str, list[str]] = {}
        for at, record in sites.items():
            if word := _state_of(state, at, record):
                names = *items_in(at.step), machine_of(at.host), item_of(at.host)
                states.setdefault(word, []).append(" ".join(filter(None, names)))
        things = (thing for record in sites.values() for thing in record.things)
        claims = dict.fromkeys("left behind" if thing.left else thing.claim for thing in things)
        if states or claims:
            standings.append(Standing(step, next(iter(sites.values())).title, states, list(claims)))
    return standings


def _state_of(state: LiveState, at: At, record: StepRecord) -> str:
    if (gate := state.pending.get(at)) and not gate.used:
        return "approved" if is_answered(gate) else "waiting"
    if record.open:
        # A later run found the step as it should be, and ended well.
        if record.open.number <= state.live_at and state.status in (Status.LIVE, Status.DONE):
            return "already so"
        return "failed" if record.open.phase == Phase.FAILED else "unfinished"
    if any(result == Verdict.FAIL for result in _results(state, at, record)):
        return "failed"
    if record.hidden:
        return "edited"
    if record.done and record.passed != state.open_pass and record.done.number < state.open_pass:
        return "due"
    return "acted" if record.done else ""


def _results(state: LiveState, at: At, record: StepRecord) -> Iterator[str]:
    if key := " ".join(filter(None, [at.host, *(f"[{item}]" for item in items_in(at.step))])):
        return (state.host_checks.get(row, {}).get(key, [BLANK])[-1] for row in record.rows)
    return (check.result for check in state.checks if check.name in record.rows)
