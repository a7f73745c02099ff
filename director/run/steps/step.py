"""One step at one site: observe, decide, perform. The gate comes between, once for all of its hosts."""

import os

from director.plan.inline import Marker
from director.plan.model import Block, Role, Step, StepKind
from director.run.context import Site, Stop
from director.run.gates import get_confirmation, is_being_confirmed, pause, show_task
from director.run.ports import AT_TERMINAL
from director.run.steps import claims, files
from director.run.steps.acting import Acting
from director.run.steps.active import ActiveStep
from director.run.steps.blocks import BlockResult, require_terminal
from director.run.steps.checks import Checks
from director.run.steps.decision import Act, Facts, NeedChecks, Skip, decide, resumes
from director.run.steps.flight import name_unrecorded
from director.run.steps.observing import Seen, needed_later, observe, turns_of_leaders
from director.run.steps.values import Attempt, record_values
from director.state import events as ev
from director.state.model import Claim


class StepRun:
    def __init__(self, site: Site, step: Step) -> None:
        self.site, self.step, self._run = site, step, site.run
        self.active = ActiveStep(site, step)
        self.checks = Checks(self.active)
        self.decision: Act | Skip = Skip("it was not reached")
        self._seen = Seen()
        self._fingerprint = ""
        self._attempt: Attempt | None = None
        # How a person said that they had done a ✉ step, or confirmed a block between two actions.
        self._done_by_hand: str | None = None
        self._confirmed_between = ""

    @property
    def starts(self) -> bool:
        return isinstance(self.decision, Act) and not self.decision.blocks_done

    @property
    def gated(self) -> bool:
        marked = Marker.GATE in self.active.markers and not self._run.verb.removes
        return self.starts and bool(self.active.actions) and (marked or self.may_act_twice)

    @property
    def may_act_twice(self) -> bool:
        return isinstance(self.decision, Act) and self.decision.twice

    def diff(self) -> list[str]:
        """What its `write=` blocks would change."""
        lines = []
        for block in self.active.writes:
            state = self._seen.files.get(block)
            if not state and block.write:
                lines += [f"# write to {block.write.path}", block.code.rstrip("\n")]
            elif state and not state.matches:
                lines += files.diff(self.site, block, state)
        return lines

    def decide(self) -> None:
        active, checks = self.active, self.checks
        self._fingerprint = active.fingerprint(active.actions)
        if not resumes(self.site.record(self.step), self._fingerprint, redo=self._redo):
            self._seen = observe(active, checks)
        facts = self._facts()
        while isinstance(decision := decide(self.site.record(self.step), facts), NeedChecks):
            due = (block for block in active.verifies if active.holds(block.branch))
            facts = facts._replace(checks_pass=not any(checks.verify(block).failure for block in due))
        self.decision = decision
        if self.starts and not self._run.options.dry_run:
            for block in active.actions:
                require_terminal(self.site, self.step, block)

    def perform(self) -> None:
        site, step, active, decision = self.site, self.step, self.active, self.decision
        if isinstance(decision, Skip):
            self._skip(decision)
        elif self._run.options.dry_run:
            site.emit(ev.StepWouldAct(step.id, decision.reason, self.gated, "\n".join(self.diff())))
            self.checks.results.clear()
            return
        else:
            self._act(decision)
        self.checks.complete = True
        self._confirm(acted=isinstance(decision, Act))
        if isinstance(decision, Act) and not active.actions:
            record_values(active)
            done = self.checks.confirmed or bool(self._done_by_hand)
            fields = claims.ties(active, found=False) | {"answered": turns_of_leaders(active)}
            if done and active.kind is StepKind.NUMBERED:
                there = bool(self._seen.observed)
                started = claims.on_acting(
                    site.record(step), there=there, theirs=False, blind=self._seen.blind
                )
                claim, doubt = claims.on_finishing(
                    site.record(step)._replace(claim=started[0], doubt=started[1])
                )
                fields |= {"claim": claim, "doubt": doubt, "turn": os.urandom(3).hex()}
            site.emit(ev.StepFinished(step.id, self._fingerprint, done, fields))

    def recheck(self) -> None:
        """Run the step's checks alone, asking a person where they need one."""
        active = self.active
        if active.manual and any(self.checks.verify(block).failure for block in active.verifies):
            show_task(self.site, self.step, active.text)
            self._pause()
        self._verify([*active.writes, *active.verifies])
        self.checks.complete = True
        self._confirm(acted=False)

    @property
    def _redo(self) -> bool:
        return self.step.id in self._run.options.redo

    def _facts(self) -> Facts:
        site, step, active, seen = self.site, self.step, self.active, self._seen
        turns = turns_of_leaders(active)
        return Facts(
            fingerprint=self._fingerprint,
            has_blocks=bool(active.blocks),
            has_work=bool(active.actions or active.manual),
            has_commands=len(active.actions) > len(active.writes) or active.manual,
            has_checks=bool(active.verifies),
            lasting=active.lasting and not self._run.verb.removes,
            configures=Marker.CONFIGURES in active.markers,
            undoes=", ".join(step.undoes),
            follows=", ".join(step.follows),
            observed=seen.observed,
            files_match=seen.files_match if active.writes else None,
            triggered=bool(turns) and turns != site.record(step).answered,
            needed="" if active.lasting or active.observes else needed_later(active),
            confirmed=self.checks.confirmed,
            redo=self._redo,
            confirming=is_being_confirmed(site, step) and active.asks_person,
        )

    def _skip(self, decision: Skip) -> None:
        site, step, active = self.site, self.step, self.active
        if active.actions or active.manual or not active.blocks:
            site.emit(ev.StepSkipped(step.id, decision.reason))
        else:
            site.note(step, due=False)
        record = site.record(step)
        if decision.landed:
            site.emit(ev.StepFinished(step.id, record.attempt, record={"answered": turns_of_leaders(active)}))
        try:
            self._verify(active.verifies)
        finally:
            if decision.landed or (record.cut and record.claim != Claim.FOUND):
                site.note(step, cut="")
                name_unrecorded(active)

    def _act(self, decision: Act) -> None:
        site, step, active = self.site, self.step, self.active
        blocks = active.sequence
        if not decision.blocks_done:
            if active.manual:
                show_task(site, step, active.text)
            self.checks.start_over()
        elif (previous := blocks[: decision.blocks_done][-1]).needs_person:
            self._confirm_between(previous)
        if not active.actions:
            self._pause()
            self._verify(blocks)
            return
        last = blocks.index(active.actions[-1]) + 1
        with Acting(active, decision, self._seen, self._fingerprint) as acting:
            self._attempt = acting.attempt
            for index in range(decision.blocks_done, last):
                block = blocks[index]
                if not active.holds(block.branch):
                    continue
                if block.role is Role.ACTION:
                    result = self.checks.results[block] = acting.run(block, index)
                    if result.failure:
                        raise self._failure(block, result)
                else:
                    self._verify([block])
                if block.needs_person and index + 1 < last:
                    site.emit(ev.StepPaused(step.id, index + 1, self._fingerprint))
                    self._confirm_between(block)
            acting.finish()
        self._pause()
        self._verify(blocks[last:])

    def _pause(self, lead: str = "") -> None:
        if self.active.manual and self.active.blocks:
            self._done_by_hand = pause(self.site, self.step, lead)
            self.checks.awaiting_person = self._done_by_hand is None

    def _verify(self, blocks: list[Block]) -> None:
        checks, run = self.checks, self._run
        for block in blocks:
            passed = block in checks.results and not checks.results[block].failure
            if passed or not self.active.holds(block.branch):
                continue
            while (
                result := checks.verify(block, repeat=not run.options.dry_run, attempt=self._attempt)
            ).failure:
                if self._done_by_hand != AT_TERMINAL:
                    break
                self._pause(f"It is not so yet: {run.masker.mask(result.failure)}. Ctrl-C stops the run.")
            if result.failure and checks.awaiting_person:
                fix = f"Do it, then run {run.command()} again."
                raise run.wait(self.step, self.step.line, "a person to do it", fix)
            if result.failure:
                raise self._failure(block, result)

    def _confirm(self, *, acted: bool) -> None:
        step, active, checks = self.step, self.active, self.checks
        if not active.asks_person or checks.confirmed or self._run.options.dry_run:
            return
        last_action = active.actions[-1].line if active.actions else 0
        finished = self.site.record(step).finished
        # What was confirmed between two actions is not asked again, and neither is an action that never ran.
        due = [
            block
            for block in active.blocks
            if block.needs_person
            and (block in checks.results or (finished and block.line == last_action))
            and (block.line >= last_action or not (acted or finished))
        ]
        statements = [
            block.expected.sentence or "its output is as expected" for block in due if block.expected
        ]
        statements += [row.name for row in active.rows if row.needs_person]
        observed_done = active.observes and checks.results and not acted
        unproven = active.manual and not active.verifies and not observed_done
        between = acted and any(block.needs_person for block in active.blocks if block.line < last_action)
        if statements or (unproven and not self._done_by_hand):
            line = due[0].line if due else step.line
            how = get_confirmation(self.site, step, line, statements or [step.title], checks.confirmation)
            checks.confirm(how)
        elif unproven or between:
            checks.confirm(self._done_by_hand or self._confirmed_between)

    def _confirm_between(self, block: Block) -> None:
        site, step = self.site, self.step
        sentence = block.expected.sentence if block.expected else ""
        given_for = self.active.fingerprint([block], sentence)
        self._confirmed_between = get_confirmation(site, step, block.line, [sentence], given_for)
        site.emit(ev.Confirmed(step.id, self._confirmed_between, ""))

    def _failure(self, block: Block, result: BlockResult) -> Stop:
        run, what = self._run, "its action" if block.role is Role.ACTION else "its check"
        fix = f"Its output is above. Mend the cause, then run {run.command()} again."
        if run.inputs.values and run.verb.applies and not run.verb.fresh:
            fix += " It keeps the inputs that it has: `--set NAME=VALUE` changes one."
        return run.failure(
            self.step, block.line, f"{what}: {result.failure}", f"{result.diff}\n{fix}".lstrip()
        )
