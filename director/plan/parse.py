"""From a document's sections to a Plan, with every problem found on the way."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from director.plan import hazards
from director.plan.approvers import read_approvers
from director.plan.diagnostics import Diagnostic
from director.plan.fences import is_runnable
from director.plan.flow import Flow
from director.plan.inputs import read_inputs
from director.plan.inventory import with_inventory
from director.plan.markdown import Fence, Paragraph
from director.plan.model import DELETED, Block, Hosts, Plan, Role, Step, StepKind
from director.plan.placeholders import quoted, unfilled_in
from director.plan.requires import read_clauses
from director.plan.sections import Kind, Section
from director.plan.source import Source
from director.plan.steps import read_step, read_undos


def parse(
    source: Source, sections: list[Section], follow: Callable[[Plan], Plan] = lambda plan: plan, env: str = ""
) -> tuple[Plan, Flow, list[Diagnostic]]:
    """The plan is fit to run only if there is no diagnostic. Warnings are in the plan itself.

    `follow` may point an `undoes` at the step that it was written for, which only the record knows.
    """
    problems: list[Diagnostic] = []
    of_kind = {kind: [section for section in sections if section.kind is kind] for kind in Kind}
    if all(section.id == "0" for section in of_kind[Kind.STEP]):
        fix = (
            "Start one with a heading like `## 1. Title`. "
            f"To run the file as it is, block by block: director walk {source.name}"
        )
        problems.append(source.error(0, "the plan has no step", fix))

    updates, teardowns = _with_commands(of_kind[Kind.UPDATE]), _with_commands(of_kind[Kind.TEARDOWN])
    _refuse_repeats(source, of_kind[Kind.STEP] + updates + teardowns, problems)
    steps = [read_step(source, section, problems) for section in of_kind[Kind.STEP]]
    steps = _with_rolls(source, steps, problems)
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
        portable=_declares(of_kind[Kind.OPENING], "Portable"),
        approvers=read_approvers(source, sections, problems),
    )
    plan = follow(with_inventory(plan, sections, env, problems))
    flow = Flow(plan)
    _check_requirements(plan, problems)
    _check_steps(plan, flow, plan.all_steps, problems)
    _check_steps(plan, flow, plan.rollback, faults)
    problems += [*hazards.in_plan(plan, sections), *quoted(plan)]
    faults += hazards.in_sequence(plan, plan.rollback)
    faults += [
        found for part in plan.rollback for block in part.blocks for found in unfilled_in(plan, part, block)
    ]
    warnings = tuple(problem for problem in problems if problem.severity != "error")
    plan = replace(plan, rollback_problems=tuple(faults), warnings=warnings)
    return plan, flow, [problem for problem in problems if problem.severity == "error"]


def runnable_fences(section: Section) -> list[Fence]:
    return [node for node in section.nodes if isinstance(node, Fence) and is_runnable(node)]


def _declares(opening: list[Section], word: str) -> bool:
    """Whether a line under the title opens with the word in bold."""
    paragraphs = (node for section in opening for node in section.nodes if isinstance(node, Paragraph))
    clause = re.compile(rf"(?im)(?:^|[.)`] )(?:\*\*|__){word}[.:]?(?:\*\*|__)")
    return any(clause.search(paragraph.text) for paragraph in paragraphs)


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


def _check_requirements(plan: Plan, problems: list[Diagnostic]) -> None:
    inputs = {question.name for question in plan.inputs}
    for requirement in plan.requires:
        if requirement.when and requirement.when.name not in inputs:
            message = f"this requirement depends on {requirement.when.name}, which is not an input"
            problems.append(
                plan.source.error(requirement.line, message, "Correct the name, or add the input.")
            )


def _check_steps(plan: Plan, flow: Flow, steps: Sequence[Step], problems: list[Diagnostic]) -> None:
    source, lines = plan.source, {step.id: step.line for step in plan.steps}
    conditions = {condition for step in steps for condition in step.conditions}
    known = (
        flow.given.union(flow.setters, plan.host_columns, *map(flow.sets, steps))
        if conditions
        else frozenset()
    )
    for name, _, line in sorted(conditions, key=lambda condition: condition.line):
        if name not in known:
            message = f"this branch tests {name}, which is neither an input nor a variable of the plan"
            problems.append(source.error(line, message, "Correct the name, or add the input."))
    for step in steps:
        for undone in step.undoes:
            if undone not in lines and not undone.startswith(DELETED):
                message = f"this heading undoes step {undone}, which the plan doesn't have"
                problems.append(source.error(step.line, message, "Name the step that made the thing."))
        if step.approvals and step.id == "0":
            problems.append(source.error(step.line, "step 0 has no gate", "Move (approvals: …) to a step."))
        elif step.approvals and not plan.approvers:
            message = "`approvals` counts signatures, and the plan names nobody who may sign"
            problems.append(source.error(step.line, message, "Under the title, add > **Approvers** `FILE`."))
        if step.hosts and step.id == "0":
            fix = "Move (hosts: …) to the steps that act there."
            problems.append(source.error(step.line, "step 0 always runs here, not on hosts", fix))
        if step.hosts and (step.hosts.through or step.hosts.tolerate) and not _is_numbered_or_its_undo(step):
            message = "`through` and `tolerate` are for numbered steps"
            problems.append(source.error(step.line, message, "Remove that from this heading."))
        for block in (block for block in step.blocks if block.disconnects):
            if cause := _cannot_disconnect(step, block):
                fix = "It marks an action on a host that has a verify block after it."
                problems.append(source.error(block.line, f"`disconnects` can't hold: {cause}", fix))
        for followed in step.follows:
            if cause := _cannot_follow(step, followed, lines):
                fix = "In a numbered step's heading, name an earlier numbered step."
                problems.append(source.error(step.line, f"(when §{followed} acts) can't hold: {cause}", fix))


def _is_numbered_or_its_undo(step: Step) -> bool:
    return step.kind is StepKind.NUMBERED or ".step" in step.id


def _cannot_disconnect(step: Step, block: Block) -> str | None:
    if block.role is not Role.ACTION or block.write:
        return "this block runs no action"
    if block.local or not (step.hosts or step.undoes):
        return "this block runs here, with no connection to lose"
    if block.expected:
        return "its output may be lost, so it can have no Expected"
    if not any(later.role is Role.VERIFY and later.line > block.line for later in step.blocks):
        return "no check follows it, so nothing could show that it worked"
    return None


def _cannot_follow(step: Step, followed: str, lines: dict[str, int]) -> str | None:
    if step.kind is not StepKind.NUMBERED:
        return "only a numbered step can follow another"
    if followed not in lines:
        return "step 0 never acts" if followed == "0" else f"the plan has no step {followed}"
    return None if lines[followed] < step.line else f"step {followed} doesn't come before this one"
