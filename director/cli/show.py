"""`director show`."""

import sys
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, json_option
from director.cli.screen import Screen, hide_tokens, wants_json
from director.plan.inline import Marker
from director.plan.model import Block, Call, Plan, Step, StepKind
from director.run.deployment import Deployment
from director.schedule.documents import batch_of, branch_of, info_words, is_gate, plan_json, tolerance_of


@click.command(epilog=example("director show plans/web.local.md"))
@click.argument("plan", type=PLAN)
@env_option
@json_option
def show(plan: Path, env: str) -> None:
    """Show how Director reads a plan. Runs nothing."""
    read, out = Deployment(plan, env).plan, Screen(sys.stdout)
    if wants_json():
        out.json(plan_json(read))
        return
    out.line(out.style(out.wrap(read.title or str(plan)), bold=True))
    facts = [f"provides {token}" for token in read.provides]
    if read.runbook:
        facts.append("runbook: each run is a pass, which ends")
    if read.portable:
        facts.append("portable: its things don't live on the machine that runs it")
    for requirement in read.requires:
        when = f" (only when {requirement.when})" if requirement.when else ""
        values = f" (for {', '.join(requirement.values)})" if requirement.values else ""
        facts.append(f"requires {requirement.file}{when}{values}")
    for question in read.inputs:
        options = (
            " / ".join([*question.options, *([] if question.closed else ["…"])]) if question.options else ""
        )
        if question.pattern:
            options = question.allowed
        default = "no default" if question.default is None else f"default {question.default or 'empty'}"
        kind = "secret" if question.secret else ", ".join(filter(None, [default, options]))
        facts.append(f"input {question.name}: {kind}")
    for fact in facts:
        out.line(out.wrap(fact, "  "))
    _show_steps(out, read, "")


def _show_steps(out: Screen, plan: Plan, indent: str) -> None:
    under = f"{indent}   "
    for step in (*plan.all_steps, *plan.rollback):
        out.line(out.style(out.wrap(f"{step.id}. {step.title}{_traits(step)}", indent), bold=True))
        for block in step.blocks:
            out.line(out.wrap(hide_tokens(_describe(block)), under))
        for ask in step.asks:
            out.line(out.wrap(f"line {ask.line}: asks for {ask.name}: {ask.question}", under))
        if step.call and step.call.plan:
            out.line(out.wrap(hide_tokens(_describe_call(step.call)), under))
            _show_steps(out, step.call.plan, under)


def _describe_call(call: Call) -> str:
    given = ", ".join(f"{name}={value}" for name, value in call.given.items())
    clauses = {"with": given, "for": ", ".join(call.results)}
    said = "; ".join(f"{word} {names}" for word, names in clauses.items() if names)
    return f"line {call.line}: uses {call.file}{f' ({said})' if said else ''}"


def _traits(step: Step) -> str:
    markers = {marker for marker, _ in step.marks} | ({Marker.GATE} if is_gate(step) else set())
    if not (step.blocks or step.call or step.removes or step.kind is StepKind.VARIABLES):
        markers.add(Marker.MANUAL)
    traits = [marker.name.lower() for marker in Marker if marker in markers]
    if step.hosts:
        traits.append(
            f"on {step.hosts.names}" + (f", {batch_of(step)} at a time" if step.hosts.batch else "")
        )
    if step.roll:
        traits.append(f"through {step.roll}")
    if tolerance := tolerance_of(step):
        traits.append(f"tolerates {tolerance}")
    if step.each:
        traits.append(f"each {step.each.name} in {step.each.items}")
    if step.branch:
        traits.append(f"when {branch_of(step)}")
    if step.follows:
        traits.append(f"when {' or '.join(step.follows)} acts")
    return f"  [{', '.join(traits)}]" if traits else ""


def _describe(block: Block) -> str:
    lines = block.code.strip().split("\n")
    traits = ([f"when {branch_of(block)}"] if block.branch else []) + info_words(block)
    role = f"{block.role} ({', '.join(traits)})" if traits else block.role
    text = f"line {block.line}: {role}: {lines[0][:70]}"
    text += " …" if len(lines) > 1 or len(lines[0]) > 70 else ""
    if block.answers:
        text += f"\n  answers {', '.join(f'`{answer.prompt}`' for answer in block.answers)}"
    if expected := block.expected:
        wanted = [
            " or ".join(f"{'no ' if span.absent else ''}`{span.text}`" for span in group)
            for group in expected.groups
        ]
        wanted += [f"in order {', '.join(f'`{line}`' for line in expected.lines)}"] if expected.lines else []
        if block.needs_person:
            wanted.append("a person to confirm")
        text += f"\n  expects {', and '.join(wanted)}"
    return text
