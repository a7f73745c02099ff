"""Plans and records as plain data, for `--json` and for MCP."""

from collections.abc import Iterator
from operator import attrgetter

from director.plan.model import Block, Call, Plan, Step
from director.state.claims import shown_things
from director.state.instance import env_of, plan_of
from director.state.keys import item_of, machine_of
from director.state.model import DOUBTS, Claim, LiveState
from director.state.plan_file import PlanFile


def is_edited(file: PlanFile, text: PlanFile | None = None, *, since_live: bool = False) -> bool:
    """Whether the plan is up, and its text or its `watch=` files are no longer what was applied.

    `text` is the plan's own file, if that is open. With `since_live`, it need not be up now.
    """
    state = file.state
    if not (since_live or (state.whole and state.applied)):
        return False
    if not text:
        plan = plan_of(file)
        text = PlanFile(plan) if plan else file
    # The plans that it uses are among the watched files.
    if text.section.plan_digest != state.applied.partition("+")[0]:
        return True
    if not state.watched:
        return False
    from director.run.fingerprints import watch_digest

    return any(
        watch_digest(str(text.path.parent), pattern) != then for pattern, then in state.watched.items()
    )


def hidden_changes(state: LiveState) -> list[dict[str, str | None]]:
    changed = ((at, record) for at, record in state.records() if record.hidden and at.step[0].isdigit())
    return [{"step": at.step, **site_json(at.host), "change": record.hidden} for at, record in changed]


def site_json(key: str) -> dict[str, str | None]:
    item = item_of(key)
    return {"host": machine_of(key) or None} | ({"item": item} if item else {})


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
            {"step": at.step, **site_json(at.host), "title": record.title, "claim": thing.claim}
            | {"why": DOUBTS.get(thing.doubt) if thing.claim == Claim.UNSURE else None, "values": thing.shown}
            for at, record, thing in shown_things(state)
        ],
        "hidden_changes": hidden_changes(state),
        "left_behind": [entry._asdict() | site_json(entry.host) for entry in state.left_behind],
        "waiting": [
            {"step": at.step, **site_json(at.host), "kind": gate.kind, "given": gate.given or None}
            for at, gate in state.pending.items()
        ],
    }


def _checks(state: LiveState) -> Iterator[dict[str, str | None]]:
    for check in state.checks:
        hosts = state.host_checks.get(check.name)
        if not hosts:
            yield check._asdict()
        for host, (observed, result) in (hosts or {}).items():
            yield check._replace(observed=observed, result=result)._asdict() | site_json(host)


def plan_json(plan: Plan) -> dict[str, object]:
    return {
        "title": plan.title,
        "runbook": plan.runbook,
        "provides": plan.provides,
        "requires": list(dict.fromkeys(requirement.file for requirement in plan.requires)),
        "takes": {name: required.file for required in plan.requires for name in required.values},
        "inputs": [
            {"name": asked.name, "options": asked.options, "default": asked.default, "secret": asked.secret}
            | ({"pattern": asked.pattern} if asked.pattern else {})
            for asked in plan.inputs
        ],
        "steps": _steps_json(plan),
    }


def _steps_json(plan: Plan) -> list[dict[str, object]]:
    return [_step_json(step) for step in sorted((*plan.all_steps, *plan.rollback), key=attrgetter("line"))]


def _call_json(call: Call) -> dict[str, object]:
    steps = _steps_json(call.plan) if call.plan else []
    return {"file": call.file, "with": dict(call.given), "for": call.results, "steps": steps}


def _step_json(step: Step) -> dict[str, object]:
    """A key that most steps have no use for is left out where it is empty."""
    optional = {
        "hosts": step.hosts and step.hosts.names,
        "batch": batch_of(step),
        "through": step.roll,
        "tolerate": tolerance_of(step),
        "when": step.follows,
        "branch": branch_of(step),
        "each": step.each and {"name": step.each.name, "in": step.each.items},
        "asks": [{"name": ask.name, "question": ask.question} for ask in step.asks],
        "uses": step.call and _call_json(step.call),
    }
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
    if not (step.hosts and step.hosts.batch):
        return None
    return f"{step.hosts.batch}{'%' if step.hosts.percent else ''}"


def tolerance_of(step: Step) -> str | None:
    if not (step.hosts and step.hosts.tolerate) or step.removes:
        return None
    return f"{step.hosts.tolerate}{'%' if step.hosts.tolerate_percent else ''}"


def info_words(block: Block) -> list[str]:
    words = [name for name in ("tty", "once", "local", "sudo", "disconnects") if getattr(block, name)]
    words += [f"retry={block.retries}"] if block.retries else []
    words += [
        f"{name}={getattr(block, name):g}s" for name in ("delay", "timeout", "wait") if getattr(block, name)
    ]
    words += [f"watch={pattern}" for pattern in block.watch]
    words += [f"with={block.interpreter}"] if block.interpreter else []
    if block.write:
        words.append(f"write={block.write.path}")
        words += [] if block.write.mode is None else [f"mode={block.write.mode:03o}"]
        words += ["template"] if block.write.template else []
        words += [f"validate={block.write.validate}"] if block.write.validate else []
    return words


def branch_of(part: Block | Step) -> str | None:
    return " and ".join(map(str, part.branch)) or None
