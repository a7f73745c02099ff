"""`director test`: taking a plan through its whole life in a throwaway environment, and judging each step."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from director.plan.diagnostics import Diagnostic, Refusal
from director.run.deployment import Deployment
from director.run.ports import Options, Ports
from director.run.runner import EXIT_CODES
from director.run.usage import check_usage
from director.run.verbs.preparation import require_sound_blocks
from director.schedule.graph import PlanGraph
from director.schedule.testing import consent, environment
from director.schedule.testing.drills import Drills
from director.schedule.testing.life import Life
from director.schedule.testing.proof import Proof
from director.schedule.testing.trial import Edited, Trial
from director.state.instance import is_instance
from director.state.model import Outcome

_WAITING, _INTERRUPTED = EXIT_CODES[Outcome.WAITING], EXIT_CODES[Outcome.INTERRUPTED]


def prove(
    paths: Sequence[Path], options: Options, ports: Ports, *, drill: bool = False, verbose: bool = False
) -> list[Proof]:
    """Test each plan in an environment of its own. Raises Refusal, before anything runs, for a bad one.

    Of the options it reads `sets`, `yes`, `approve`, `confirm` and `forks`. The console hears of each stage
    in a note; with `verbose` it gets every run's events too.
    """
    graphs = [_open(path) for path in dict.fromkeys(paths)]
    required = [plan for plans in graphs for plan in plans[:-1]]
    try:
        check_usage([plans[-1] for plans in graphs], required, replace(options, approve=frozenset()))
    except Refusal as refusal:
        # They name the record, which is in a folder that will never be made.
        names = {plans[-1].name: plans[-1].text.name for plans in graphs}
        problems = (replace(it, file=names.get(it.file, it.file)) for it in refusal.diagnostics)
        raise Refusal(*problems) from None
    for plans in graphs:
        require_sound_blocks(plans[-1], options.sets, rollback=drill)
    proofs: list[Proof] = []
    for plans in graphs:
        proofs.append(Proof(plans[-1].text.name))
        try:
            ports.cancel.check()
            _test(plans, proofs[-1], _for_plan(plans, options), ports, drill=drill, verbose=verbose)
        except KeyboardInterrupt:
            proofs[-1].stopped = _INTERRUPTED, "interrupted"
    return proofs


def _open(path: Path) -> list[Deployment]:
    """The plans that it requires, and then the plan itself, in a new environment."""
    if is_instance(path):
        message = "this is an environment's record, and a test makes an environment of its own"
        raise Refusal(Diagnostic(message, "Name the plan itself.", str(path)))
    graph = PlanGraph()
    named = graph.open(path, environment.fresh_name())
    plans = [*graph.required_by([named]), named]
    if problems := [problem for plan in plans for problem in graph.missing_values(plan)]:
        raise Refusal(*problems)
    return plans


def _for_plan(plans: Sequence[Deployment], options: Options) -> Options:
    """Less what is meant for the other plans that the command names."""
    inputs = {question.name for plan in plans for question in plan.plan.inputs}
    sets = {name: value for name, value in options.sets.items() if name in inputs or plans[-1].uses(name)}
    return replace(options, sets=sets, env=plans[-1].env)


def _test(
    plans: Sequence[Deployment], proof: Proof, options: Options, ports: Ports, *, drill: bool, verbose: bool
) -> None:
    path = Path(plans[-1].text.name)
    inner = Options(
        options.sets, options.env, yes=True, confirm=options.confirm, forks=options.forks, with_deps=True
    )
    for env in environment.abandoned(path):
        earlier = Trial(path, replace(inner, env=env), ports, verbose=verbose)
        if consent.agrees_to_clean_up(earlier.deployment, options, ports):
            with environment.held(path, env):
                environment.clear_away(earlier, proof, earlier=True)
        else:
            proof.left.append(f"the environment {env}, of an earlier test")

    plans, values = consent.settle_inputs(plans[-1], options, ports)
    for plan in (it for it in plans if it.plan.approvers):
        message = "this plan's gates pass only on signatures, so a test couldn't tear down what it made"
        raise Refusal(Diagnostic(message, "Test a copy that has no Approvers line.", plan.text.name))
    if not consent.agrees_to_test(plans, values, options, ports, drill=drill):
        proof.stopped = _WAITING, "waiting for approval. Add --yes, or run it in a terminal and type go"
        return
    # What was typed reaches the runs as their environment, so it is never among a command's arguments.
    typed = values if ports.console.interactive and not options.yes else {}
    ports = replace(ports, environ={**ports.environ, **typed})
    life = Life(Trial(path, inner, ports, verbose=verbose), proof, plans[:-1])
    life.trial.approved = plans
    with environment.held(path, options.env):
        life.trial.say(f"Testing {path} in the environment {options.env}")
        try:
            life.live()
            if drill:
                Drills(life).run()
            life.name_what_a_runbook_left()
            life.name_what_was_not_tried(drill=drill)
        except Edited as edited:
            proof.stopped = 1, f"stopped, since {edited} was edited during the test"
        finally:
            life.sort_rows()
            _clean_up(life)


def _clean_up(life: Life) -> None:
    trial, proof = life.trial, life.proof
    proof.left += (f"{trial.path}, {line}" for line in life.witness.strays)
    if trial.ports.cancel.signals:
        trial.say("Cleaning up. A second Ctrl-C leaves that to the next test.")
    with trial.ports.cancel.anew() as cancel:
        trial.ports = replace(trial.ports, cancel=cancel)
        try:
            environment.clear_away(trial, proof)
        except KeyboardInterrupt:
            proof.left.append(f"the environment {trial.options.env}: cleaning up was interrupted")
            raise
