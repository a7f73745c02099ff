"""The other verbs over the graph. None of them brings up a required plan."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from director.plan.diagnostics import Diagnostic, Refusal
from director.run.context import Inputs, Verb
from director.run.deployment import Deployment
from director.run.inputs import InputResolver
from director.run.ports import Options, Ports
from director.run.runner import RunResult, run
from director.run.usage import check_usage
from director.run.verbs.approve import APPROVE, waiting_at
from director.run.verbs.forget import claims_of, forgetting
from director.run.verbs.preparation import require_sound_blocks
from director.run.verbs.rollback import ROLLBACK, can_roll_back, has_backups
from director.run.verbs.teardown import TEARDOWN
from director.run.verbs.unlock import require_consent, unlocking
from director.run.verbs.update import UPDATE
from director.run.verbs.verify import NOTHING_TO_CHECK, VERIFY, has_checks
from director.schedule import passes
from director.schedule.graph import PlanGraph, required_paths
from director.schedule.scheduler import Scheduler, Waiting
from director.state import events as ev
from director.state.instance import plan_of
from director.state.model import Outcome, Status
from director.state.plan_file import PlanFile
from director.state.recovery import lacking_run

_Single = Callable[[Deployment], RunResult]


def verify(paths: Sequence[Path], options: Options, ports: Ports) -> list[RunResult]:
    """One broken plan must not hide drift in the others."""
    graph, named, refused = PlanGraph(), list[Deployment](), list[RunResult]()
    for path in paths:
        try:
            named += graph.open_all([path], options.env)
        except Refusal as refusal:
            if len(paths) == 1:
                raise
            refused.append(RunResult.refused(str(path), refusal, ports))

    def check(deployment: Deployment) -> RunResult:
        check_usage([deployment], [], options)
        for name in (question.name for question in deployment.plan.inputs if question.name in options.sets):
            message = f"--set {name}: verify checks the plan with the inputs that it was applied with"
            raise Refusal(Diagnostic(message, "Change an input with `director apply`.", deployment.name))
        if deployment.plan.runbook:
            summary = "a runbook, whose checks are judged in each pass"
            ports.tell(ev.Note(f"{deployment.name} is {summary}."), deployment.name)
            return RunResult.without_run(deployment, Outcome.UNCHECKED, f"it is {summary}")
        settled = deployment.file.state.status in (
            Status.NOT_CREATED,
            Status.LIVE,
            Status.DRIFTED,
            Status.GONE,
        )
        takes_values = any(requirement.values for requirement in deployment.plan.requires)
        if settled and not (has_checks(deployment.plan) or takes_values):
            ports.tell(
                ev.Note(f"{deployment.name} has no verify block, so {NOTHING_TO_CHECK}."), deployment.name
            )
            return RunResult.without_run(deployment, Outcome.UNCHECKED, NOTHING_TO_CHECK)
        return _run_once(deployment, VERIFY, options, ports, graph=graph)

    named = list(dict.fromkeys(named))
    return refused + _schedule(named, check, {}, options, ports, keep_going=len(paths) > 1)


def is_runbook(record: PlanFile) -> bool:
    """Such a plan is a job, so even its failed pass is no state to keep. One that can't be read is not."""
    with suppress(Refusal):
        plan = plan_of(record)
        text = (PlanFile(plan) if plan else record).source.text
        # Most plans are spared a second parse.
        return "runbook" in text.lower() and Deployment(Path(record.name)).plan.runbook
    return False


def update(paths: Sequence[Path], options: Options, ports: Ports) -> list[RunResult]:
    named = _open(PlanGraph(), paths, options)
    for deployment in named:
        if not deployment.plan.update:
            fix = (
                f"Add `## Update`, or run `director apply {deployment.name}`, which redoes what has changed."
            )
            raise Refusal(Diagnostic("the plan has no Update section", fix, deployment.name))

    def require_up(deployment: Deployment) -> None:
        if not deployment.file.state.up:
            message = f"the plan is {deployment.file.state.status}, so there is nothing to update"
            fix = f"Run `director apply {' '.join(deployment.arguments)}`."
            raise Refusal(Diagnostic(message, fix, deployment.name))

    return _schedule(
        named,
        lambda each: _run_once(each, UPDATE, options, ports, require_up),
        _requirements(named),
        options,
        ports,
    )


def teardown(paths: Sequence[Path], options: Options, ports: Ports) -> list[RunResult]:
    graph = PlanGraph()
    named = _open(graph, paths, options)
    for deployment in named:
        if not (deployment.plan.teardown or any(it.undo for _, _, it in deployment.file.state.things())):
            fix = (
                "Give its steps a `bash undo` block, or remove what it made by hand and run `director reset`."
            )
            raise Refusal(Diagnostic("the plan has no Teardown section", fix, deployment.name))
    neighbours = cache(_plans_with_requirements)

    def remove(deployment: Deployment) -> RunResult:
        if not options.force:
            _refuse_if_required(
                deployment, graph, neighbours(Path(deployment.text.name).parent), named, ports
            )
        return _run_once(deployment, TEARDOWN, options, ports)

    return _schedule(named, remove, _dependants(named), options, ports)


def rollback(paths: Sequence[Path], options: Options, ports: Ports) -> list[RunResult]:
    named = _open(PlanGraph(), paths, options)
    for deployment in named:
        if not (deployment.plan.rollback or has_backups(deployment.file.state)):
            fix = "Add a `bash rollback` block to each step that can be taken back."
            problem = Diagnostic("the plan has no Rollback section", fix, deployment.name)
            raise Refusal(*deployment.plan.rollback_problems or [problem])

    def require_failed_run(deployment: Deployment) -> None:
        if not can_roll_back(deployment.file.state):
            message = f"the plan is {deployment.file.state.status}, with no unfinished run that acted"
            fix = "There is nothing to roll back. To go back further, run the plan with its earlier inputs."
            raise Refusal(Diagnostic(message, fix, deployment.name))

    return _schedule(
        named,
        lambda each: _run_once(each, ROLLBACK, options, ports, require_failed_run),
        _dependants(named),
        options,
        ports,
    )


def approve(path: Path, step: str, options: Options, ports: Ports) -> RunResult:
    deployment = Deployment(path, options.env)
    with deployment.locked("approve", ports, writing=deployment.file.exists) as lock:
        state = deployment.file.state
        if not waiting_at(state, step):
            names = ", ".join(dict.fromkeys(at.step for at in state.pending))
            fix = f"What is waiting: {names}." if names else "Run the plan as far as its gate first."
            raise Refusal(Diagnostic(f"step {step} is not waiting for anything", fix, deployment.name))
        asked = replace(options, approve=frozenset({step}))
        return run(deployment, APPROVE, Inputs(), asked, ports, lock)


def forget(path: Path, name: str, options: Options, ports: Ports) -> RunResult:
    deployment = Deployment(path, options.env)
    with deployment.locked("forget", ports, writing=deployment.file.exists) as lock:
        # The record may still have the step under an earlier number.
        state = deployment.file.state.copy()
        state.steps = deployment.edits.records(state) if deployment.edits else state.steps
        if not claims_of(state, name, options.limit):
            fix = f"`director status {deployment.name}` lists its claims, and what it has left behind."
            where = f" on {', '.join(sorted(options.limit))}" if options.limit else ""
            raise Refusal(Diagnostic(f"step {name} has made nothing{where} to forget", fix, deployment.name))
        return run(deployment, forgetting(name), Inputs(), options, ports, lock)


def unlock(path: Path, options: Options, ports: Ports) -> RunResult:
    deployment = Deployment(path, options.env)
    remote = deployment.remote_lock()
    if started := lacking_run(deployment.file):
        with deployment.locked("unlock", ports) as lock:
            lacking = f"this file lacks the {started.verb} that acted here at {started.time}"
            require_consent(deployment, lacking, options, ports)
            verb = unlocking(f"gave up the {started.verb} of {started.time}", accepted=True)
            result = run(deployment, verb, Inputs(), options, ports, lock)
        if not remote:
            return result
    if not remote:
        fix = "The lock on this machine goes when its run does, and never needs breaking."
        raise Refusal(Diagnostic("this clone takes no lock on a remote", fix, deployment.name))
    with deployment.locked("unlock", ports) as lock:
        holder = remote.look()
        if not holder and remote.behind:
            require_consent(deployment, remote.behind.message, options, ports)
        elif not holder:
            summary = "it is not locked, and this clone has its last run"
            ports.tell(ev.Note(f"{deployment.name}: {summary}."), deployment.name)
            return RunResult.without_run(deployment, Outcome.UNCHECKED, summary)
        verb = unlocking(remote.unlock(), accepted=not holder)
        result = run(deployment, verb, Inputs(), options, ports, lock)
    if behind := remote.behind:
        ports.report(replace(behind, severity="warning"), deployment.name)
    return result


def _open(graph: PlanGraph, paths: Sequence[Path], options: Options) -> list[Deployment]:
    named = graph.open_all(paths, options.env)
    check_usage(named, [], options)
    return named


def _run_once(
    deployment: Deployment,
    verb: Verb,
    options: Options,
    ports: Ports,
    require: Callable[[Deployment], None] = lambda _: None,
    graph: PlanGraph | None = None,
) -> RunResult:
    """`require` may refuse the plan, once locked and caught up. With `graph`, its values are compared."""
    # Only applying it gives an environment a record.
    writing = options.writes and (deployment.file.exists or options.force)
    if not (writing or deployment.file.exists) and verb.acts:
        require(deployment)
        summary = f"it was never applied in {deployment.env}, so nothing was run"
        ports.tell(ev.Note(f"{deployment.text.name}: {summary}."), deployment.name)
        return RunResult.without_run(deployment, Outcome.UNCHECKED, summary)
    with deployment.locked(verb.name, ports, writing=writing) as lock:
        require(deployment)
        idle = verb is TEARDOWN and not (deployment.file.state.up or deployment.flow.undos or options.force)
        inputs = Inputs() if idle else InputResolver(deployment, verb, options, ports).resolve()
        inputs.outdated = graph.outdated_values(deployment, inputs.values) if graph else {}
        require_sound_blocks(
            deployment, deployment.flow.step_zero if idle else inputs.overrides, rollback=verb is ROLLBACK
        )
        result = run(deployment, verb, inputs, options, ports, None if idle else lock)
        # A rollback or a teardown ends a runbook's pass too.
        if verb.removes and result.outcome is Outcome.DONE:
            return passes.ended(result, deployment, options, ports, lock)
        return result


def _schedule(
    named: Sequence[Deployment],
    single: _Single,
    before: dict[Deployment, list[Deployment]],
    options: Options,
    ports: Ports,
    *,
    keep_going: bool = False,
) -> list[RunResult]:
    """Run each plan after those that `before` lists for it, unless one of them fails."""

    def task(deployment: Deployment) -> Waiting:
        results = yield before.get(deployment, [])
        for other, result in results.items():
            if result.exit_code:
                summary = f"it was left alone, since {other.name} didn't finish"
                if options.jobs > 1:
                    ports.tell(ev.Note(f"{deployment.name}: {summary}."), deployment.name)
                return RunResult.without_run(deployment, result.outcome, summary, result.exit_code)
        return single(deployment)

    return Scheduler(task, ports, jobs=options.jobs, keep_going=keep_going).run(named)


def _requirements(named: Sequence[Deployment]) -> dict[Deployment, list[Deployment]]:
    by_path = {(deployment.text.path, deployment.env): deployment for deployment in named}
    return {
        each: [
            by_path[path, each.env] for path in sorted(required_paths(each)) if (path, each.env) in by_path
        ]
        for each in named
    }


def _dependants(named: Sequence[Deployment]) -> dict[Deployment, list[Deployment]]:
    found: dict[Deployment, list[Deployment]] = {}
    for dependant, requirements in _requirements(named).items():
        for required in requirements:
            found.setdefault(required, []).append(dependant)
    return found


def _plans_with_requirements(folder: Path) -> dict[Path, bytes]:
    texts = {}
    for path in sorted(folder.glob("*.md")):
        try:
            texts[path] = path.read_bytes()
        except OSError:
            continue
    return {path: text for path, text in texts.items() if b"require" in text.lower()}


def _refuse_if_required(
    deployment: Deployment,
    graph: PlanGraph,
    others: dict[Path, bytes],
    named: Sequence[Deployment],
    ports: Ports,
) -> None:
    mention, env = deployment.text.path.name.encode(), deployment.env
    for path in (path for path, text in others.items() if mention in text):
        if not ((path.parent / env / path.name).exists() if env else b"status:" in others[path]):
            continue
        try:
            other = graph.open(path, env)
        except Refusal as error:
            message = f"this plan can't be read ({error}), so it may be up and require {deployment.name}"
            ports.report(Diagnostic(message, "", str(path), severity="warning"), deployment.name)
            continue
        if other not in named and other.file.state.up and deployment.text.path in required_paths(other):
            fix = f"Run `director teardown {other.name}` first, or add --force."
            raise Refusal(
                Diagnostic(f"{other.name} is up, and requires this plan", fix, deployment.name), exit_code=1
            )
