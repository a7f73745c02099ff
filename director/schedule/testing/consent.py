"""What a person is asked before a test: its inputs, and its gate."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from director.common.secret_shapes import hide_secrets, holds_secret
from director.common.text import digest
from director.plan.model import Block, Plan, Role
from director.run.deployment import Deployment
from director.run.inputs import InputResolver
from director.run.ports import GATE, Gate, Options, Ports
from director.run.verbs.apply import APPLY
from director.schedule.graph import PlanGraph
from director.state import events as ev

TEST_GATE, CLEAN_UP_GATE = "test", "clean-up"


def settle_inputs(
    named: Deployment, options: Options, ports: Ports
) -> tuple[list[Deployment], dict[str, str]]:
    """Ask once for what every run needs. Also gives the plans that will come up, with `named` last."""
    graph, plans, values = PlanGraph(), list[Deployment](), dict[str, str]()

    def resolve(plan: Deployment, names: Iterable[str]) -> None:
        unsettled = {*names} - values.keys()
        values.update(InputResolver(plan, APPLY, options, ports).resolve(unsettled).values)

    def visit(plan: Deployment, above: set[str]) -> None:
        requires, own = plan.plan.requires, [it for it in plan.plan.inputs if not it.secret]
        resolve(plan, (it.when.name for it in requires if it.when))
        for requirement, required in graph.requirements(plan).items():
            if required and required not in plans and requirement.applies(values):
                visit(required, above | {it.name for it in own})
        handed = {name for it in requires if it.applies(values) for name in it.values}
        # A required plan with no value of its own takes its dependant's.
        resolve(plan, {it.name for it in own if it.default is not None or it.name not in above} - handed)
        plans.append(plan)

    visit(named, set())
    return plans, values


def agrees_to_test(
    plans: Sequence[Deployment], values: dict[str, str], options: Options, ports: Ports, *, drill: bool
) -> bool:
    name = plans[-1].text.name
    times = "many times, also killed and made to fail" if drill else "more than once"
    what = f"runs {name}" if plans[-1].plan.runbook else f"applies {name} and tears it down"
    text = (
        f"A test runs real commands: it {what}, {times}, and passes its 🔴 and 💥 gates.\n"
        "Only $DIRECTOR_ENV, which has a fresh name, keeps it apart from the real thing.\n"
        "What a step with no undo does is not taken back. It will run:"
    )
    shown = {**values, **options.sets}
    lines = [f"# {key}={'•••' if holds_secret(key, value) else value}" for key, value in shown.items()]
    lines += (line for it in plans for plan in (it.plan, *it.plan.used) for line in _commands(plan))
    return _ask(TEST_GATE, name, text, lines, options, ports)


def agrees_to_clean_up(plan: Deployment, options: Options, ports: Ports) -> bool:
    text = f"An earlier test of {plan.text.name} left the environment {plan.env}. Clearing it away runs:"
    parts = [plan.plan.final, *(part for it in (plan.plan, *plan.plan.used) for part in it.teardown)]
    lines = [_shown(it) for part in filter(None, parts) for it in part.blocks if it.role is Role.ACTION]
    return _ask(CLEAN_UP_GATE, plan.text.name, text, lines, options, ports)


def _commands(plan: Plan) -> Iterator[str]:
    for step in filter(None, (plan.variables, *plan.steps, plan.final, *plan.teardown, *plan.rollback)):
        if actions := [it for it in step.blocks if it.role is Role.ACTION]:
            hosts = f", on {step.hosts.names}" if step.hosts else ""
            number = f", step {step.id}" if step.id[0].isdigit() else ""
            yield f"# {plan.source.name}{number}{' 🔴' if step.gate else ''}{hosts}: {step.title}"
            yield from map(_shown, actions)
    if plan.host_values:
        yield f"# its hosts: {', '.join(plan.host_values)}"


def _shown(block: Block) -> str:
    code = f"# write to {block.write.path}" if block.write else block.code.strip("\n")
    return f"# as root\n{code}" if block.sudo else code


def _ask(name: str, plan: str, text: str, lines: list[str], options: Options, ports: Ports) -> bool:
    lines = [hide_secrets(line) for line in lines]
    gate = Gate(name, GATE, digest([text, *lines]), None)
    with ports.console.floor():
        ports.tell(ev.Instruction(name, text, lines), plan)
        answers = (approver(gate, replace(options, env=""), ports.console) for approver in ports.approvers)
        answer = next(filter(None, answers), None)
    return bool(answer and answer.granted)
