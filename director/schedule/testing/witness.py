"""Judging each step as it is first taken: what its checks and its probe say before and after it acts."""

from collections.abc import Mapping
from contextlib import suppress

from director.plan.diagnostics import Diagnostic
from director.plan.model import Block, Role, StepKind, holds
from director.run import probe
from director.run.active import ActiveStep, Unset
from director.run.blocks import run_block
from director.run.context import Stop
from director.run.description import paths_of
from director.run.probe import Answer, Sight
from director.run.step import StepRun
from director.schedule.testing.proof import Proof, Property, Result
from director.schedule.testing.subject import Subject
from director.schedule.testing.trial import Sighting, is_there, sight_before
from director.shell.state import Entry, Kind
from director.state.keys import At
from director.state.model import DOUBTS, Claim, Outcome

_APART = "Put $DIRECTOR_ENV in its name, or give it another with --set."
_MAY_BORROW = "If it is meant to use what it finds, mark its probe `always`."
CAN_FAIL = "Make it test what this step does. If it is meant to pass anyway, mark it `always`."


class Witness:
    """Its `perform` takes the place of a run's own."""

    def __init__(self, proof: Proof, plan: str, later: set[Property], met_real: set[str]) -> None:
        """`plan` names the record under test. Each step that acts will be judged on `later` too."""
        self._proof, self._plan, self._later = proof, plan, later
        self._met_real = met_real
        self.subjects: dict[str, Subject] = {}
        # The steps that acted; and those of them whose thing the plan can show to be its own.
        self.acted: set[str] = set()
        self.made: set[str] = set()
        # What acted, and no teardown will take back.
        self.strays: list[str] = []
        # Where it has stopped the run itself.
        self.stopped_at = ""
        self._absent_at_first: set[tuple[str, At]] = set()
        # By plan and step: a path that the undo removes, and that was there before anything acted.
        self._real_paths: dict[tuple[str, At], str] = {}
        # By step and line: whether a `(when …)` step's check passed before any step had acted.
        self._passed_at_first: dict[tuple[At, int], bool | None] = {}
        # Likewise for a check that couldn't be asked before its step acted: whether it passed after the undo.
        self.late_checks: dict[tuple[At, int], bool | None] = {}

    def look_first(self, run: StepRun) -> None:
        """What can be learnt only while no step of the plan has acted."""
        plan, at = run.site.run.deployment.name, At(run.step.id, run.site.host)
        if run.step.kind is not StepKind.NUMBERED:
            return
        for path, exists in paths_of(run.active).items():
            # One that ends in a slash is `rmdir`'s, which leaves a folder that holds anything.
            if exists and not path.endswith("/"):
                self._real_paths[plan, at] = run.site.run.masker.mask(path)
        if plan == self._plan and run.step.follows:
            for block in run.active.verifies:
                if not (block.always or _is_costly(block)):
                    self._passed_at_first[at, block.line] = _passes(run.active, block)

    def undo(self, run: StepRun) -> None:
        """Take an undo. The thing's id is still at hand, so a check that needs it can be seen to fail."""
        run.perform()
        for step in (it for it in run.site.run.plan.steps if it.id in run.step.undoes):
            at = At(step.id, run.site.host)
            for block in (it for it in step.blocks if (at, it.line) in self.late_checks):
                self.late_checks[at, block.line] = _passes(ActiveStep(run.site, step), block)

    def is_clear(self, found: Mapping[tuple[str, At], Sighting]) -> bool:
        """Before anything acts: whether every thing that the plans would make is yet to be made."""
        clear = True
        for (plan, at), (subject, sight) in found.items():
            if is_there(sight):
                if subject.has_thing and (subject.creates or subject.writes) and not subject.borrows:
                    self._already_there(plan, subject, sight, at.host)
                    clear = False
            elif subject.must_go and (path := self._real_paths.get((plan, at))):
                message = f"step {subject.step}'s undo removes {path}, which is already there"
                problem = subject.problem(subject.undo, message, _APART, at.host)
                self._refuse(plan, subject, Property.PROBE, problem)
                clear = False
            elif sight.answer is Answer.ABSENT:
                self._absent_at_first.add((plan, at))
        return clear

    def perform(self, run: StepRun) -> None:
        plan, active, host = run.site.run.deployment.name, run.active, run.site.host
        if run.step.kind is not StepKind.NUMBERED:
            run.perform()
            return
        subject = Subject.of(run)
        sight = sight_before(run) if subject.has_thing or active.observes else Sight()
        # An earlier step's package may well have brought the file that this one rewrites.
        rewrites = subject.writes and (plan, At(subject.step, host)) in self._absent_at_first
        borrowed = is_there(sight) and (subject.borrows or rewrites)
        if subject.has_thing and is_there(sight) and not borrowed and (subject.creates or run.starts):
            self._already_there(plan, subject, sight, host)
            raise self._stop(plan, subject)
        if plan != self._plan:
            run.perform()
            return
        self.subjects[subject.step] = subject
        self._note_what_is_due(run, subject, borrowed=borrowed)
        if not run.starts:
            run.perform()
            self._judge_skipped(run, subject, borrowed=borrowed)
            return
        self._judge_checks(run, subject, sight)
        if subject.must_go and not (borrowed or sight.answer is Answer.ABSENT):
            self._require_probe(run, subject, sight)
        try:
            run.perform()
        finally:
            self._note_what_it_made(run, subject, borrowed=borrowed)
        self._proof.judge(subject.step, Property.APPLIES, Result.PASS)
        if not borrowed and _is_probed(active, subject):
            self._judge_probe(run, subject)

    def _note_what_is_due(self, run: StepRun, subject: Subject, *, borrowed: bool) -> None:
        active, due = run.active, self._proof.row(subject.step, subject.title).due
        if active.blocks or active.manual:
            due.add(Property.APPLIES)
        if not active.actions or (borrowed and not run.starts):
            return
        due |= self._later
        if not borrowed and _is_probed(active, subject):
            due.add(Property.PROBE)
        if not borrowed and subject.must_go:
            due.add(Property.UNDO)

    def _judge_skipped(self, run: StepRun, subject: Subject, *, borrowed: bool) -> None:
        active = run.active
        if active.blocks:
            self._proof.judge(subject.step, Property.APPLIES, Result.PASS)
        if (active.actions or active.manual) and not borrowed:
            message = f"step {subject.step} didn't act: {run.decision.reason}"
            fix = f"{_APART} {_MAY_BORROW}" if subject.probe else ""
            problem = subject.problem(subject.probe, message, fix, run.site.host)
            self._proof.judge(subject.step, Property.APPLIES, Result.UNTESTED, problem)

    def _judge_checks(self, run: StepRun, subject: Subject, sight: Sight) -> None:
        active, step, host = run.active, subject.step, run.site.host
        # A check that stands before the first action says when the step may begin.
        blocks = [it for it in active.verifies if it.line > subject.action and not it.always]
        if any(not state.matches for state in run.seen.files.values()):
            self._proof.judge(step, Property.CHECK, Result.PASS)
        for block in blocks:
            if _is_costly(block):
                message = f"step {step}'s check is `once` or needs a person, so it wasn't tried beforehand"
                problem = subject.problem(block.line, message, "Mark it `always` to leave it out.")
                self._proof.judge(step, Property.CHECK, Result.UNTESTED, problem)
                continue
            # Where it is the whole probe, it has just been asked.
            asked = sight.by_checks and sight.answer is Answer.ABSENT
            passes = False if asked else _passes(active, block)
            # A reload that follows a first start has nothing new to load, so it is judged from the outset.
            if passes and subject.follows:
                passes = self._passed_at_first.get((At(step, host), block.line))
            if passes is None:
                if holds(block.branch, run.site.shell.values):
                    self.late_checks[At(step, host), block.line] = None
            elif not passes:
                self._proof.judge(step, Property.CHECK, Result.PASS)
            elif active.manual and not active.actions:
                message = f"step {step} is a person's, and its check passes already"
                problem = subject.problem(block.line, message, CAN_FAIL, host)
                self._proof.judge(step, Property.CHECK, Result.UNTESTED, problem)
            else:
                message = f"step {step}'s check passes before the step has acted"
                problem = subject.problem(block.line, message, CAN_FAIL, host)
                self._proof.judge(step, Property.CHECK, Result.FAIL, problem)

    def _require_probe(self, run: StepRun, subject: Subject, sight: Sight) -> None:
        """What it made would be unsure, and so never undone. It is not let act."""
        if sight.answer is Answer.BLIND:
            message = (
                f"step {subject.step}'s probe runs a command that is missing, so it can't tell what is there"
            )
            fix = "Correct the command, or require it in step 0."
        elif not subject.probe:
            message = f"step {subject.step} has no observe block or check that could see its thing"
            fix = "Give it a `bash observe` block."
        else:
            # It reads an id that the step has yet to get, and that will be the proof.
            return
        problem = subject.problem(subject.probe, message, fix, run.site.host)
        self._proof.judge(subject.step, Property.PROBE, Result.FAIL, problem)
        raise self._stop(self._plan, subject)

    def _note_what_it_made(self, run: StepRun, subject: Subject, *, borrowed: bool) -> None:
        record, label = run.site.record(run.step), subject.label(run.site.host)
        if not (record.acted and run.active.actions):
            return
        self.acted.add(subject.step)
        if any(it.claim == Claim.MADE for it in record.things):
            self.made.add(subject.step)
        elif borrowed and subject.borrows:
            self.strays.append(f"{label}: it changed what it found, and no undo puts that back")
        elif subject.must_go and record.done and any(it.owned and not it.seen for it in record.things):
            self.strays.append(f"{label}: it acted, but its probe never saw what it made")

    def _judge_probe(self, run: StepRun, subject: Subject) -> None:
        step, things = subject.step, run.site.record(run.step).things
        seen = any(it.seen for it in things) if things else probe.look(run.active).answer is Answer.PRESENT
        unsure = next((it for it in things if it.claim == Claim.UNSURE), None)
        if not seen:
            message = f"step {step} has acted, and its probe still says absent"
            line, fix = subject.probe, "Make it look for what the action makes."
        elif unsure and subject.must_go:
            message = f"nothing shows that step {step} made its thing: {DOUBTS.get(unsure.doubt)}"
            line, fix = subject.undo, "Make the probe look for all that the undo removes."
        else:
            self._proof.judge(step, Property.PROBE, Result.PASS)
            return
        self._proof.judge(
            step, Property.PROBE, Result.FAIL, subject.problem(line, message, fix, run.site.host)
        )
        if things and not seen:
            # Each further apply would make it once more.
            raise self._stop(self._plan, subject)

    def _already_there(self, plan: str, subject: Subject, sight: Sight, host: str) -> None:
        about = Property.CHECK if sight.by_checks else Property.PROBE
        self._refuse(plan, subject, about, _there(subject, sight, host))

    def _refuse(self, plan: str, subject: Subject, about: Property, problem: Diagnostic) -> None:
        self._met_real.add(plan)
        if plan == self._plan:
            self._proof.row(subject.step, subject.title)
        self._proof.judge(subject.step if plan == self._plan else "", about, Result.FAIL, problem)

    def _stop(self, plan: str, subject: Subject) -> Stop:
        if plan == self._plan:
            self.stopped_at = subject.step
        return Stop(Outcome.FAILED, f"failed at step {subject.step}: the test stopped it")


def _is_probed(active: ActiveStep, subject: Subject) -> bool:
    return bool(active.observes or subject.must_go or (subject.has_thing and subject.probe))


def _is_costly(block: Block) -> bool:
    return block.once or block.tty or block.needs_person


def _there(subject: Subject, sight: Sight, host: str) -> Diagnostic:
    if sight.by_checks:
        message = f"step {subject.step}'s check passes already: it can't fail, or its thing is already there"
        fix = f"Make the check test what this step does. If the thing is a real one: {_APART}"
    else:
        part = "a part of " if sight.answer is Answer.PARTLY else ""
        message = f"{part}step {subject.step}'s thing is already there, or its probe always says so"
        fix = f"{_APART} {_MAY_BORROW}"
    return subject.problem(subject.probe, message, fix, host)


def _passes(active: ActiveStep, block: Block) -> bool | None:
    """Asked once, leaving the variables as they are. None if it needs a value that is yet to be set."""
    site, flow = active.site, active.site.run.flow
    sets = (name for name in flow.of(block).sets - flow.step_zero if name.isidentifier())
    now = {name: site.shell.values.get(name) for name in sets}
    same = {(Kind.VARIABLE, name): None if value is None else Entry("", value) for name, value in now.items()}
    with suppress(Unset), site.shell.lent(same):
        if block.role is Role.VERIFY and active.holds(block.branch):
            return not run_block(active, block, quiet=True).failure
    return None
