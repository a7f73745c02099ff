"""Running the ordinary verbs on a plan in the test's environment, and noting what their events say."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import StepKind
from director.run import probe
from director.run.context import Stop
from director.run.decide import Act, Skip
from director.run.deployment import Deployment
from director.run.ports import UNSURE_GATE, Answer, Console, Gate, Options, Ports, Unattended, by_flag
from director.run.runner import RunResult
from director.run.step import StepRun
from director.schedule import applying, commands, passes
from director.schedule.testing.subject import Subject
from director.state import events as ev
from director.state.instance import open_record
from director.state.keys import At
from director.state.model import LiveState, Outcome

Perform = Callable[[StepRun], None]
_Verb = Callable[[Sequence[Path], Options, Ports], list[RunResult]]

_LINES_SHOWN = 3


@dataclass
class Stage:
    """What one verb, or a few in a row, did to one plan."""

    plan: str
    ok: bool = False
    summary: str = ""
    # The step that it last began.
    step: str = ""
    titles: dict[str, str] = field(default_factory=dict)
    # By step: why it acted, and what stopped it.
    acted: dict[str, str] = field(default_factory=dict)
    problems: dict[str, Diagnostic] = field(default_factory=dict)
    # What went wrong outside its steps, or in a plan that it requires.
    other_problems: list[Diagnostic] = field(default_factory=list)
    # For each undo, the steps that it undoes.
    undoes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The things that were still there straight after their undo, each with that undo.
    outlived: dict[tuple[At, str], str] = field(default_factory=dict)
    _output: dict[tuple[str, str], str] = field(default_factory=dict)

    def add(self, event: ev.Event) -> None:
        if isinstance(event, ev.BlockEnded):
            self._output[event.plan, event.host] = event.output if event.role != "observe" else ""
        elif isinstance(event, ev.Problem) and event.severity != "warning":
            self._add_problem(event)
        elif event.plan != self.plan:
            return
        match event:
            case ev.RunStarted():
                self.step = ""
            case ev.StepStarted():
                self.step, self.titles[event.step] = event.step, event.title
                self._output.clear()
            case ev.StepActing():
                self.acted[event.step] = event.reason
            case ev.StepUndone():
                self.outlived[At(event.step, event.host), event.thing] = event.part
            case ev.ThingGone() if self.outlived.get((At(event.step, event.host), event.thing)) == self.step:
                del self.outlived[At(event.step, event.host), event.thing]

    def problem_of_undo(self, step: str) -> Diagnostic | None:
        return next((it for part, it in self.problems.items() if step in self.undoes.get(part, ())), None)

    @property
    def cause(self) -> str:
        """Why it didn't end well."""
        first = next(iter([*self.problems.values(), *self.other_problems]), None)
        return first.message if first else self.summary

    def _add_problem(self, event: ev.Problem) -> None:
        message = f"on {event.host}, {event.message}" if event.host else event.message
        output = self._output.get((event.plan, event.host), "").strip()
        if output and event.severity == "error":
            message += "".join(f"\n  │ {line[:200]}" for line in output.splitlines()[-_LINES_SHOWN:])
        found = Diagnostic(message, event.fix, event.file, event.line, event.source, event.severity)  # type: ignore[arg-type]
        if event.plan == self.plan and self.step:
            self.problems.setdefault(self.step, found)
        else:
            self.other_problems.append(found)


class Sighting(NamedTuple):
    subject: Subject
    sight: probe.Sight


class Edited(Exception):
    """A plan is no longer the one that the test's gate showed."""


class _Declining(Unattended):
    """Where somebody is there to say no, a teardown leaves what is unsure and removes the rest."""

    interactive = True


def _leave_what_is_unsure(gate: Gate, _: Options, console: Console) -> Answer | None:
    return Answer(False, "director test") if gate.name == UNSURE_GATE and console.interactive else None


class Trial:
    """One plan in one environment. Nobody is asked anything: the test's own gate stood for them all."""

    def __init__(self, path: Path, options: Options, ports: Ports, *, verbose: bool = False) -> None:
        self.path, self.options, self.ports, self.verbose = path, options, ports, verbose
        self.deployment = Deployment(path, options.env)
        # A teardown has done all that it could, and nothing has been applied since.
        self.is_torn_down = False
        # The plans that have met a real thing. What answers to no claim might remove it, and so is not run.
        self.met_real: set[str] = set()
        # The plans as the test's gate showed them.
        self.approved: Sequence[Deployment] = ()

    def of(self, required: Deployment) -> "Trial":
        """The same for a plan that this one requires."""
        sets = {name: value for name, value in self.options.sets.items() if name in required.flow.given}
        options = replace(self.options, sets=sets, confirm=frozenset(), skip=frozenset())
        if required.name == self.deployment.name:
            return self
        trial = Trial(Path(required.text.name), options, self.ports, verbose=self.verbose)
        trial.met_real = self.met_real
        return trial

    @property
    def state(self) -> LiveState:
        return open_record(self.path, self.options.env).state

    def say(self, text: str) -> None:
        self.ports.tell(ev.Note(text), str(self.path))

    def begin_apply(self) -> None:
        """Each apply reads the plans anew, and only the first looks out for real things."""
        for plan in self.approved:
            try:
                same = _version(Deployment(Path(plan.text.name), plan.env)) == _version(plan)
            except Refusal:
                same = False
            if not same:
                raise Edited(plan.text.name)
        self.is_torn_down = False

    def apply(
        self, perform: Perform = StepRun.perform, require: Callable[[Deployment], None] = lambda _: None
    ) -> Stage:
        def verb(paths: Sequence[Path], options: Options, ports: Ports) -> list[RunResult]:
            return applying.apply(paths, options, ports, require=require)

        self.begin_apply()
        # Each of a runbook's passes begins anew, even after one that waits.
        return self._run(verb, replace(self.options, restart=self.deployment.plan.runbook), perform)

    def look(self, also: Perform = lambda _: None) -> dict[tuple[str, At], Sighting]:
        """What each probe says now, by plan and step. It is a dry run that takes no step."""
        found: dict[tuple[str, At], Sighting] = {}

        def note(run: StepRun) -> None:
            with suppress(Stop):
                key = run.site.run.deployment.name, At(run.step.id, run.site.host)
                found[key] = Sighting(Subject.of(run), sight_before(run))
                also(run)
            # A dry run passes over the `(when …)` steps of one that would act, so that goes down unnamed.
            if isinstance(run.decision, Act):
                run.decision = Skip("it is only looked at")
                run.site.run.progress.would_act.append("a step")

        self._run(applying.apply, replace(self.options, dry_run=True), note)
        return found

    def finish_pass(self) -> None:
        """A runbook's pass that waits, or was killed, has yet to run its Finally."""

        def verb(_: Sequence[Path], options: Options, ports: Ports) -> list[RunResult]:
            deployment = Deployment(self.path, options.env)
            with deployment.locked("finally", ports) as lock:
                result = passes.finish(deployment, options, ports, lock)
            return [result or RunResult.without_run(deployment, Outcome.UNCHECKED, "")]

        if self.state.final_due:
            self._run(verb, self._once_applied())

    def verify(self) -> Stage:
        return self._run(commands.verify, self._once_applied())

    def roll_back(self) -> Stage:
        return self._run(commands.rollback, self._once_applied())

    def undo_unrecorded(self, steps: Sequence[str]) -> Stage:
        """Take these steps' things away as an accident would: the record learns nothing of it."""
        return self._run(
            commands.teardown, replace(self._once_applied(), only=frozenset(steps), no_write=True)
        )

    def tear_down(self, perform: Perform = StepRun.perform, *, force: bool = False) -> Stage:
        """As much as can go. An undo that fails doesn't hold back the others."""
        self.finish_pass()
        stage, state = Stage(self.deployment.name, ok=True), self.state
        owns = any(thing.owned for _, _, thing in state.things())
        if not (self.deployment.plan.teardown and (state.up or owns)):
            self.is_torn_down = True
            return stage
        options = replace(self._once_applied(), force=force and state.up)
        tried: set[frozenset[str]] = set()
        while options.only not in tried:
            tried.add(options.only)
            if self._remove(options, perform, stage):
                break
            stuck = {step for part in stage.problems for step in stage.undoes.get(part, ())}
            rest = {at.step for at, _, it in self.state.things() if it.owned and not it.left} - stuck
            options = replace(options, only=frozenset(rest))
        stage.ok = stage.ok and len(tried) == 1
        self.is_torn_down = True
        return stage

    def _remove(self, options: Options, perform: Perform, stage: Stage) -> bool:
        self._run(commands.teardown, options, perform, stage=stage)
        needs_terminal = any(it.tty for part in self.deployment.plan.teardown for it in part.blocks)
        if not stage.ok and At(UNSURE_GATE) in self.state.pending and not needs_terminal:
            stage.problems.pop(stage.step, None)
            stage.other_problems.clear()
            self._run(commands.teardown, options, perform, stage=stage, console=_Declining)
        return stage.ok

    def _once_applied(self) -> Options:
        """The inputs are on record by now, and some verbs refuse them."""
        deployment, sets = self.deployment, self.options.sets
        own = {it: sets[it] for it in sets if deployment.uses(it) and it not in deployment.flow.given}
        return replace(self.options, sets=own, skip=frozenset())

    def _run(
        self,
        verb: _Verb,
        options: Options,
        perform: Perform = StepRun.perform,
        *,
        stage: Stage | None = None,
        console: type[Unattended] = Unattended,
    ) -> Stage:
        """Raises KeyboardInterrupt if it was interrupted."""
        seen = stage or Stage(self.deployment.name)

        def emit(event: ev.Event) -> None:
            seen.add(event)
            if self.verbose:
                self.ports.console.emit(event)

        def take(run: StepRun) -> None:
            if run.step.removes:
                seen.undoes[run.step.id] = run.step.undoes
            unclaimed = run.step.kind is StepKind.FINALLY or (run.step.removes and not run.step.undoes)
            if not (unclaimed and run.site.run.deployment.name in self.met_real):
                perform(run)

        approvers = by_flag, _leave_what_is_unsure
        ports = replace(self.ports, console=console(emit), approvers=approvers, perform=take, shared=False)
        try:
            [result] = verb([self.path], options, ports)
        except Refusal as refusal:
            seen.ok, seen.summary = False, str(refusal)
            seen.other_problems += refusal.diagnostics
            return seen
        self.ports.cancel.check()
        if result.outcome is Outcome.INTERRUPTED:
            raise KeyboardInterrupt
        seen.ok, seen.summary = not result.exit_code, result.summary
        return seen


def _version(plan: Deployment) -> list[str]:
    return [plan.digest, *(used.source.text for used in plan.plan.used)]


def sight_before(run: StepRun) -> probe.Sight:
    """What the step's probe says, now that the step is decided and has yet to act."""
    active = run.active
    if active.observes or active.writes:
        return run.seen.sight
    return probe.look(active) if active.actions or active.manual else probe.Sight()


def is_there(sight: probe.Sight) -> bool:
    return sight.answer in (probe.Answer.PRESENT, probe.Answer.PARTLY)
