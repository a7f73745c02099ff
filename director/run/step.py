"""One step at one site: observe, decide, act, check. The gate comes between, once for all of its hosts."""

from contextlib import suppress

from director.plan.inline import Marker
from director.plan.model import Block, Role, Step, holds
from director.run import changes, files, things
from director.run.active import ActiveStep, Unset
from director.run.answers import take_answers
from director.run.attempt import Acting, warn_of_unrecorded
from director.run.blocks import BlockResult, require_terminal, run_block
from director.run.context import Site, Stop
from director.run.decide import DONE_EARLIER, Act, Facts, NeedChecks, Skip, decide, resumes
from director.run.evidence import Checks
from director.run.gates import get_confirmation, is_being_confirmed, pause, show_task
from director.run.ports import AT_TERMINAL
from director.run.probe import Answer, Seen, look, observe
from director.run.step_zero import keep_values
from director.run.values import record_values
from director.state import events as ev
from director.state.bookkeeping import as_fields
from director.state.keys import number_of
from director.state.model import Attempt, Phase

_PASSED = Skip(f"{DONE_EARLIER} in this pass")


class StepRun:
    def __init__(self, site: Site, step: Step, subject: str = "") -> None:
        self.site, self.step, self._run = site, step, site.run
        self.active = ActiveStep(site, step)
        self.checks = Checks(self.active)
        self.decision: Act | Skip = Skip("it was not reached")
        # A roll wants it to act, though nothing in the step itself has changed.
        self.owed = False
        self.seen = Seen()
        # An undo that is taken for another thing is another attempt.
        self._subject = [subject] if subject else []
        self._fingerprint = self._change = ""
        # How a person said that they had done a ✉ step, or confirmed a block between two actions.
        self._done_by_hand: str | None = None
        self._confirmed_between = ""

    def decide(self, *, quiet: bool = False) -> None:
        active, checks, record = self.active, self.checks, self.site.record(self.step)
        self._fingerprint = active.fingerprint(active.actions, *self._subject)
        self._change = changes.since_it_acted(active, self._fingerprint)
        if changes.is_passed(active):
            self.decision = _PASSED
            return
        if not resumes(record, self._fingerprint, redo=self._redo):
            self.seen = observe(active, quiet=quiet)
            checks.results |= self.seen.results
        facts = self._facts()
        while isinstance(decision := decide(record, facts), NeedChecks):
            due = (block for block in active.verifies if active.holds(block.branch))
            facts = facts._replace(checks_pass=not any(checks.verify(block).failure for block in due))
        if self.owed and isinstance(decision, Skip):
            decision = Act("its roll is taking this host", anew=True)
        self.decision = decision
        if self.starts and not self._run.options.dry_run:
            for block in active.actions:
                require_terminal(self.site, self.step, block)
            # Before any gate, which is then for the answers too.
            if active.asks and active.actions and not quiet:
                show_task(self.site, self.step, active.text)
                take_answers(active, anew=self._redo)

    def perform(self) -> None:
        site, step, decision = self.site, self.step, self.decision
        if decision is _PASSED:
            self._stay_past()
            return
        if isinstance(decision, Skip):
            self._skip(decision)
        elif self._run.options.dry_run:
            site.emit(ev.StepWouldAct(step.id, decision.reason, self.gated, "\n".join(self.diff())))
            self.checks.results.clear()
            return
        elif self.active.actions:
            self._tell_of_branch()
            self._act(decision)
        else:
            self._have_done_by_hand()
        self.checks.complete = True
        self._confirm(acted=isinstance(decision, Act))
        if isinstance(decision, Act) or self._run.plan.runbook:
            self._tell_of_branch()
        if self._run.state.open_pass and self._run.verb.applies:
            site.name(step)
            site.emit(ev.StepPassed(step.id))

    @property
    def starts(self) -> bool:
        return isinstance(self.decision, Act) and not self.decision.blocks_done

    @property
    def acts_anew(self) -> bool:
        return isinstance(self.decision, Act) and self.decision.anew

    @property
    def gated(self) -> bool:
        marked = Marker.GATE in self.active.markers and not self.step.removes
        return self.starts and bool(self.active.actions) and (marked or self.may_act_twice)

    @property
    def may_act_twice(self) -> bool:
        return isinstance(self.decision, Act) and self.decision.twice

    def diff(self) -> list[str]:
        """What its `write=` blocks would change."""
        lines = []
        for block in self.active.writes:
            state = self.seen.files.get(block)
            if not state and block.write:
                lines += [f"# write to {block.write.path}", block.code.rstrip("\n")]
            elif state and not state.matches:
                lines += files.diff(self.site, block, state)
        return lines

    def recheck(self) -> None:
        """Run the step's checks alone, asking a person where they need one."""
        active = self.active
        if active.manual and any(self.checks.verify(block).failure for block in active.verifies):
            show_task(self.site, self.step, active.text)
            self._pause()
        self._verify(active.checks)
        self.checks.complete = True
        self._confirm(acted=False)

    def require_met(self) -> None:
        """At the end of the run, since a later step may be what its observe blocks wait for."""
        if found := self._unmet():
            place = f" on {self.site.host}" if self.site.host else ""
            why = f"it acted{place}, and its observe block still says that it isn't so ({found[1].failure})"
            fix = "Mend the action or the observe block. If that isn't meant to pass, add a verify block."
            raise self._run.failure(self.step, found[0].line, why, fix)

    def _unmet(self) -> tuple[Block, BlockResult] | None:
        """With no other check, its observe blocks speak for it, as they do in `verify`."""
        active = self.active
        for block in (block for block in active.checks if block.role is Role.OBSERVE):
            with suppress(Unset):
                is_due = active.holds(block.branch) and self._run.flow.sees_effect(self.step, block)
                if is_due and (result := run_block(active, block, quiet=True)).failure:
                    return block, result
        return None

    @property
    def _redo(self) -> bool:
        return not self._run.options.redo.isdisjoint([self.step.id, f"{self.step.id}[{self.site.item}]"])

    def _facts(self) -> Facts:
        site, step, active, seen = self.site, self.step, self.active, self.seen
        record = site.record(step)
        return Facts(
            fingerprint=self._fingerprint,
            has_blocks=bool(active.blocks),
            has_work=bool(active.actions or active.manual),
            has_commands=len(active.actions) > len(active.writes) or active.manual,
            has_checks=bool(active.verifies),
            unsafe_to_repeat=active.unsafe_to_repeat and not step.removes,
            configures=Marker.CONFIGURES in active.markers,
            undoes=", ".join(map(number_of, step.undoes)),
            follows=", ".join(step.follows),
            observed=seen.observed,
            files_match=seen.files_match if active.writes else None,
            change=self._change,
            triggered=changes.is_triggered(active),
            needed=changes.needed_of(active),
            confirmed=self.checks.confirmed,
            due=site.is_due(record),
            resumed=bool(record.done and record.done.number > self._run.state.live_at),
            redo=self._redo,
            confirming=is_being_confirmed(site, step) and active.asks_person,
            repairing=self._run.options.repair,
        )

    def _attempt(self, number: int) -> Attempt:
        unobserved = changes.unobserved(self.active) if self.active.observes else ""
        scope = "" if self.step.removes else self.site.scopes.key
        return Attempt(number, self._fingerprint, unobserved, scope, thing=" ".join(self._subject))

    def _act(self, decision: Act) -> None:
        site, step, active = self.site, self.step, self.active
        blocks, acting = active.sequence, Acting(active, self.seen)
        last = blocks.index(active.actions[-1]) + 1
        if decision.blocks_done:
            if (previous := blocks[: decision.blocks_done][-1]).needs_person:
                self._confirm_between(previous)
            acting.resume()
        else:
            if active.manual and not active.asks:
                show_task(site, step, active.text)
            self.checks.start_over()
            keep_values(active)
            acting.begin(decision.reason, self._attempt(self._run.next_number()))
        try:
            for index in range(decision.blocks_done, last):
                self._take_block(acting, index, is_last=index + 1 == last)
            acting.finish()
            self._pause()
            self._verify(blocks[last:])
            if self._unmet():
                self._run.progress.unmet.append(self)
        except BaseException as error:
            acting.stopped(error)
            acting.settle(checks_pass=False)
            raise
        acting.settle(checks_pass=True)

    def _take_block(self, acting: Acting, index: int, *, is_last: bool) -> None:
        block = self.active.sequence[index]
        if not self.active.holds(block.branch):
            return
        if block.role is Role.ACTION:
            result = self.checks.results[block] = acting.run(block, index)
            if result.failure:
                raise self._failure(block, result)
        else:
            self._verify([block])
        if block.needs_person and not is_last:
            self.site.emit(ev.StepPaused(self.step.id, index + 1))
            self._confirm_between(block)

    def _have_done_by_hand(self) -> None:
        """With no action there is no attempt, until a person says that the step is done."""
        site, step, active = self.site, self.step, self.active
        before = self.seen.sight if active.observes or not things.has_thing(active) else look(active)
        show_task(site, step, active.text)
        self.checks.start_over()
        self._done_by_hand = take_answers(active, anew=self._redo)
        if not active.asks:
            self._pause()
        elif self._done_by_hand and not step.blocks:
            self.checks.confirm(self._done_by_hand)
        self._verify(active.sequence)
        self.checks.complete = True
        self._confirm(acted=True)
        record_values(active)
        done, attempt = (
            self.checks.confirmed or bool(self._done_by_hand),
            self._attempt(self._run.next_number()),
        )
        making = things.Making(active, before, attempt.number) if done and things.has_thing(active) else None
        site.name(step)
        site.emit(ev.StepFinished(step.id, done, step.title, as_fields(attempt)))
        if making:
            things.claim(site, step, making.thing)
            making.settle(checks_pass=True)

    def _skip(self, decision: Skip) -> None:
        site, step, active = self.site, self.step, self.active
        if active.actions or active.manual or not active.blocks:
            site.emit(ev.StepSkipped(step.id, decision.reason))
        record = site.record(step)
        if decision.completed:
            site.emit(ev.StepFinished(step.id))
            warn_of_unrecorded(active)
        elif record.open and record.open.phase == Phase.UNKNOWN and self.seen.observed:
            site.emit(ev.AttemptEnded(step.id, Phase.FAILED))
        if self.seen.observed:
            site.name(step)
        if any(ask.name in self._run.inputs.overrides for ask in active.asks):
            record_values(active)
        if self.seen.observed and record.done:
            self._tell_of_change(changes.hidden_by_observe(active, record.done, self._change))
        passed = False
        try:
            self._verify(active.verifies)
            passed = True
        finally:
            self._keep_claim(checks_pass=passed, completed=decision.completed)

    def _stay_past(self) -> None:
        """A pass never goes back. Only a check that sets a variable for later steps runs again."""
        self.site.emit(ev.StepSkipped(self.step.id, _PASSED.reason))
        self._verify([block for block in self.active.verifies if changes.needed_of(self.active, [block])])
        self.checks.results.clear()
        self.checks.untouched = True
        record = self.site.record(self.step)
        if record.done:
            thing = record.thing(record.done.thing)
            moved = self.site.scopes.changes(thing.scope).moved if thing else frozenset()
            names = moved & things.differences(self.active, thing) if thing and moved else frozenset()
            steady = (name for name in sorted(names) if not self._run.flow.is_volatile(name))
            self._tell_of_change(self._change or ", ".join(steady))

    def _tell_of_change(self, change: str) -> None:
        """The step is skipped. `change` is what it has not acted on, if anything."""
        site, step, record = self.site, self.step, self.site.record(self.step)
        if change and step.id not in self._run.options.confirm:
            flags = (self._run.command(flag, step.id, verb="apply") for flag in ("--redo", "--confirm"))
            fix = "To act on it: {}. To accept it as it is: {}.".format(*flags)
            site.warn(step.line, f"step {step.id} has not acted since {change} changed", fix)
            if record.hidden != change:
                site.emit(ev.ChangeHidden(step.id, change))
        elif record.done and (self._change or record.hidden):
            accepted = self._attempt(record.done.number)._replace(thing=record.done.thing)
            site.emit(ev.ChangeAccepted(step.id, as_fields(accepted)))

    def _keep_claim(self, *, checks_pass: bool, completed: bool) -> None:
        active = self.active
        if not things.has_thing(active) or self._run.options.dry_run:
            return
        by_checks = checks_pass and bool(active.verifies) and not (active.observes or active.writes)
        if self.seen.sight.answer is Answer.PRESENT or (by_checks and self.site.record(self.step).acted):
            things.note_present(active, checks_pass=checks_pass, completed=completed)
        elif thing := things.current(active):
            things.refresh(active, thing, checks_pass=checks_pass)

    def _tell_of_branch(self) -> None:
        """Before it acts, in case it fails; and after, since it may branch on what it sets itself."""
        active = self.active
        if not (self.step.conditions or any(branch for _, branch in self.step.prose)):
            return
        branches = {block.branch for block in active.blocks} | {ask.branch for ask in active.asks}
        branches.update(branch for _, branch in self.step.prose)
        taken = [it for branch in branches if holds(branch, self.site.shell.values) for it in branch]
        names = ("otherwise" if it.otherwise else str(it) for it in sorted(taken, key=lambda it: it.line))
        if taken and not self.step.removes:
            self.site.emit(ev.BranchTaken(self.step.id, self.step.title, ", ".join(dict.fromkeys(names))))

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
            while (result := checks.verify(block, repeat=not run.options.dry_run)).failure:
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
        if run.plan.runbook and run.verb.applies:
            fix += " That begins a new pass; with --resume it goes on from here."
        elif run.inputs.values and run.verb.applies and not run.verb.fresh:
            fix += " It keeps the inputs that it has: `--set NAME=VALUE` changes one."
        return run.failure(
            self.step, block.line, f"{what}: {result.failure}", f"{result.diff}\n{fix}".lstrip()
        )
