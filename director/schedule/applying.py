"""`apply` and `run` over the graph: the required plans first, and what they hand on."""

import shlex
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import Requirement, Role
from director.run.context import End, Inputs, Site, Stop, Verb
from director.run.deployment import Deployment
from director.run.inputs import InputResolver
from director.run.ports import Options, Ports, Unattended
from director.run.runner import RunResult, run
from director.run.usage import check_usage
from director.run.vault import Vault, is_reference
from director.run.verbs.apply import APPLY, PRECONDITIONS, preconditions
from director.run.verbs.finish import FINALLY
from director.run.verbs.preparation import keep_typed_inputs, require_sound_blocks, unmatched_watches
from director.run.verbs.rollback import ROLLBACK, can_roll_back, has_backups
from director.run.verbs.verify import PROBE, has_checks
from director.schedule import passes
from director.schedule.graph import PlanGraph, offers
from director.schedule.scheduler import Scheduler, Waiting
from director.state import events as ev
from director.state.model import Outcome, Status
from director.state.recovery import catch_up_if_idle

_Require = Callable[[Deployment], None]
_Meeting = Generator[Sequence[Deployment], dict[Deployment, RunResult], None]


def apply(
    paths: Sequence[Path],
    options: Options,
    ports: Ports,
    verb: Verb = APPLY,
    require: _Require = lambda _: None,
) -> list[RunResult]:
    """`require` may call a plan's run off by raising, once the plan is locked and caught up."""
    graph = PlanGraph()
    named = graph.open_all(paths, options.env)
    required = graph.required_by(named)
    check_usage(named, required, options)
    if options.restart and not (verb.fresh or any(each.plan.runbook for each in named)):
        fix = "Leave it out. To take a step again, add --redo STEP; for a fresh pass, use `director run`."
        raise Refusal(Diagnostic("--restart begins a pass, and this plan is no runbook", fix, named[0].name))
    if problems := [
        problem for each in dict.fromkeys(named + required) for problem in graph.missing_values(each)
    ]:
        raise Refusal(*problems)
    scheduler = Scheduler(
        _Applier(graph, verb, options, ports, named, require).task, ports, jobs=options.jobs
    )
    results = scheduler.run(named)
    below = any(result.would_act for each, result in scheduler.results.items() if each not in named)
    return [result._replace(would_act=result.would_act or below) for result in results]


class _Applier:
    def __init__(
        self,
        graph: PlanGraph,
        verb: Verb,
        options: Options,
        ports: Ports,
        named: list[Deployment],
        require: _Require,
    ) -> None:
        self._require = require
        self._graph, self._verb, self._options, self._ports, self._named = graph, verb, options, ports, named
        # For a required plan: the dependant that first wanted it, with its requirement and its values.
        self._wanted: dict[Deployment, tuple[Deployment, Requirement, dict[str, str]]] = {}
        # Why a required plan is not in place, where it was not applied.
        self._unmet: dict[Deployment, str] = {}

    def task(self, deployment: Deployment) -> Waiting:
        if deployment in self._named:
            return self._apply(deployment, self._verb, self._options)
        # Step ids and plain variables mean something only in the plans that the command names.
        sets = {
            q.name: self._options.sets[q.name] for q in deployment.plan.inputs if q.name in self._options.sets
        }
        options, none = self._options, frozenset[str]()
        options = replace(
            options, sets=sets, approve=none, confirm=none, redo=none, limit=none, restart=False, resume=False
        )
        return self._ensure(deployment, replace(options, only=none, skip=none, start=None))

    def _ensure(self, required: Deployment, options: Options) -> Waiting:
        dependant, requirement, _ = self._wanted[required]
        resolver = self._resolver(required, PROBE, replace(options, sets={}), _quiet(self._ports))
        result, reason = self._probe(required, resolver, options)
        if result and not reason:
            try:
                yield from self._await_requirements(required, resolver, result.inputs.values)
            except Stop as stop:
                if stop.problem:
                    self._ports.report(stop.problem, required.name)
                return RunResult.without_run(required, stop.outcome, stop.summary)
            taken = resolver.upstream.values or {}
            if changed := [name for name in taken if result.inputs.given.get(name) != taken[name]]:
                reason = f"the {', '.join(changed)} that it takes has changed"
            elif lacking := [name for name in requirement.values if _value(required, result, name) is None]:
                reason = f"it has not recorded {', '.join(lacking)}"
        said = f"but {reason}" if reason else "which is in place"
        self._ports.tell(ev.Note(f"{dependant.name} requires {required.name}, {said}."), dependant.name)
        if result and not reason:
            return result
        if options.with_deps or self._offer(f"Apply {shlex.join(required.arguments)} now?"):
            return (yield from self._apply(required, APPLY, options))
        self._unmet[required] = reason
        return RunResult.without_run(required, Outcome.FAILED, reason)

    def _probe(
        self, required: Deployment, resolver: InputResolver, options: Options
    ) -> tuple[RunResult | None, str]:
        """A run of the plan's checks, and why it is not in place; empty if it is."""
        state = required.file.state
        if not options.dry_run:
            catch_up_if_idle(required.file)
        # A plan that was never applied is only looked at: failing checks are no news there.
        writing = required.file.state.up and not options.dry_run and has_checks(required.plan)
        with required.locked("verify", self._ports, writing=writing) as lock:
            state = required.file.state
            unmet = f"its status is {state.status}"
            try:
                inputs = resolver.resolve()
            except Refusal as refusal:
                return None, refusal.diagnostics[0].message if state.up else unmet
            if changed := [name for name, value in options.sets.items() if inputs.values.get(name) != value]:
                return None, f"--set changes its {', '.join(changed)}"
            if state.status not in (Status.LIVE, Status.DONE) and not has_checks(required.plan):
                return None, unmet
            require_sound_blocks(required, inputs.overrides)
            result = run(
                required, PROBE, inputs, replace(options, sets={}, reason=""), _quiet(self._ports), lock
            )
        if result.outcome is Outcome.INTERRUPTED:
            raise KeyboardInterrupt
        if result.outcome is Outcome.DONE:
            return result, ""
        if result.outcome is Outcome.UNCHECKED:
            return result, result.summary
        return result, f"it doesn't verify ({result.summary})" if state.up else unmet

    def _apply(self, deployment: Deployment, verb: Verb, options: Options) -> Waiting:
        if deployment.plan.runbook:
            verb, options = replace(verb, fresh=True), passes.with_choice(deployment, options, self._ports)
        ports, resolver = self._ports, self._resolver(deployment, verb, options, self._ports)
        given = options.sets.keys() | {
            n for n in deployment.flow.step_zero if n.lower() in deployment.file.state.resolved_inputs
        }
        require_sound_blocks(deployment, given, rollback=options.rollback)
        if problems := list(unmatched_watches(deployment.plan, deployment.folder)):
            raise Refusal(*problems)
        if failed := self._check_preconditions(deployment, resolver, options):
            return failed
        stopped: Stop | None = None
        early = Inputs()
        if deployment.plan.requires:
            # The lock is only tried here. Held, a long chain of plans would use up the descriptors.
            with deployment.locked(verb.name, ports, writing=options.writes and deployment.file.exists):
                early = resolver.resolve(self._early_inputs(deployment, resolver))
            try:
                yield from self._await_requirements(deployment, resolver, early.values)
            except Stop as stop:
                stopped = stop
        # Taking the lock makes an environment's record, which a missing input must not leave behind.
        if not (stopped or deployment.file.exists):
            resolver.resolve()
        with deployment.locked(verb.name, ports, writing=options.writes) as lock:
            self._require(deployment)
            if stopped:
                return run(
                    deployment, replace(verb, body=partial(_stop, stopped)), early, options, ports, lock
                )
            inputs = resolver.resolve()
            resolver.warn_of_environment(inputs)
            # That of a pass which was killed, or is being given up.
            resumed = not options.restart and any(
                at.step == FINALLY.name for at in deployment.file.state.pending
            )
            late = passes.finish(deployment, options, ports, lock) if resolver.starts_pass else None
            # Going on with a Finally that waits must not do the whole job again.
            if late and (resumed or late.outcome in (Outcome.WAITING, Outcome.INTERRUPTED)):
                return late
            result = run(deployment, verb, inputs, options, ports, lock)
            if result.outcome is Outcome.FAILED and lock and self._wants_rollback(deployment, options):
                deployment.follow_record()
                undone = run(deployment, ROLLBACK, inputs, _for_rollback(options), ports, lock)
                result = undone._replace(
                    outcome=Outcome.FAILED, exit_code=undone.exit_code or result.exit_code
                )
            result = passes.ended(result, deployment, options, ports, lock, inputs)
            if late and late.exit_code and not result.exit_code:
                summary = f"{result.summary}; but the last pass's Finally failed"
                return result._replace(outcome=Outcome.FAILED, summary=summary, exit_code=late.exit_code)
            return result

    def _resolver(self, deployment: Deployment, verb: Verb, options: Options, ports: Ports) -> InputResolver:
        resolver = InputResolver(deployment, verb, options, ports)
        if deployment in self._wanted:
            resolver.upstream.from_dependant = self._wanted[deployment][2]
        return resolver

    def _check_preconditions(
        self, deployment: Deployment, resolver: InputResolver, options: Options
    ) -> RunResult | None:
        """A plan's own requirements may be what its preconditions ask for, so only one with none is tried."""
        if deployment.plan.requires or not (preconditions(deployment) and resolver.will_ask()):
            return None
        events: list[ev.Event] = []
        unseen = replace(self._ports, console=Unattended(events.append))
        result = run(deployment, PRECONDITIONS, Inputs(resolver.known()), options, unseen, None)
        for event in events if result.exit_code else ():
            self._ports.console.emit(event)
        return result if result.exit_code else None

    def _early_inputs(self, deployment: Deployment, resolver: InputResolver) -> set[str]:
        """Those to settle before the required plans run, so that nobody waits through a download to be asked.

        A secret waits, since one of those plans may make it. So does a question that has a default.
        """
        plan, graph = deployment.plan, self._graph
        conditions = {requirement.when.name for requirement in plan.requires if requirement.when}
        if not plan.inputs:
            return set()
        direct = [required for required in graph.requirements(deployment).values() if required]
        taken = {q.name for required in direct for q in required.plan.inputs}.union(
            *(r.values for r in plan.requires)
        )
        below = {q.name for required in graph.required_by(direct) for q in required.plan.inputs}
        asking = resolver.will_ask()
        own = (q for q in plan.inputs if not q.secret and q.name not in taken)
        return conditions | {q.name for q in own if q.name in below or q.default is None or not asking}

    def _await_requirements(
        self, deployment: Deployment, resolver: InputResolver, values: dict[str, str]
    ) -> _Meeting:
        """Wait for the required plans, and take what they hand on. Raises Stop if one is not in place."""
        upstream, ports = resolver.upstream, self._ports
        upstream.values = {}
        waiting = []
        for requirement, required in self._graph.requirements(deployment).items():
            if requirement.applies(values) and required:
                waiting.append((requirement, required))
            elif requirement.applies(values):
                _go_without(deployment, requirement, ports)
        while waiting:
            batch = _independent(waiting)
            for requirement, required in batch:
                # The dependant has one value for a name, so the plans under it should agree on that one.
                self._wanted.setdefault(required, (deployment, requirement, resolver.held() | values))
            results = yield [required for _, required in batch]
            for requirement, required in batch:
                self._require_met(deployment, requirement, required, results[required])
                # Where two required plans have an input of one name, the first plan's stands.
                upstream.inputs = results[required].inputs.values | upstream.inputs
                self._take_values(deployment, resolver, requirement, required, results[required])
            waiting = waiting[len(batch) :]

    def _require_met(
        self, deployment: Deployment, requirement: Requirement, required: Deployment, result: RunResult
    ) -> None:
        name = required.text.path.name
        if reason := self._unmet.get(required):
            sets = [q.name for q in required.plan.inputs if q.name in self._options.sets]
            words = [word for name in sets for word in ("--set", f"{name}={self._options.sets[name]}")]
            command = shlex.join(["director", "apply", *required.arguments, *words])
            fix = f"Run `{command}` first, or add --with-deps."
            problem = deployment.plan.source.error(
                requirement.line, f"{required.name} is required, but {reason}", fix
            )
            raise Stop(Outcome.FAILED, f"failed: requires {name}, but {reason}", problem)
        if result.exit_code or result.state.status == Status.PARTIAL and required in self._named:  # noqa: RUF021
            outcome = (
                result.outcome if result.exit_code and result.outcome is not Outcome.DONE else Outcome.FAILED
            )
            raise Stop(outcome, f"{outcome} in {name}, which it requires")

    def _take_values(
        self,
        deployment: Deployment,
        resolver: InputResolver,
        requirement: Requirement,
        required: Deployment,
        result: RunResult,
    ) -> None:
        upstream = resolver.upstream
        for name in requirement.values:
            found = _value(required, result, name)
            if found is None and result.would_act:
                raise Stop(
                    Outcome.DONE, f"what would act depends on {name}, which {required.name} has yet to record"
                )
            if found is None:
                fix = f"See that a step of {required.name} sets it, and records it."
                problem = deployment.plan.source.error(
                    requirement.line, f"{required.name} has no value for {name}", fix
                )
                raise Stop(
                    Outcome.FAILED, f"failed: {required.text.path.name} has no value for {name}", problem
                )
            upstream.values = {name: found[0]} | (upstream.values or {})
            upstream.secret |= {name} if found[1] else set()

    def _wants_rollback(self, deployment: Deployment, options: Options) -> bool:
        state = deployment.file.state
        # The failures that a plan tolerates are no reason to take back the other hosts' work.
        if state.status == Status.PARTIAL:
            return False
        if not ((deployment.plan.rollback or has_backups(state)) and can_roll_back(state)):
            return False
        if not options.rollback and (options.yes or not self._offer(f"Roll {deployment.name} back?")):
            command = shlex.join(["director", "rollback", *deployment.arguments])
            self._ports.tell(ev.Note(f"`{command}` undoes what this run did."), deployment.name)
            return False
        require_sound_blocks(deployment, deployment.flow.step_zero, rollback=True)
        return True

    def _offer(self, question: str) -> bool:
        if not self._ports.console.interactive or self._options.dry_run:
            return False
        return (self._ports.console.ask(f"{question} [y/N] ") or "").strip().lower() in ("y", "yes")


def _stop(stop: Stop, site: Site) -> End:
    """The body of a run that a required plan has stopped. It is a run so that the ledger tells of it."""
    keep_typed_inputs(site)
    raise stop


def _independent(waiting: list[tuple[Requirement, Deployment]]) -> list[tuple[Requirement, Deployment]]:
    """The first few plans, up to one that shares an input with another of them and so must follow it."""
    seen: set[str] = set()
    for count, (_, required) in enumerate(waiting):
        names = {question.name for question in required.plan.inputs if not question.secret}
        if names & seen:
            return waiting[:count]
        seen |= names
    return waiting


def _value(required: Deployment, result: RunResult, name: str) -> tuple[str, bool] | None:
    """A value that the plan hands on, and whether it is secret."""
    inputs, offered = result.inputs, offers(required)
    if name in inputs.values or name in inputs.secrets:
        return inputs.given[name], name in inputs.secrets or name in inputs.private
    stored = result.state.realized.get(offered.get(name) or offered.get(name.lower(), ""))
    value = None if stored is None else Vault(required).read(stored)
    return None if stored is None or value is None else (value, is_reference(stored))


def _for_rollback(options: Options) -> Options:
    """Each step is undone with the values that it acted with, wherever it acted."""
    none = frozenset[str]()
    return replace(options, sets={}, only=none, limit=none, redo=none, prune=False)


def _quiet(ports: Ports) -> Ports:
    """Shows nothing of a required plan's checks but that they are still going."""
    emit = ports.console.emit
    return replace(
        ports, console=Unattended(lambda event: isinstance(event, ev.StillRunning) and emit(event))
    )


def _go_without(deployment: Deployment, requirement: Requirement, ports: Ports) -> None:
    """A required plan's file is missing. Only this plan's own `requires` blocks can stand in for it."""
    plan, message = deployment.plan, f"the required plan {requirement.file} is missing"
    if plan.variables and any(block.role is Role.REQUIRES for block in plan.variables.blocks):
        fix = "This plan's own requires blocks decide."
        ports.report(plan.source.warning(requirement.line, message, fix), deployment.name)
        return
    fix = "Put it there, or check for what it gives with a `bash requires` block in step 0."
    raise Stop(Outcome.FAILED, f"failed: {message}", plan.source.error(requirement.line, message, fix))
