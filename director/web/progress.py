"""Events, folded into what the Run screen shows. They come from a running job, or from a journal."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from director.plan.ids import without_items
from director.run.blocks import WITHHELD
from director.run.capture import JOURNAL_KEEPS
from director.run.deployment import Deployment
from director.run.runner import digest_with_used
from director.state import events as ev
from director.state.model import BLANK, Outcome, Verdict

_NO_ACTION = "no action"
_CUT = f"(only the last {JOURNAL_KEEPS // 1024} KB of this block's output are kept)\n…"


@dataclass
class Cell:
    """A step at one site."""

    # What it has come to so far, and what stopped it, if anything.
    reached: str = _NO_ACTION
    stopped: str = ""
    # While it runs: when it began to, or when its last block ended.
    since: float | None = None
    block_seconds: float = 0
    remarks: list[str] = field(default_factory=list)
    diff: str = ""
    _ended: list[str] = field(default_factory=list)
    _live: str = ""

    @property
    def state(self) -> str:
        if self.stopped:
            return self.stopped
        if self.since is not None:
            return "running"
        return "unfinished" if self.reached == "acting" else self.reached

    @property
    def seconds(self) -> float:
        return self.block_seconds + (0 if self.since is None else time.monotonic() - self.since)

    @property
    def output(self) -> str:
        return "".join([*self._ended, self._live])

    def add(self, event: ev.Event) -> None:
        match event:
            case ev.StepActing():
                self.reached = "acting"
                self.remarks.append(f"Acts: {event.reason}.")
            case ev.BlockStarted():
                self.reached = "acting"
                self._show_code(event.code)
            case ev.StepFinished() if self.reached != "skipped":
                self.reached = "done"
            case ev.StepSkipped():
                self.reached = "skipped"
                self.remarks.append(f"Skipped: {event.reason}.")
            case ev.StepWouldAct():
                self.reached, self.diff = "would act", event.diff
                self.remarks.append(f"Would act{', after a gate' if event.gated else ''}: {event.reason}.")
            case ev.Approved() | ev.Confirmed():
                self.remarks.append(f"{event.event.capitalize()} ({event.how}).")
            case ev.Remark():
                self.remarks.append(event.text)
            case ev.BranchTaken():
                self.remarks.append(f"Takes the branch {event.text}.")
            case ev.Awaited() if not event.given:
                self.stopped = "waiting"
            case ev.Checked(result=Verdict.FAIL):
                self.stopped = self.stopped or "failed"
            case ev.Checked(result=Verdict.PASS) if self.reached == _NO_ACTION:
                self.reached = "passed"
            case ev.Output():
                self._live += event.text
                if len(self._live) > JOURNAL_KEEPS:
                    self._live = _CUT + self._live[-JOURNAL_KEEPS:]
            case ev.BlockEnded():
                self._block_ended(event)

    def _show_code(self, code: str) -> None:
        self._ended += (f"$ {line}\n" for line in code.strip("\n").splitlines())

    def _block_ended(self, event: ev.BlockEnded) -> None:
        # The record's copy replaces the live one, since it also masks the secrets that the block assigned.
        if event.output == WITHHELD and self._live:
            text = self._live
        elif len(event.output.encode(errors="replace")) > JOURNAL_KEEPS - 4:
            text = _CUT + event.output
        else:
            text = event.output
        self._show_code(event.code)
        if text:
            self._ended.append(text if text.endswith("\n") else text + "\n")
        if event.exit_code:
            self._ended.append(f"(exit {event.exit_code})\n")
        self._live = ""
        self.block_seconds += event.seconds
        if self.since is not None:
            self.since = time.monotonic()
        if event.role == "action" and self.reached == _NO_ACTION and not event.exit_code:
            # Step 0 acts with no attempt.
            self.reached = "done"


@dataclass
class StepProgress:
    id: str
    # Tells it apart in the page, where an id such as `2[crm]` wouldn't do.
    number: int
    title: str = ""
    # By host. This machine has no name.
    cells: dict[str, Cell] = field(default_factory=dict)
    # What a person was last asked to do or approve.
    instruction: ev.Instruction | None = None

    @property
    def hosts(self) -> list[str]:
        return [host for host in self.cells if host]

    @property
    def state(self) -> str:
        states = {cell.state for cell in self.cells.values()}
        order = "running", "failed", "waiting", "unfinished", "would act", "done", "skipped", "passed"
        return next((state for state in order if state in states), _NO_ACTION)


class RunProgress:
    def __init__(self, started: ev.RunStarted) -> None:
        self.started = started
        self.ended: ev.RunEnded | None = None
        self.steps: dict[str, StepProgress] = {}
        self.checks: dict[str, ev.Checked] = {}
        self.values: dict[str, str] = {}
        self.awaited: dict[str, ev.Awaited] = {}
        # By host, the step that it was last seen at.
        self._at: dict[str, str] = {}
        self._listed: dict[str, None] = {}
        self._current: str | None = None

    @property
    def shown_steps(self) -> list[StepProgress]:
        """Less those that were only probed, as a removal does before and after its undos."""
        return [step for step in self.steps.values() if step.title or step.state != _NO_ACTION]

    @property
    def went_well(self) -> bool:
        return self.ended is not None and self.ended.outcome in (Outcome.DONE, Outcome.UNCHECKED)

    @property
    def hosts(self) -> list[str]:
        """In the plan's order. A journal lacks that, so there they go by name."""
        seen = {host for step in self.steps.values() for host in step.hosts}
        return [*self._listed, *sorted(seen - self._listed.keys())]

    def add(self, event: ev.Event) -> None:
        match event:
            case ev.RunEnded():
                self.ended = event
                self.stop()
                # A walk says of no step that it has finished.
                for step in self.steps.values() if self.went_well else ():
                    for cell in (it for it in step.cells.values() if it.reached == "acting"):
                        cell.reached = "done"
            case ev.StepStarted():
                self._enter(event.step, "")
                self.steps[event.step].title = event.title
            case ev.HostsStarted():
                self._listed |= dict.fromkeys(event.hosts)
                for host in event.hosts:
                    self._turn_to(event.step).cells.setdefault(host, Cell())
                self._leave("")
            case ev.HostEnded():
                self._leave(event.host)
            case ev.Instruction():
                self._enter(event.step, event.host)
                self.steps[event.step].instruction = event
            case ev.Problem() if event.severity != "warning" and event.host in self._at:
                cell = self.steps[self._at[event.host]].cells[event.host]
                cell.stopped = "failed" if event.severity == "error" else "waiting"
            case ev.ValueRecorded():
                self.values[f"{event.name} on {event.host}" if event.host else event.name] = event.value
            case ev.Checked() if event.result != BLANK or event.hosts:
                self._checked(event)
            case ev.StillRunning() | ev.Output() | ev.BlockStarted() | ev.BlockEnded() | ev.Remark():
                self._enter(event.step, event.host).add(event)
            case ev.StepActing() | ev.StepFinished() | ev.BranchTaken():
                self._enter(event.step, event.host).add(event)
                self.steps[event.step].title = self.steps[event.step].title or event.title
            case ev.StepSkipped() | ev.StepWouldAct() | ev.Approved() | ev.Confirmed():
                self._enter(event.step, event.host).add(event)
            case ev.Awaited():
                self._enter(event.step, event.host).add(event)
                self.awaited[event.step] = event

    def stop(self) -> None:
        for host in self._at:
            self._leave(host)

    def _checked(self, event: ev.Checked) -> None:
        if not event.host:
            self.checks[event.name] = event
        # Rows are written once their step is over, so they don't set it running again.
        host = event.host.removesuffix(event.within).rstrip()
        if event.step in self.steps and (cell := self.steps[event.step].cells.get(host)):
            cell.add(event)

    def _turn_to(self, name: str) -> StepProgress:
        if name != self._current:
            # A journal doesn't say when a step ends, but a run is at one step at a time.
            self.stop()
            self._current = name
            step = self.steps.setdefault(name, StepProgress(name, len(self.steps)))
            if step.state == _NO_ACTION:
                # A step may be probed long before its turn, which is where it belongs.
                self.steps[name] = self.steps.pop(name)
        return self.steps[name]

    def _enter(self, step: str, host: str) -> Cell:
        cell = self._turn_to(step).cells.setdefault(host, Cell())
        self._at[host] = step
        if cell.since is None:
            cell.since = time.monotonic()
        return cell

    def _leave(self, host: str) -> None:
        if host in self._at:
            self.steps[self._at[host]].cells[host].since = None


class Progress:
    """One command, which may run the plans that its plan requires too."""

    def __init__(self, events: Iterable[ev.Event] = ()) -> None:
        self.runs: list[RunProgress] = []
        self.problems: list[ev.Problem] = []
        self.notes: list[str] = []
        for event in events:
            self.add(event)

    def add(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.runs.append(RunProgress(event))
                return
            case ev.Note():
                self.notes.append(event.text)
            case ev.Problem():
                self.problems.append(event)
        under_way = (run for run in reversed(self.runs) if not run.ended)
        # A journal's events don't name their plan.
        if run := next((run for run in under_way if event.plan in ("", run.started.plan)), None):
            run.add(event)

    def stop(self) -> None:
        for run in self.runs:
            run.stop()

    def name_steps(self, deployment: Deployment) -> None:
        """A journal names only the steps that acted. The plan has the rest, unless it has been edited."""
        plans = deployment.plan, *deployment.plan.used
        titles = {step.id: step.title for plan in plans for step in (*plan.all_steps, *plan.rollback)}
        current = digest_with_used(deployment)
        for run in (run for run in self.runs if run.started.digest == current):
            for step in run.steps.values():
                step.title = step.title or titles.get(without_items(step.id), "")

    @property
    def outcome(self) -> str:
        """Once it is over."""
        main = self.main
        if main and not main.went_well:
            return main.ended.outcome if main.ended else "not ended"
        if any(problem.severity == "error" for problem in self.problems):
            return Outcome.FAILED if main else Outcome.REFUSED
        return main.ended.outcome if main and main.ended else Outcome.UNCHECKED

    @property
    def main(self) -> RunProgress | None:
        """The run that sums the command up. A Finally that went well says nothing of its pass."""
        telling = [run for run in self.runs if run.started.verb != "finally" or not run.went_well]
        failed = [run for run in telling if not run.went_well]
        return next(reversed(failed or telling or self.runs), None)
