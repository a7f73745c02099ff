"""Every problem of a plan file at once: what would stop a run, and what lint warns of."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.lint import warnings
from director.plan.model import Plan, Role
from director.plan.parse import parse
from director.plan.rows import rows_of
from director.plan.sections import Section, read_sections
from director.plan.source import Source
from director.run.table import row_names
from director.run.verbs.preparation import unmatched_watches, unsound_blocks
from director.schedule.graph import PlanGraph
from director.state.cells import row_name
from director.state.instance import is_instance, open_record, plan_of
from director.state.model import RowIndex
from director.state.section import StateSection


def review(path: Path, env: str = "") -> list[Diagnostic]:
    """An environment's record stands for its plan."""
    try:
        if env or is_instance(path):
            path = plan_of(open_record(path, env)) or path
        source = Source.read(path)
        sections = read_sections(source)
        plan, flow, problems = parse(source, sections)
    except Refusal as refusal:
        return list(refusal.diagnostics)
    problems += unsound_blocks(plan, (), rollback=True)
    problems += unmatched_watches(plan, str(path.resolve().parent))
    problems += warnings(plan, flow, sections)
    problems += _used_plans(plan)
    problems += _live_state(plan, sections)
    problems += _requirements(path, plan)
    return sorted(dict.fromkeys(problems), key=lambda it: (it.file != source.name, it.file, it.line))


def _used_plans(caller: Plan) -> list[Diagnostic]:
    """Each file once, read alone, so that its steps have the ids that are written in it."""
    problems = []
    for source in {used.source.path: used.source for used in caller.used}.values():
        sections = read_sections(source)
        plan, flow, _ = parse(source, sections)
        problems += unsound_blocks(plan, (), rollback=True)
        # What a runbook calls needs no Teardown either.
        problems += warnings(replace(plan, runbook=plan.runbook or caller.runbook), flow, sections)
    return problems


def _live_state(plan: Plan, sections: list[Section]) -> list[Diagnostic]:
    try:
        section = StateSection(plan.source, sections)
    except Refusal as refusal:
        return list(refusal.diagnostics)
    index = RowIndex(section.state.checks)
    filled = {index.find(row_name(name)) for name in row_names(plan.used)}
    for step in plan.all_steps:
        if any(block.role is Role.OBSERVE for block in step.blocks):
            filled.add(index.find(row_name(step.title)))
        # Which checks a row has depends on the branch, so each is tried alone, and then all together.
        for branch in {None, *(block.branch for block in step.blocks)}:
            blocks = [block for block in step.blocks if branch is None or block.branch in ((), branch)]
            records = [record for record in step.records if branch is None or record.branch in ((), branch)]
            rows = rows_of(step, blocks, records)
            filled |= {index.find(row_name(row.name)) for row in rows if row.checks or row.needs_person}
    fix = "Name it after a check, in a `→ Live State:` paragraph, or remove the row."
    return [
        plan.source.warning(section.check_line(at), f"no step fills the check row `{check.name}`", fix)
        for at, check in enumerate(section.state.checks)
        if at not in filled
    ]


def _requirements(path: Path, plan: Plan) -> list[Diagnostic]:
    graph, problems = PlanGraph(), []
    # A plan that is itself broken has been reported already.
    with suppress(Refusal):
        deployment = graph.open(path)
        for requirement in plan.requires:
            if not os.path.lexists(deployment.required_path(requirement)):
                message = f"the required plan {requirement.file} is missing"
                problems.append(plan.source.warning(requirement.line, message, "Put it beside this plan."))
        try:
            graph.required_by([deployment])
            problems += graph.missing_values(deployment)
        except Refusal as refusal:
            problems += refusal.diagnostics
    return problems
