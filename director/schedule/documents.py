"""Plans and records as plain data, for `--json` and for MCP."""

from collections.abc import Iterator
from operator import attrgetter

from director.plan.model import Block, Plan, Step
from director.state.instance import env_of, plan_of
from director.state.model import DOUBTS, Claim, LiveState, split_key
from director.state.plan_file import PlanFile


def is_edited(file: PlanFile) -> bool:
    """Whether the plan is up, and its text is no longer what was applied."""
    if not (file.state.whole and file.state.applied):
        return False
    plan = plan_of(file)
    return (PlanFile(plan) if plan else file).section.plan_digest != file.state.applied


def status_json(file: PlanFile, *, edited: bool) -> dict[str, object]:
    state = file.state
    return {
        "plan": file.name,
        "env": env_of(file) or None,
        "status": state.status,
        "edited": edited,
        "last_action": state.last_action,
        "last_verified": state.last_verified,
        "resolved_inputs": state.resolved_inputs,
        "realized": state.realized,
        "checks": list(_checks(state)),
        "claims": [
            {"step": step, "host": host or None, "title": record.title, "claim": record.claim}
            | {"why": DOUBTS.get(record.doubt) if record.claim == Claim.UNSURE else None}
            for step, host, record in state.records()
            if record.claim
        ],
        "left_behind": [entry._asdict() | {"host": entry.host or None} for entry in state.left_behind],
        "waiting": [
            {
                "step": split_key(key)[0],
                "host": split_key(key)[1] or None,
                "kind": gate.kind,
                "given": gate.given or None,
            }
            for key, gate in state.pending.items()
        ],
    }


def _checks(state: LiveState) -> Iterator[dict[str, str]]:
    for check in state.checks:
        hosts = state.host_checks.get(check.name)
        if not hosts:
            yield check._asdict()
        for host, (observed, result) in (hosts or {}).items():
            yield check._replace(observed=observed, result=result)._asdict() | {"host": host}


def plan_json(plan: Plan) -> dict[str, object]:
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
    optional = {"hosts": step.hosts and step.hosts.names, "batch": batch_of(step), "when": step.follows}
    return {
        "id": step.id,
        "title": step.title,
        "line": step.line,
        "gate": is_gate(step),
        **{key: value for key, value in optional.items() if value},
        "blocks": [
            {"line": block.line, "role": block.role, "branch": branch_of(block)}
            | ({"info": words} if (words := info_words(block)) else {})
            for block in step.blocks
        ],
    }


def is_gate(step: Step) -> bool:
    return step.gate or step.id in ("teardown", "rollback")


def batch_of(step: Step) -> str | None:
    return f"{step.hosts.batch}{'%' * step.hosts.percent}" if step.hosts and step.hosts.batch else None


def info_words(block: Block) -> list[str]:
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


def branch_of(block: Block) -> str | None:
    return " and ".join(map(str, block.branch)) or None
