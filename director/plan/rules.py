"""What must hold between the parts of a plan, once each has been read."""

from collections.abc import Iterator, Mapping, Sequence

from director.plan import calls
from director.plan.diagnostics import Diagnostic
from director.plan.flow import Flow
from director.plan.markdown import Paragraph
from director.plan.model import DELETED, Block, Plan, Role, Step, StepKind
from director.plan.sections import Kind, Section
from director.plan.template import variables_in


def check_requirements(plan: Plan, problems: list[Diagnostic]) -> None:
    inputs = {question.name for question in plan.inputs}
    for requirement in plan.requires:
        if requirement.when and requirement.when.name not in inputs:
            message = f"this requirement depends on {requirement.when.name}, which is not an input"
            problems.append(
                plan.source.error(requirement.line, message, "Correct the name, or add the input.")
            )


def check_steps(plan: Plan, flow: Flow, steps: Sequence[Step], problems: list[Diagnostic]) -> None:
    source, lines = plan.source, {step.id: step.line for step in plan.steps}
    conditions = {condition for step in steps for condition in step.conditions}
    known = _variables(plan, flow).union(*map(flow.sets, steps)) if conditions else frozenset()
    known |= {step.each.name for step in plan.all_steps if step.each}
    for line, name in sorted({(it.line, it.name) for it in conditions if not it.otherwise}):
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
        elif step.approvals and not step.removes and not any(it.role is Role.ACTION for it in step.blocks):
            message = "this step runs no action, so it has no gate to sign"
            problems.append(source.error(step.line, message, "Move (approvals: …) to the step that acts."))
        if step.branch and step.id == "0":
            fix = "Put a `### NAME=value` heading over the blocks that depend on it."
            problems.append(source.error(step.line, "step 0 always runs", fix))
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


def _variables(plan: Plan, flow: Flow) -> frozenset[str]:
    return flow.given.union(flow.setters, plan.host_columns, ["DIRECTOR_ENV"])


def call_faults(
    plan: Plan, flow: Flow, sections: list[Section], used: Mapping[str, tuple[Plan, Flow] | None]
) -> Iterator[calls.Fault]:
    for section in (section for section in sections if section.kind in (Kind.OPENING, Kind.PROSE)):
        for node in section.nodes:
            if isinstance(node, Paragraph) and node.quoted and calls.opens_call(node):
                yield node.line, "`Uses` counts only in a numbered step", "Move it to one, or reword it."
    for step in (step for step in (*plan.all_steps, *plan.rollback) if step.call):
        assert step.call
        yield from calls.faults_of_step(step)
        if found := used.get(step.id):
            yield from calls.faults_of(plan, step, *found)
        known = _variables(plan, flow) | {"HOME", "USER", step.each.name if step.each else ""}
        for name in sorted({it for text in step.call.given.values() for it in variables_in(text)} - known):
            yield step.call.line, f"nothing sets ${name}", "Make it an input, or set it in step 0."
        for other in (*plan.steps, *plan.teardown, *plan.rollback):
            if other.id.startswith(f"{step.id}."):
                yield other.line, f"this id is kept for the steps of {step.call.file}", "Renumber it."
            if step.id in other.undoes and ".step" not in other.id:
                message = f"step {step.id} is undone by the undos of {step.call.file}"
                yield other.line, message, "Move these commands there."


def list_faults(plan: Plan, flow: Flow) -> Iterator[calls.Fault]:
    for step in (*plan.all_steps, *plan.rollback):
        if not step.each:
            continue
        if step.id == "0" or step.undoes:
            fix = (
                "An undo runs for each item that its step made something for." if step.undoes else "Move it."
            )
            yield step.line, "`each` can't stand in this heading", fix
        if step.hosts and (step.hosts.through or step.hosts.tolerate):
            yield (
                step.line,
                "a step with `each` can't be in a roll, or tolerate failures",
                "Remove one of them.",
            )
        if step.each.name in flow.given | flow.step_zero | flow.recorded_by.keys() | plan.host_columns:
            yield (
                step.line,
                f"{step.each.name} is already a variable of the plan",
                "Give the item another name.",
            )
        for name in variables_in(step.each.items):
            if name not in _variables(plan, flow):
                yield step.line, f"nothing sets ${name}", "Make it an input, or set it in step 0."
            elif any(it.secret and it.name == name for it in plan.inputs):
                yield step.line, f"{name} is a secret, and items are written in the plan", "List their names."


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
