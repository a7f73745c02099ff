"""`director show`."""

import sys
from operator import attrgetter
from pathlib import Path

import click

from director.cli.arguments import PLAN, env_option, example, json_option
from director.cli.screen import Screen, hide_tokens, wants_json
from director.plan.inline import Marker
from director.plan.model import Block, Plan, Step
from director.run.deployment import Deployment


@click.command(epilog=example("director show plans/web.local.md"))
@click.argument("plan", type=PLAN)
@env_option
@json_option
def show(plan: Path, env: str) -> None:
    """Show how Director reads a plan. Runs nothing."""
    read, out = Deployment(plan, env).plan, Screen(sys.stdout)
    if wants_json():
        out.json(_as_json(read))
        return
    out.line(out.style(out.wrap(read.title or str(plan)), bold=True))
    facts = [f"provides {token}" for token in read.provides]
    for requirement in read.requires:
        when = f" (only when {requirement.when})" if requirement.when else ""
        values = f" (for {', '.join(requirement.values)})" if requirement.values else ""
        facts.append(f"requires {requirement.file}{when}{values}")
    for question in read.inputs:
        options = (
            " / ".join([*question.options, *([] if question.closed else ["…"])]) if question.options else ""
        )
        default = "no default" if question.default is None else f"default {question.default or 'empty'}"
        kind = "secret" if question.secret else ", ".join(filter(None, [default, options]))
        facts.append(f"input {question.name}: {kind}")
    for fact in facts:
        out.line(out.wrap(fact, "  "))
    for step in (*read.all_steps, *read.rollback):
        out.line(out.style(out.wrap(f"{step.id}. {step.title}{_traits(step)}"), bold=True))
        for block in step.blocks:
            out.line(out.wrap(hide_tokens(_describe(block)), "   "))


def _is_gate(step: Step) -> bool:
    return step.gate or step.id in ("teardown", "rollback")


def _traits(step: Step) -> str:
    markers = {marker for marker, _ in step.marks} | ({Marker.GATE} if _is_gate(step) else set())
    if not step.blocks and step.id not in ("0", "teardown", "rollback"):
        markers.add(Marker.MANUAL)
    traits = [marker.name.lower() for marker in Marker if marker in markers]
    if step.hosts:
        traits.append(f"on {step.hosts.names}" + (f", {_batch(step)} at a time" if step.hosts.batch else ""))
    if step.follows:
        traits.append(f"when {' or '.join(step.follows)} acts")
    return f"  [{', '.join(traits)}]" if traits else ""


def _batch(step: Step) -> str | None:
    return f"{step.hosts.batch}{'%' * step.hosts.percent}" if step.hosts and step.hosts.batch else None


def _info_words(block: Block) -> list[str]:
    words = [name for name in ("tty", "once", "local", "sudo") if getattr(block, name)]
    words += [f"retry={block.retries}"] if block.retries else []
    words += [
        f"{name}={getattr(block, name):g}s" for name in ("delay", "timeout", "wait") if getattr(block, name)
    ]
    words += [f"watch={pattern}" for pattern in block.watch]
    words += [f"with={block.interpreter}"] if block.interpreter else []
    if block.write:
        words.append(f"write={block.write.path}")
        words += [] if block.write.mode is None else [f"mode={block.write.mode:03o}"]
        words += ["template"] * block.write.template
    return words


def _describe(block: Block) -> str:
    lines = block.code.strip().split("\n")
    traits = ([f"when {_branch(block)}"] if block.branch else []) + _info_words(block)
    role = f"{block.role} ({', '.join(traits)})" if traits else block.role
    text = f"line {block.line}: {role}: {lines[0][:70]}"
    text += " …" if len(lines) > 1 or len(lines[0]) > 70 else ""
    if block.answers:
        text += f"\n  answers {', '.join(f'`{answer.prompt}`' for answer in block.answers)}"
    if expected := block.expected:
        wanted = [
            " or ".join(f"{'no ' * span.absent}`{span.text}`" for span in group) for group in expected.groups
        ]
        wanted += [f"in order {', '.join(f'`{line}`' for line in expected.lines)}"] if expected.lines else []
        text += f"\n  expects {', and '.join(wanted + ['a person to confirm'] * block.needs_person)}"
    return text


def _branch(block: Block) -> str | None:
    return " and ".join(map(str, block.branch)) or None


def _as_json(plan: Plan) -> dict[str, object]:
    return {
        "title": plan.title,
        "provides": plan.provides,
        "requires": list(dict.fromkeys(requirement.file for requirement in plan.requires)),
        "takes": {name: required.file for required in plan.requires for name in required.values},
        "inputs": [
            {"name": asked.name, "options": asked.options, "default": asked.default, "secret": asked.secret}
            for asked in plan.inputs
        ],
        "steps": [
            _step_json(step) for step in sorted((*plan.all_steps, *plan.rollback), key=attrgetter("line"))
        ],
    }


def _step_json(step: Step) -> dict[str, object]:
    """A key that most steps have no use for is left out where it is empty."""
    optional = {"hosts": step.hosts and step.hosts.names, "batch": _batch(step), "when": step.follows}
    return {
        "id": step.id,
        "title": step.title,
        "line": step.line,
        "gate": _is_gate(step),
        **{key: value for key, value in optional.items() if value},
        "blocks": [
            {"line": block.line, "role": block.role, "branch": _branch(block)}
            | ({"info": words} if (words := _info_words(block)) else {})
            for block in step.blocks
        ],
    }
