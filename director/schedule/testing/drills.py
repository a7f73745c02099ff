"""`--drill`: drift, a kill and a failure at each step in turn. Each begins with the plan torn down."""

from director.run.context import Stop
from director.run.step import StepRun
from director.run.verbs.rollback import can_roll_back
from director.schedule.testing.killing import apply_until_killed
from director.schedule.testing.life import Life
from director.schedule.testing.proof import Property, Result
from director.schedule.testing.subject import Subject
from director.schedule.testing.trial import Stage, is_there
from director.state.model import Outcome


class Drills:
    def __init__(self, life: Life) -> None:
        self._life, self._trial, self._proof = life, life.trial, life.proof
        self._acting = [it for it in life.subjects if it.step in life.witness.acted]
        self._undoable = [
            it for it in self._acting if it.step in life.witness.made and it.undo and not it.keeps
        ]

    def run(self) -> None:
        plan = self._trial.deployment.plan
        drills = (
            (Property.DRIFT, [] if plan.runbook else self._undoable, self._drift),
            (Property.KILL, self._acting, self._kill),
            (Property.ROLLBACK, self._acting if plan.rollback else [], self._roll_back),
            (Property.FINALLY, self._acting if plan.final else [], self._finish),
        )
        for about, subjects, _ in drills[:-1]:
            for subject in subjects:
                self._proof.row(subject.step).due.add(about)
        for about, subjects, drill in drills:
            for subject in subjects if self._life.is_clean else ():
                drill(subject)
                if not self._life.judge_teardown(about):
                    return

    def _drift(self, subject: Subject) -> None:
        trial, step = self._trial, subject.step
        trial.say(f"Undoing step {step} behind its back")
        if not (stage := trial.apply()).ok:
            self._life.blame(stage, Property.DRIFT, "before the drill, ")
            return
        later = [it.step for it in self._undoable[self._undoable.index(subject) :]]
        # A folder can't go while it holds the later steps' files.
        for steps in ([step], later):
            stage = trial.undo_unrecorded(steps)
            if stage.ok and not any(at.step == step for at, _ in stage.outlived):
                break
        else:
            problem = subject.problem(
                subject.undo, f"step {step} couldn't be undone alone: {stage.cause}", ""
            )
            self._proof.judge(step, Property.DRIFT, Result.UNTESTED, problem)
            return
        noticed = step in trial.verify().problems
        stage = trial.apply()
        if not noticed:
            message = f"with step {step}'s thing gone, `verify` finds nothing wrong with that step"
            self._flaw(subject, Property.DRIFT, subject.check, message, "Make its check test its thing.")
        elif not stage.ok:
            message = f"with step {step}'s thing gone, `apply` doesn't repair it: {stage.cause}"
            fix = f"A step that depends on it may need to act again: `(when §{step} acts)`."
            self._flaw(subject, Property.DRIFT, subject.action, message, fix)
        else:
            self._proof.judge(step, Property.DRIFT, Result.PASS)

    def _kill(self, subject: Subject) -> None:
        trial, step = self._trial, subject.step
        trial.say(f"Killing the run after step {step}'s action")
        code = apply_until_killed(trial, step)
        if code is not None:
            self._never_acted(subject, Property.KILL, ended_well=not code)
            return
        stage = trial.apply()
        self._life.judge_finally(stage, f"after a kill at step {step}, ")
        things = [
            len([it for it in record.things if it.owned])
            for at, record in trial.state.records()
            if at.step == step
        ]
        fix = "Record each value that later blocks need (→ Live State), and give it an observe block."
        if not stage.ok:
            message = f"after a kill at step {step}, the next apply doesn't finish: {stage.cause}"
            self._flaw(subject, Property.KILL, subject.action, message, fix)
        elif max(things, default=0) > 1 and not subject.in_runbook:
            message = (
                f"after a kill at step {step}, the next apply makes a second thing: {stage.acted.get(step)}"
            )
            self._flaw(subject, Property.KILL, subject.action, message, fix)
        else:
            self._proof.judge(step, Property.KILL, Result.PASS)

    def _fail_at(self, step: str) -> tuple[Stage, bool]:
        """An apply that fails once the step has acted, and whether it got so far."""
        trial, failed = self._trial, list[str]()

        def fail_after(run: StepRun) -> None:
            run.perform()
            if run.starts and (run.site.run.deployment.name, run.step.id) == (trial.deployment.name, step):
                failed.append(run.site.host)
                raise Stop(Outcome.FAILED, f"failed at step {step}: the test made it fail")

        return trial.apply(fail_after), bool(failed)

    def _finish(self, subject: Subject) -> None:
        self._trial.say(f"Failing step {subject.step}, for the Finally")
        self._life.judge_finally(self._fail_at(subject.step)[0], f"after a failure at step {subject.step}, ")

    def _roll_back(self, subject: Subject) -> None:
        trial, step = self._trial, subject.step
        trial.say(f"Failing step {step}, and rolling back")
        before = trial.look()
        stage, failed = self._fail_at(step)
        if not (failed and can_roll_back(trial.state)):
            self._never_acted(subject, Property.ROLLBACK, ended_well=stage.ok)
            return
        stage = trial.roll_back()
        if not stage.ok:
            blamed = [it for it in self._acting if stage.problem_of_undo(it.step)] or [subject]
            message = f"after a failure at step {step}, the rollback doesn't finish: {stage.cause}"
            self._flaw(blamed[0], Property.ROLLBACK, blamed[0].rollback, message, "Mend the rollback.")
            return
        for (plan, at), (other, sight) in trial.look().items():
            earlier = before.get((plan, at))
            may_stay = other.keeps or (other.in_runbook and not (other.rollback or other.undo))
            if earlier and is_there(earlier.sight) != is_there(sight) and not may_stay:
                message = f"after a rollback, step {other.step}'s probe isn't as it was before the run"
                fix = "Mend its rollback." if other.rollback else "Give it a `bash rollback` block."
                fix += " If its work is meant to stay, mark it `keeps`."
                problem = other.problem(other.rollback, message, fix, at.host)
                self._proof.judge(other.step, Property.ROLLBACK, Result.FAIL, problem)
        self._proof.judge(step, Property.ROLLBACK, Result.PASS)

    def _never_acted(self, subject: Subject, about: Property, *, ended_well: bool) -> None:
        """A step whose work outlasts a teardown acts only the first time."""
        if ended_well and not subject.must_go:
            self._proof.row(subject.step).due.discard(about)
            return
        problem = subject.problem(0, f"step {subject.step} didn't act in the drill", "")
        self._proof.judge(subject.step, about, Result.UNTESTED, problem)

    def _flaw(self, subject: Subject, about: Property, line: int, message: str, fix: str) -> None:
        self._proof.judge(subject.step, about, Result.FAIL, subject.problem(line, message, fix))
