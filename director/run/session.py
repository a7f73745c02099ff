"""One run of one verb on one plan: its shell, its record, and how it ends."""

import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from director.common.masking import Masker
from director.plan.diagnostics import Diagnostic, Refusal
from director.plan.model import Block, Step
from director.run.bash.shell import Shell
from director.run.console import Console, Options, problem_event
from director.run.document import Document
from director.run.inputs import Inputs
from director.run.interrupts import Interrupts
from director.run.table import Table
from director.state import events as ev
from director.state.fold import Fold
from director.state.lock import whoami
from director.state.recorder import Recorder
from director.state.recovery import timestamp

EXIT_CODES = {"done": 0, "unchecked": 0, "failed": 1, "drifted": 1, "waiting": 3, "interrupted": 130}


class End(NamedTuple):
    outcome: str
    summary: str
    # None leaves the status to the outcome.
    status: str | None = None
    verified: bool = False


class Stop(Exception):
    """Ends the run early. `summary` goes to the ledger, and `problem` to the person."""

    def __init__(self, outcome: str, summary: str, problem: Diagnostic | None = None) -> None:
        super().__init__(summary)
        self.outcome, self.summary, self.problem = outcome, summary, problem


class Session:
    """With no lock, nothing is written: events only reach the console and a copy of Live State."""

    def __init__(
        self,
        document: Document,
        verb: str,
        inputs: Inputs,
        options: Options,
        console: Console,
        lock: int | None,
    ) -> None:
        self.document, self.plan, self.flow = document, document.plan, document.flow
        self.verb, self.inputs, self.options, self.console = verb, inputs, options, console
        self.state = document.file.state.copy()
        self.started = ev.RunStarted(
            document.name, verb, whoami(), timestamp(), self.state.status, options.dry_run
        )
        self._fold = Fold(self.state, self.started)
        self._recorder = None if lock is None else Recorder(document.file, self._fold)
        self.masker = Masker(_authored_text(document))
        for secret in inputs.secrets.values():
            self.masker.add(secret)
        self.masker.learn(inputs.values)
        self.interrupts = Interrupts()
        self.shell = Shell(document.file.path, lock, self.interrupts)
        # What this run has done so far.
        self.step_id = "0"
        self.ran: set[Block] = set()
        self.step_zero_values: dict[str, str] = {}
        self.table = Table(self.plan, self._fold, self.emit)
        self.acted: set[Step] = set()
        self.once_passed: set[str] = set()
        self._underway = False

    def run(self, body: Callable[["Session"], End]) -> int:
        self.console.emit(self.started)
        with self.interrupts:
            end = self._attempt(body)
            early = "waiting" if end.outcome == "waiting" else "failed"
            status = end.status or (early if self._underway else self.started.status)
            ended = ev.RunEnded(end.outcome, status, self.masker.mask(end.summary), timestamp(), end.verified)
            problems = self._recorder.close(ended) if self._recorder else []
            for problem in problems:
                self.console.emit(problem_event(problem))
            self.console.emit(ended)
        return EXIT_CODES[end.outcome] or int(any(problem.severity == "error" for problem in problems))

    def emit(self, event: ev.Event) -> None:
        if event.journalled and self._recorder:
            self._recorder.record(event)
        elif event.journalled:
            self._fold.add(event)
        self.console.emit(event)

    def report(self, problem: Diagnostic) -> None:
        mask = self.masker.mask
        masked = replace(
            problem, message=mask(problem.message), fix=mask(problem.fix), source=mask(problem.source)
        )
        self.emit(problem_event(masked))

    def begin(self, status: str) -> None:
        """From here on, stopping early leaves the plan `failed` or `waiting`."""
        self._underway = True
        self.emit(ev.StatusChanged(status))
        if self._recorder:
            self._recorder.save()
            if self._recorder.unwritable:
                self._underway = False
                raise Stop("failed", "the plan couldn't be written, so nothing acted")

    def require_record(self, *, sync: bool) -> None:
        """Called before an action: one that couldn't be recorded must not start."""
        if self._recorder and sync:
            self._recorder.sync()
        if self._recorder and self._recorder.broken:
            raise Stop(
                "failed", f"the journal couldn't be written at step {self.step_id}", self._recorder.broken
            )

    def ask(self, prompt: str, *, hidden: bool = False) -> str | None:
        """A person's answer; None when there is nobody to ask."""
        if not self.console.interactive or self.options.dry_run or self.verb == "verify":
            return None
        self.save()
        with self.interrupts.at_once():
            return self.console.ask(prompt, hidden=hidden)

    def save(self) -> None:
        if self._recorder:
            self._recorder.save()

    def failure(self, step: Step, line: int, why: str, fix: str) -> Stop:
        problem = self.plan.source.error(line, f"step {step.id} failed: {why}", fix)
        return Stop("failed", f"failed at step {step.id}: {why}", problem)

    def wait(self, step: Step, line: int, what: str, fix: str) -> Stop:
        problem = self.plan.source.warning(line, f"step {step.id} is waiting for {what}", fix)
        return Stop("waiting", f"waiting at step {step.id} for {what}", replace(problem, severity="waiting"))

    def command(self, *flags: str) -> str:
        return f"`{shlex.join(['director', self.verb, self.document.name, *flags])}`"

    def _attempt(self, body: Callable[["Session"], End]) -> End:
        try:
            with closing(self.shell):
                return body(self)
        except Stop as stop:
            if stop.problem:
                self.report(stop.problem)
            return End(stop.outcome, stop.summary)
        except KeyboardInterrupt:
            signals = self.interrupts.received
            return End(
                "interrupted",
                f"interrupted at step {self.step_id} by {signals[0].name if signals else 'SIGINT'}",
            )
        except (OSError, Refusal) as error:
            self.report(
                Diagnostic(f"step {self.step_id} couldn't be run: {error}", "Mend that, then run this again.")
            )
            return End("failed", f"failed at step {self.step_id}: {error}")


def _authored_text(document: Document) -> str:
    """A value that is "written in the plan" is no secret, but what a run wrote there doesn't count."""
    lines = document.plan.source.lines
    return "\n".join(
        line for step in document.plan.all_steps for line in lines[step.line - 1 : step.end]
    ) + "\n".join(question.default or "" for question in document.plan.inputs)
