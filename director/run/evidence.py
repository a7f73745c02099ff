"""A step's checks in one run: running them, and the table rows that they fill."""

import time

from director.plan.inline import Marker, split_spans
from director.plan.model import Block, Role
from director.plan.rows import Row
from director.run.active import ActiveStep
from director.run.blocks import BlockResult, Lost, log_in_afresh, run_block
from director.run.context import Site
from director.run.files import read_file
from director.run.fingerprints import check_digest
from director.run.ports import AT_TERMINAL
from director.run.values import record_values
from director.state import events as ev
from director.state.model import BLANK, Check, Verdict
from director.state.recovery import timestamp

SLOW_WAIT = 30 * 60.0

_LONGEST_PAUSE = 5.0


class Checks:
    def __init__(self, active: ActiveStep) -> None:
        self._active, self._site, self._step, self._run = active, active.site, active.step, active.site.run
        self.rows = active.rows
        self.results: dict[Block, BlockResult] = {}
        # Checks that were due but couldn't be run, and why.
        self.not_run: dict[Block, str] = {}
        # Why nothing is known of the host.
        self.unknown = ""
        # Every check that was due has been run.
        self.complete = False
        # A failing check is then a person's unfinished task, not a fault.
        self.awaiting_person = False
        # Its rows stand as an earlier run left them.
        self.untouched = False
        self._standing: set[Block] = set()
        self._redoing = False

    @property
    def confirmation(self) -> str:
        """What a confirmation is given for. It lapses when this changes."""
        return self._active.fingerprint(self._active.blocks, *self._active.confirmation_texts())

    @property
    def confirmed(self) -> bool:
        held = self._site.record(self._step).confirmed
        return bool(held) and not self._redoing and held == self.confirmation

    def confirm(self, how: str) -> None:
        self._redoing = False
        self._site.emit(ev.Confirmed(self._step.id, how, self.confirmation))

    def start_over(self) -> None:
        """The step is about to act, so what was seen of it before no longer stands."""
        self.results.clear()
        self._standing.clear()
        self._redoing = True
        for row in self.rows:
            self._run.table.clear(self._step.id, row.name, self._site.host)

    def verify(self, block: Block, *, repeat: bool = False) -> BlockResult:
        """Run a check. With `repeat`, one that is marked so is run until it passes."""
        site, step, options = self._site, self._step, self._run.options
        key = once_key(self._active, block) if block.once else ""
        passed_on = site.record(step).once.get(key)
        if block.write:
            result = read_file(site, step, block, as_written=not self._run.verb.acts).as_check
        elif passed_on and step.id not in options.redo:
            self._standing.add(block)
            result = BlockResult("", f"{passed_on}: passed, and is not run again")
        elif block.once and options.dry_run:
            result = BlockResult("a `once` check is not run in a dry run", "")
        else:
            try:
                result = self._repeat(block, wait_of(self._active, block) if repeat else 0)
            except KeyboardInterrupt:
                record_values(self._active, passed=False)
                raise
            record_values(self._active, passed=not result.failure)
            if block.once:
                result = self._note_once(key, result)
        self.results[block] = result
        return result

    def write_rows(self) -> None:
        site, step = self._site, self._step
        observed = tuple(
            block for block in self._active.checks if block.role is Role.OBSERVE and block in self.results
        )
        # An observe block that stands in for a check gets a row only to show that it fails.
        if observed and not self.rows and not self._run.verb.applies:
            failing = next((self.results[it] for it in observed if self.results[it].failure), None)
            if failing:
                self._run.table.set(
                    step.id, Check(step.title, "it is so", failing.observed, Verdict.FAIL), site.host
                )
            else:
                self._run.table.clear(step.id, step.title, site.host)
        for row in () if self.untouched else self.rows:
            if found := self._verdict(row):
                sentences = "; ".join(block.expected.sentence for block in row.checks if block.expected)
                expected = "".join(split_spans(sentences)) or _unstated(row)
                digest = check_digest(site, step, row.name) or ""
                self._run.table.set(step.id, Check(row.name, expected, found[1], found[0]), site.host, digest)

    def _verdict(self, row: Row) -> tuple[str, str] | None:
        """A row's result and what was observed; None to leave the row as it is."""
        ran = [block for block in row.checks if block in self.results]
        if failed := [self.results[block] for block in ran if self.results[block].failure]:
            return Verdict.MANUAL if self.awaiting_person else Verdict.FAIL, failed[0].observed
        if self.unknown:
            return BLANK, f"unknown: {self.unknown}"
        if reasons := [self.not_run[block] for block in row.checks if block in self.not_run]:
            return BLANK, f"not run: {reasons[0]}"
        needs_person = row.needs_person or any(block.needs_person for block in row.checks)
        passed = Verdict.MANUAL if needs_person and not self.confirmed else Verdict.PASS
        observed = "\n".join(self.results[block].observed for block in ran)
        if not self.complete and any(b not in ran for b in row.checks if b.role is not Role.OBSERVE):
            return (passed, observed) if ran and passed is Verdict.MANUAL else None
        if ran and not self._standing.issuperset(ran):
            return passed, observed
        stored = self._run.table.get(row.name, self._site.host) or Check(row.name)
        if ran:
            return passed, stored.observed if stored.result in (Verdict.PASS, Verdict.MANUAL) else observed
        return self._unchecked_verdict(row, stored, passed, needs_person) if self._run.verb.acts else None

    def _unchecked_verdict(self, row: Row, stored: Check, passed: str, asks: bool) -> tuple[str, str] | None:
        """For a row with no block, or that rests on an action which was skipped."""
        if row.needs_person and not row.checks:
            how = self._site.record(self._step).confirmed_how or AT_TERMINAL
            said = "confirmed by a person" if how.endswith(AT_TERMINAL) else f"confirmed ({how})"
            return passed, said if passed == Verdict.PASS else BLANK
        if stored.result == Verdict.MANUAL and asks:
            return passed, stored.observed
        # Its pass stands, but its failure is out of date.
        return (BLANK, BLANK) if self.complete and stored.result == Verdict.FAIL else None

    def _note_once(self, key: str, result: BlockResult) -> BlockResult:
        site, step = self._site, self._step
        if result.failure:
            if site.record(step).confirmed:
                site.emit(ev.ConfirmationLapsed(step.id))
            return result
        now = timestamp()
        site.emit(ev.OncePassed(step.id, key, now))
        self._run.progress.once_passed.add(step.id)
        return result._replace(observed=f"{now}: {result.observed}")

    def _repeat(self, block: Block, seconds: float) -> BlockResult:
        deadline, pause = time.monotonic() + seconds, 0.1
        while (result := self._try(block, deadline)).failure and seconds:
            left = deadline - time.monotonic()
            if left <= 0:
                return result._replace(failure=f"{result.failure}, still after {seconds:g} s of tries")
            self._site.emit(ev.StillRunning(self._step.id))
            self._run.ports.cancel.sleep(min(pause, left))
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        return result

    def _try(self, block: Block, deadline: float) -> BlockResult:
        """A host that doesn't answer may be restarting, so that is no result until the time is up."""
        while True:
            try:
                return run_block(self._active, block)
            except Lost as stop:
                if not stop.may_return or (left := deadline - time.monotonic()) <= 0:
                    raise
            self._run.ports.cancel.sleep(0.1)
            log_in_afresh(self._site, self._step, block.line, left)


def wait_of(active: ActiveStep, block: Block) -> float:
    return block.wait or (SLOW_WAIT if Marker.SLOW in active.markers else 0)


def once_key(active: ActiveStep, block: Block) -> str:
    return active.fingerprint([block], block.expected.sentence if block.expected else "")


def clear_stale_rows(site: Site) -> None:
    """A result belongs to the check that gave it, and goes when that check or its values change."""
    run = site.run
    steps = {step.id: step for step in (*run.plan.all_steps, *run.plan.rollback)}
    for (step_id, host), record in run.records():
        for name, digest in record.rows.items():
            if step_id not in steps or check_digest(site.on(host), steps[step_id], name) != digest:
                run.table.clear(step_id, name, host, overruling=True)


def _unstated(row: Row) -> str:
    if row.needs_person:
        return "a confirmation"
    return "the file is as written" if all(block.write for block in row.checks) else "exit 0"
