"""From a document's sections to a Plan, with every problem found on the way."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from director.plan import calls, hazards, rules
from director.plan.approvers import read_approvers
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.fences import is_runnable
from director.plan.flow import Flow
from director.plan.inputs import read_inputs
from director.plan.inventory import with_inventory
from director.plan.markdown import Fence
from director.plan.model import Hosts, Plan, Step, StepKind
from director.plan.placeholders import quoted, unfilled_in
from director.plan.records import with_tested_values
from director.plan.requires import read_clauses
from director.plan.sections import MAX_STEPS, Kind, Section, declares, is_runbook, read_sections
from director.plan.source import Source
from director.plan.steps import read_step, read_undos


def parse(
    source: Source, sections: list[Section], follow: Callable[[Plan], Plan] = lambda plan: plan, env: str = ""
) -> tuple[Plan, Flow, list[Diagnostic]]:
    """The plan is fit to run only if there is no diagnostic. Warnings are in the plan itself.

    `follow` may point an `undoes` at the step that it was written for, which only the record knows.
    """
    return _parse(source, sections, follow, env, ())


def _parse(
    source: Source,
    sections: list[Section],
    follow: Callable[[Plan], Plan],
    env: str,
    callers: tuple[Source, ...],
) -> tuple[Plan, Flow, list[Diagnostic]]:
    problems: list[Diagnostic] = []
    of_kind = {kind: [section for section in sections if section.kind is kind] for kind in Kind}
    if all(section.id == "0" for section in of_kind[Kind.STEP]):
        fix = (
            "Start one with a heading like `## 1. Title`. "
            f"To run the file as it is, block by block: director walk {source.name}"
        )
        problems.append(source.error(0, "the plan has no step", fix))

    updates, teardowns = _with_commands(of_kind[Kind.UPDATE]), _with_commands(of_kind[Kind.TEARDOWN])
    _refuse_repeats(source, of_kind[Kind.STEP] + updates + teardowns + of_kind[Kind.FINALLY], problems)
    steps = [read_step(source, section, problems) for section in of_kind[Kind.STEP]]
    runbook = is_runbook(of_kind[Kind.OPENING])
    steps = with_tested_values(_with_rolls(source, steps, problems), in_branches=runbook)
    used, size = {}, len(steps)
    for index, step in enumerate(steps):
        if step.call:
            steps[index], used[step.id] = _with_used_plan(source, step, env, (*callers, source), problems)
            if (size := size + _size(steps[index]) - 1) > MAX_STEPS:
                message = f"with the plans that it uses, it is over the limit of {MAX_STEPS:,} steps"
                raise Refusal(source.error(step.line, message, "Split it into several plans."))
    provides, requires = read_clauses(source, of_kind[Kind.OPENING], problems)
    rollbacks, faults = list(filter(runnable_fences, of_kind[Kind.ROLLBACK])), list[Diagnostic]()
    _refuse_repeats(source, rollbacks, faults)
    teardown = read_undos(source, teardowns[0], problems) if teardowns else []
    rollback = read_undos(source, rollbacks[0], faults) if rollbacks else []
    plan = Plan(
        source,
        of_kind[Kind.OPENING][-1].title,
        provides,
        requires,
        tuple(
            found
            for section in of_kind[Kind.INPUTS]
            for found in read_inputs(source, section, env.lower(), problems)
        ),
        next((step for step in steps if step.id == "0"), None),
        tuple(step for step in steps if step.id != "0"),
        read_step(source, updates[0], problems) if updates else None,
        _with_own_undos(StepKind.TEARDOWN, teardown, steps),
        _with_own_undos(StepKind.ROLLBACK, rollback, steps),
        portable=declares(of_kind[Kind.OPENING], "Portable"),
        runbook=runbook,
        final=next((read_step(source, section, problems) for section in of_kind[Kind.FINALLY]), None),
        approvers=read_approvers(source, sections, problems),
    )
    plan = follow(with_inventory(plan, sections, env, problems))
    flow = Flow(plan)
    rules.check_requirements(plan, problems)
    problems += [source.error(*fault) for fault in rules.call_faults(plan, flow, sections, used)]
    problems += [source.error(*fault) for fault in rules.list_faults(plan, flow)]
    rules.check_steps(plan, flow, plan.all_steps, problems)
    rules.check_steps(plan, flow, plan.rollback, faults)
    problems += [*hazards.in_plan(plan, sections), *quoted(plan)]
    faults += hazards.in_sequence(plan, plan.rollback)
    faults += [
        found for part in plan.rollback for block in part.blocks for found in unfilled_in(plan, part, block)
    ]
    warnings = tuple(problem for problem in problems if problem.severity != "error")
    for inner in (step.call.plan for step in plan.steps if step.call and step.call.plan):
        faults += [found for found in inner.rollback_problems if found not in faults]
        warnings += tuple(found for found in inner.warnings if found not in warnings)
    plan = replace(plan, rollback_problems=tuple(faults), warnings=warnings)
    return plan, flow, [problem for problem in problems if problem.severity == "error"]


def runnable_fences(section: Section) -> list[Fence]:
    return [node for node in section.nodes if isinstance(node, Fence) and is_runnable(node)]


def _with_used_plan(
    source: Source, step: Step, env: str, callers: tuple[Source, ...], problems: list[Diagnostic]
) -> tuple[Step, tuple[Plan, Flow] | None]:
    """`callers` are the plans that lead here, this one last."""
    assert step.call
    path, line = source.folder / step.call.file, step.call.line
    name = os.path.normpath(Path(source.name).parent / step.call.file)
    if not path.exists():
        fault = (
            f"the used plan {step.call.file} is missing",
            "Correct the path: it starts from this plan's folder.",
        )
    elif path.resolve() in (it.path for it in callers):
        chain = " → ".join(it.name for it in callers)
        fault = f"these plans use each other: {chain} → {name}", "Move what they share into a third."
    elif len(callers) > calls.MAX_DEPTH:
        fault = f"calls are nested more than {calls.MAX_DEPTH} deep", "Use the inner plans directly."
    else:
        used = Source.read(path, name)
        plan, flow, found = _parse(used, read_sections(used), lambda plan: plan, env, callers)
        problems += [problem for problem in found if problem not in problems]
        return calls.placed(step, plan), (plan, flow)
    problems.append(source.error(line, *fault))
    return step, None


def _size(step: Step) -> int:
    plan = step.call and step.call.plan
    return 1 + sum(map(_size, plan.steps)) if plan else 1


def _with_rolls(source: Source, steps: list[Step], problems: list[Diagnostic]) -> list[Step]:
    """Give the later steps of each roll the hosts of its first."""
    found, ids = list(steps), [step.id for step in steps]
    for at, head in enumerate(steps):
        if not (head.hosts and head.roll):
            continue
        if head.roll not in ids[at + 1 :]:
            message = f"`through §{head.roll}` names no later step"
            problems.append(source.error(head.line, message, "Name the last step of the roll."))
            continue
        for index in range(at + 1, ids.index(head.roll, at + 1) + 1):
            step = steps[index]
            if step.hosts not in (None, Hosts(head.hosts.names)):
                message = f"step {step.id} is in step {head.id}'s roll, which says where and how it runs"
                problems.append(source.error(step.line, message, "Remove its (hosts: …)."))
            undos = tuple(replace(undo, hosts=head.hosts) for undo in step.own_undos)
            found[index] = replace(step, hosts=head.hosts, own_undos=undos)
    return found


def _with_own_undos(kind: StepKind, section: list[Step], steps: list[Step]) -> tuple[Step, ...]:
    """The undos that stand in steps go in reverse order, each after any heading that undoes a later step."""
    own = [(step, undo) for step in steps for undo in step.own_undos if undo.kind is kind]
    if not own:
        return tuple(section)
    line = own[-1][1].line
    section = section or [Step(kind, kind.capitalize(), line, line, (), (), (), ())]
    lines = {step.id: step.line for step in steps}
    latest = [max((lines.get(undone, 0) for undone in part.undoes), default=0) for part in section]
    following: list[list[Step]] = [[] for _ in section]
    for step, undo in reversed(own):
        following[max((at for at, last in enumerate(latest) if last > step.line), default=0)].append(undo)
    return tuple(
        part for heading, undos in zip(section, following, strict=True) for part in (heading, *undos)
    )


def _with_commands(sections: list[Section]) -> list[Section]:
    """Beside a real Update or Teardown, one with no commands ("Update history") is prose."""
    return [section for section in sections if runnable_fences(section)] or sections[:1]


def _refuse_repeats(source: Source, sections: list[Section], problems: list[Diagnostic]) -> None:
    first: dict[str, int] = {}
    for section in sections:
        if first.setdefault(section.id, section.line) != section.line:
            message = f"the step id {section.id} is repeated; it is first used on line {first[section.id]}"
            problems.append(source.error(section.line, message, "Renumber or merge them."))
