"""Warnings: things that run, but are unlikely to do what the plan's author meant."""

import re
from collections.abc import Iterator, Sequence

from director.common.secret_shapes import MIN_SECRET_LENGTH, has_secret, is_secret_name, secret_spans
from director.plan import hazards, pitfalls
from director.plan.diagnostics import Diagnostic
from director.plan.flow import Flow
from director.plan.inline import Marker
from director.plan.model import Plan, Role, Step
from director.plan.pitfalls import Pitfall
from director.plan.script import NAME
from director.plan.sections import Section

_LITERAL = rf"(?<![\w=-])({NAME})=(?:\"([^\"$`]*+)\"|'([^']*+)'|([^\s\"'$`(;]*+)(?![^\s;]))"
_EXAMPLE = r"(?i)your|example|xxxx|^(?:pass(?:word)?|secret)$"


def apply_warnings(plan: Plan, flow: Flow, sections: list[Section]) -> list[Diagnostic]:
    """What `apply` says before it acts: where the plan would not do what it seems to say."""
    found: list[Pitfall] = []
    if hazards.may_be_a_guide(plan, sections):
        message = "this file has no marker, check or Live State, so it may not have been written as a plan"
        fix = f"Its blocks run unasked. To choose one by one: director walk {plan.source.name}"
        found.append((0, message, fix))
    for fence, is_meant in hazards.fences_outside_steps(sections):
        if not is_meant:
            fix = "Move it into a numbered step, or mark it `norun`."
            found.append((fence.line, "this shell fence is outside any step, so it never runs", fix))
    if plan.final:
        found += _unrecorded(plan, flow, "Finally", [plan.final])
    warned = [*plan.warnings, *(plan.source.warning(*each) for each in found)]
    return sorted(warned, key=lambda warning: warning.line)


def warnings(plan: Plan, flow: Flow, sections: list[Section]) -> list[Diagnostic]:
    """All that lint adds to the parser's errors. The Rollback's own errors are among them."""
    found = [*_literal_secrets(plan), *_teardown(plan, flow), *_choices(plan), *_blocks(plan)]
    found += _unchecked(plan, flow)
    return [
        *apply_warnings(plan, flow, sections),
        *plan.rollback_problems,
        *(plan.source.warning(*warning) for warning in found),
    ]


def _unchecked(plan: Plan, flow: Flow) -> Iterator[Pitfall]:
    """Only where a check would tell something: of a state to keep, or of what a job makes or destroys."""
    # A roll's first step is usually a drain, which its last takes back, so no check of it would stay true.
    heads = {step.roll: step for step in reversed(plan.steps) if step.roll}.values()
    for step in plan.steps:
        is_passing = step in heads or step.follows or (plan.runbook and not (step.creates or step.gate))
        observes = (block for block in step.blocks if block.role is Role.OBSERVE)
        is_checked = any(it.is_check for it in step.blocks) or any(
            flow.sees_effect(step, it) for it in observes
        )
        if step.blocks and not (is_passing or is_checked or _is_manual(step)):
            yield step.line, f"step {step.id} has no check", "Add a verify block, or an Expected paragraph."


def _is_manual(step: Step) -> bool:
    return any(marker is Marker.MANUAL for marker, _ in step.marks)


def _on_hosts(plan: Plan) -> set[Step]:
    """The steps that have hosts, and their undos."""
    ids = {step.id for step in plan.steps if step.hosts}
    return {step for step in (*plan.all_steps, *plan.rollback) if step.hosts or ids.intersection(step.undoes)}


def _blocks(plan: Plan) -> Iterator[Pitfall]:
    remote, secrets = _on_hosts(plan), {question.name for question in plan.inputs if question.secret}
    for step in (*plan.all_steps, *plan.rollback):
        for block in (block for block in step.blocks if block.is_shell):
            if block.is_check or block.role is Role.OBSERVE:
                yield from pitfalls.in_check(block)
            if step in remote and not block.local:
                yield from pitfalls.secrets_in_heredocs(block, secrets)


def _literal_secrets(plan: Plan) -> Iterator[Pitfall]:
    fix = "Make it a `secret` input, and revoke this one if the plan was ever shared."
    for number, line in enumerate(plan.source.lines, 1):
        if any(not re.search(_EXAMPLE, line[start:end]) for start, end in secret_spans(line)):
            yield number, "this looks like a literal secret", fix
    for _, block in plan.blocks():
        for number, line in enumerate(block.code.split("\n"), block.line + 1):
            for name, *values in re.findall(_LITERAL, line) if "=" in line and not has_secret(line) else ():
                value = "".join(values)
                if is_secret_name(name) and len(value) >= MIN_SECRET_LENGTH and value[0] not in "/~.<":
                    yield number, f"{name} looks like a literal secret", fix


def _teardown(plan: Plan, flow: Flow) -> Iterator[Pitfall]:
    makes = any(step.creates or any(block.write for block in step.blocks) for step in plan.steps)
    if makes and not (plan.teardown or plan.runbook):
        yield (
            0,
            "the plan has no Teardown section",
            "Give each step that makes something a `bash undo` block.",
        )
    yield from _unrecorded(plan, flow, "teardown", plan.teardown)
    steps = {step.id: step for step in plan.steps}
    for undone in dict.fromkeys(undone for undo in plan.teardown for undone in undo.undoes):
        step = steps.get(undone)
        if (
            step
            and not step.call
            and not any(block.role is not Role.ACTION or block.write for block in step.blocks)
        ):
            undo_reads = flow.reads(block for part in flow.undos[undone] for block in part.blocks)
            if not any(flow.recorded_by.get(name) is step for name in undo_reads):
                message = f"step {undone} is undone by teardown but has no observe block"
                yield step.line, message, "Add one, or teardown must ask whether the plan made its thing."


def _unrecorded(plan: Plan, flow: Flow, what: str, parts: Sequence[Step]) -> Iterator[Pitfall]:
    """The parts have a run of their own, so of what the steps set they see only what is recorded."""
    # What step 0 only gives a first value to, such as ID="", is not known.
    known = {name for name in flow.step_zero if all(step.id == "0" for step, _ in flow.setters[name])}
    known |= flow.recorded_by.keys() | flow.given
    steps = {step.id for step in plan.steps}
    for block in (block for part in parts for block in part.blocks):
        for name in sorted((flow.of(block).needs & flow.setters.keys()) - known):
            setter = next((step.id for step, _ in flow.setters[name] if step.id in steps), None)
            if setter is None:
                continue
            if name.endswith("()"):
                fix = "Define it in step 0."
            else:
                fix = f"Record it in step {setter}: → Live State: `{name.lower()}` = `${name}`."
            yield block.line, f"{what} needs {name}, which step {setter} sets and nothing records", fix
        known |= flow.of(block).sets


def _choices(plan: Plan) -> Iterator[Pitfall]:
    for question in plan.inputs:
        if question.default is not None and not question.allows(question.default):
            yield (
                question.line,
                f"the default of {question.name} is not one of its options",
                "Correct either.",
            )
