"""A plan's life: apply, apply again, tear down, and all of it once more."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from director.plan.diagnostics import Diagnostic, Refusal
from director.run.deployment import Deployment
from director.run.step import StepRun
from director.run.undo import STILL_THERE
from director.schedule.graph import PlanGraph
from director.schedule.testing.proof import Proof, Property, Result
from director.schedule.testing.subject import Subject, is_within
from director.schedule.testing.trial import Perform, Stage, Trial, is_there
from director.schedule.testing.witness import CAN_FAIL, Witness

_MEND_STEP = "Mend the block. `director test --verbose` shows all that ran."
_MEND_TEARDOWN = "Mend the Teardown, or move each of its commands into its step, as a `bash undo` block."
_NEEDS_PERSON = "If it only waits to be confirmed, add --confirm {}."


class Life:
    def __init__(self, trial: Trial, proof: Proof, required: Sequence[Deployment]) -> None:
        """`required` are the plans that it needs, with these inputs."""
        self.trial, self.proof, self._required = trial, proof, required
        self._plan = trial.deployment.plan
        later = {Property.AGAIN if self._plan.runbook else Property.SETTLES}
        if self._plan.teardown and not self._plan.runbook:
            later.add(Property.RETURNS)
        self.witness = Witness(proof, trial.deployment.name, later, trial.met_real)
        # The steps that got through the first apply, in order.
        self.subjects: list[Subject] = []
        # The plan has been torn down, and nothing of it is in the way of applying it anew.
        self.is_clean = False

    def live(self) -> None:
        if not self._first_apply():
            return
        if self.subjects and self._plan.runbook:
            self.trial.say("Making a second pass")
            self._judge_second_pass(self.trial.apply())
        elif self.subjects:
            self.trial.say("Applying it again")
            self._judge_second_apply(self.trial.apply())
        if self._plan.teardown:
            self.trial.say("Tearing it down")
        self.judge_teardown(Property.UNDO, self.witness.undo)
        self._judge_late_checks()
        if self.is_clean and self.subjects and self._plan.teardown and not self._plan.runbook:
            self.trial.say("Bringing it back, and tearing it down again")
            self._judge_return(self.trial.apply())

    def name_what_a_runbook_left(self) -> None:
        """Its record forgets a thing with no undo once the pass has ended."""
        subjects = (self.witness.subjects[step] for step in self.witness.acted)
        lasting = {it.step for it in subjects if it.in_runbook and it.has_thing and not it.undo}
        on_record = {at for at, _, _ in self.trial.state.things()}
        for (plan, at), (subject, sight) in self.trial.look().items() if lasting else ():
            is_own = plan == self.trial.deployment.name and at.step in lasting and at not in on_record
            if is_own and is_there(sight):
                self.witness.strays.append(f"{subject.label(at.host)}: it has no undo")

    def name_what_was_not_tried(self, *, drill: bool) -> None:
        plan, rows, untried = self._plan, self.proof.rows, self.proof.untried
        for step in plan.steps:
            if not any(row.results for it, row in rows.items() if is_within(it, step.id)):
                untried.append(f"step {step.id} ({step.title}), which has nothing to do with these inputs")
        if plan.update:
            untried.append("the Update section")
        if plan.rollback and not drill:
            untried.append("the rollback, which needs --drill")
        if plan.final and self.trial.deployment.name in self.trial.met_real:
            untried.append("the Finally, which might have removed what was already there")

    def sort_rows(self) -> None:
        ids = ["0", *(step.id for step in self._plan.steps)]

        def position(step: str) -> int:
            within = (at for at, it in enumerate(ids) if is_within(step, it))
            return ids.index(step) if step in ids else max(within, default=len(ids))

        self.proof.rows = {step: self.proof.rows[step] for step in sorted(self.proof.rows, key=position)}

    def judge_finally(self, stage: Stage, lead: str = "") -> None:
        """Judge the Finally that followed a pass, and take its trouble out of the stage."""
        if not (final := self._plan.final) or self.trial.deployment.name in self.trial.met_real:
            return
        self.proof.row(final.id, final.title).due.add(Property.FINALLY)
        if problem := stage.problems.pop(final.id, None):
            own = replace(stage, problems={final.id: problem}, other_problems=[])
            self.blame(own, Property.FINALLY, lead, "Make it pass however far the pass got, as `rm -f` does.")
            stage.ok = not (stage.problems or stage.other_problems)
        elif final.id in stage.titles:
            self.proof.judge(final.id, Property.FINALLY, Result.PASS)

    def blame(self, stage: Stage, about: Property, lead: str = "", fix: str = _MEND_STEP) -> None:
        """Put what stopped a run in the row of the step that it stopped at."""
        found = [*stage.problems.items(), *(("", it) for it in stage.other_problems)]
        for step, problem in found or [("", Diagnostic(stage.summary, file=str(self.trial.path)))]:
            waits = problem.severity == "waiting"
            # A teardown's gate comes straight after step 0.
            step = "" if waits and step == "0" and about is not Property.APPLIES else step
            if step:
                self.proof.row(step, stage.titles.get(step, ""))
            problem = self.reworded(problem, lead, _NEEDS_PERSON.format(step) if waits and step else fix)
            self.proof.judge(step, about, Result.UNTESTED if waits else Result.FAIL, problem)

    def reworded(self, problem: Diagnostic, lead: str, fix: str) -> Diagnostic:
        """A run's own advice stands, unless it is to run something in an environment that will be gone."""
        env, own = self.trial.options.env, problem.fix
        if "director secret set" in own:
            own = own.replace(f" --env {env}", "")
        stands = own and env not in own and not lead
        return replace(problem, message=f"{lead}{problem.message}", fix=own if stands else fix)

    def judge_teardown(self, about: Property, perform: Perform = StepRun.perform) -> bool:
        """Tear it down. Returns whether all went that should."""
        stage = self.trial.tear_down(perform)
        # What stopped the teardown as a whole, or a part of it that undoes no one step.
        unowned = {part: it for part, it in stage.problems.items() if not stage.undoes.get(part)}
        if unowned or stage.other_problems:
            self.blame(replace(stage, problems=unowned), about, fix=_MEND_TEARDOWN)
        # An undo may fail only because of that, or because a later step's thing is still in its way.
        blocked = bool(unowned or stage.other_problems or (self.witness.strays and self.witness.stopped_at))
        for subject in reversed(self.witness.subjects.values()):
            problem = self._problem_of_undo(subject, stage)
            if subject.step not in self.witness.made:
                blocked = blocked or (bool(problem) and subject.step in self.witness.acted)
            elif problem:
                waits = blocked or problem.severity == "waiting"
                result = Result.UNTESTED if waits else Result.FAIL
                self.proof.judge(subject.step, about, result, None if blocked else problem)
                blocked = True
            elif about is Property.UNDO and subject.must_go:
                self.proof.judge(subject.step, about, Result.PASS)
        if not (stage.ok or blocked):
            self.blame(stage, about, fix=_MEND_TEARDOWN)
        self.is_clean = stage.ok and not blocked
        return self.is_clean

    def _first_apply(self) -> bool:
        """Returns whether it began."""
        trial, witness = self.trial, self.witness
        trial.say("Looking at what is there")
        found = trial.look(witness.look_first)
        looked_at = {plan for plan, _ in found}
        if not witness.is_clear(found):
            self._leave_untested(step.id for step in self._plan.steps)
            return False

        def require_clear(deployment: Deployment) -> None:
            # A required plan that seems to be in place, though the test never applied it, is the real one.
            below = {it.name for it in PlanGraph().required_by([deployment])}
            # And a plan's probes may need values from one that has only now come up.
            for each in (*(it for it in self._required if it.name in below), deployment):
                if each.name not in looked_at:
                    looked_at.add(each.name)
                    if not witness.is_clear(trial.of(each).look(witness.look_first)):
                        raise Refusal(Diagnostic("a thing is already there"))

        trial.say("Making a pass" if self._plan.runbook else "Applying it")
        stage = trial.apply(witness.perform, require_clear)
        self.judge_finally(stage)
        if not stage.ok or witness.stopped_at:
            # What the witness stopped, it has explained.
            stage.other_problems = [it for it in stage.other_problems if it.file or not self.proof.findings]
            if stage.problems or stage.other_problems or not self.proof.findings:
                self.blame(stage, Property.APPLIES)
            ids = [step.id for step in self._plan.steps]
            stop = next(iter(stage.problems), witness.stopped_at)
            first = max((at for at, it in enumerate(ids) if is_within(stop, it)), default=0)
            first = ids.index(stop) if stop in ids else first
            self._leave_untested(ids[first:])
            trial.options = replace(trial.options, skip=frozenset(ids[first:]))
        skipped = trial.options.skip
        self.subjects = [
            it for it in witness.subjects.values() if not any(is_within(it.step, step) for step in skipped)
        ]
        return True

    def _leave_untested(self, steps: Iterable[str]) -> None:
        titles = {step.id: step.title for step in self._plan.steps}
        for step in steps:
            if step in self.proof.rows or not any(is_within(it, step) for it in self.proof.rows):
                self.proof.row(step, titles[step]).due.add(Property.APPLIES)

    def _judge_late_checks(self) -> None:
        for (at, line), passes in self.witness.late_checks.items():
            subject, results = self.witness.subjects[at.step], self.proof.row(at.step).results
            if passes is None or results.get(Property.UNDO) is not Result.PASS:
                note = f"whether step {at.step}'s check on line {line} can fail"
                if note not in self.proof.untried:
                    self.proof.untried.append(note)
            elif passes:
                message = f"step {at.step}'s check still passes once its thing is gone"
                problem = subject.problem(line, message, CAN_FAIL, at.host)
                self.proof.judge(at.step, Property.CHECK, Result.FAIL, problem)
            else:
                self.proof.judge(at.step, Property.CHECK, Result.PASS)

    def _judge_second_pass(self, stage: Stage) -> None:
        self.judge_finally(stage, "after a second pass, ")
        for step in (it.step for it in self.subjects if it.step in stage.titles):
            if Property.AGAIN in self.proof.row(step).due:
                self.proof.judge(step, Property.AGAIN, Result.PASS)
        if not stage.ok:
            fix = "Let the Finally remove what is in its way, or give each pass names of its own."
            self.blame(stage, Property.AGAIN, "in a second pass, ", fix)

    def _judge_second_apply(self, stage: Stage) -> None:
        for subject in self.subjects:
            step, results = subject.step, self.proof.row(subject.step).results
            if Property.SETTLES not in results or step not in stage.titles or step in stage.problems:
                continue
            if step not in stage.acted:
                self.proof.judge(step, Property.SETTLES, Result.PASS)
            elif results.get(Property.PROBE) is not Result.FAIL and not (
                subject.follows and len(stage.acted) > 1
            ):
                self.proof.judge(step, Property.SETTLES, Result.FAIL, _unsettled(subject, stage.acted[step]))
        if not stage.ok:
            self.blame(
                stage, Property.SETTLES, "in a second apply, ", "See what a later step does to its work."
            )

    def _problem_of_undo(self, subject: Subject, stage: Stage) -> Diagnostic | None:
        step = subject.step
        if problem := stage.problem_of_undo(step):
            return self.reworded(problem, "", "Mend the undo.")
        if not subject.must_go:
            return None
        meant = "If it is meant to stay, mark {} `keeps`."
        left = [(at, it) for at, _, it in self.trial.state.things() if at.step == step and it.owned]
        hosts = [at.host for at, _ in stage.outlived if at.step == step]
        if hosts := hosts + [at.host for at, it in left if it.left == STILL_THERE]:
            fix = f"Make it remove what the action makes, and wait until that is gone. {meant.format('it')}"
            return subject.problem(
                subject.undo, f"step {step}'s thing is still there after its undo", fix, hosts[0]
            )
        for at, thing in left:
            if not subject.undo:
                fix = f"Give it a `bash undo` block. {meant.format('its action')}"
                return subject.problem(0, f"teardown leaves step {step}'s thing behind", fix, at.host)
            message = f"step {step} was not undone: {thing.left or stage.summary}"
            return subject.problem(
                subject.undo, message, "Give it an observe block that sees just its thing.", at.host
            )
        return None

    def _judge_return(self, stage: Stage) -> None:
        if not stage.ok:
            fix = "Make its undo remove all that it leaves, such as a lock or a pid file."
            self.blame(stage, Property.RETURNS, "after a teardown, ", fix)
            self.is_clean = False
        elif not self.judge_teardown(Property.RETURNS):
            return
        for step in (it.step for it in self.subjects if it.step in stage.titles):
            if Property.RETURNS in self.proof.row(step).due:
                self.proof.judge(step, Property.RETURNS, Result.PASS)


def _unsettled(subject: Subject, reason: str) -> Diagnostic:
    if not subject.check:
        fix = "Give it an observe block or a check, which says when its work is done."
    elif "later block needs" in reason:
        fix = "Record the value (→ Live State), or set it in step 0."
    else:
        fix = "See whether it, or a later step, changes what it reads or has made."
    return subject.problem(subject.action, f"step {subject.step} acts again in a second apply: {reason}", fix)
