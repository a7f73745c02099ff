"""The commands that the page has started. Each has a thread of its own, so it outlives its tab."""

import os
import signal
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path

from director.common.cancel import Cancel
from director.common.errors import DirectorError
from director.plan.diagnostics import Diagnostic, Refusal
from director.run.ports import Answer, Console, Gate, Options, Ports, Unattended, problem_event
from director.run.runner import RunResult
from director.run.verbs.apply import RUN
from director.schedule import applying, commands
from director.schedule.notices import Notifier
from director.schedule.testing import prove
from director.schedule.testing.proof import Proof
from director.state import events as ev
from director.web.progress import Progress

TEST = "test"

_KEPT = 50
# Any other verb outdates the orders that had stopped in its plan.
_LEAVE_THE_RECORD = ("dry run", "verify", TEST)

VERBS: dict[str, Callable[[Sequence[Path], Options, Ports], list[RunResult]]] = {
    "dry run": lambda paths, options, ports: applying.apply(paths, replace(options, dry_run=True), ports),
    "apply": applying.apply,
    "run": partial(applying.apply, verb=RUN),
    "verify": commands.verify,
    "update": commands.update,
    "rollback": commands.rollback,
    "teardown": commands.teardown,
}


ON_THE_PAGE = "on the page"


@dataclass(frozen=True)
class Order:
    """What the form asked for."""

    path: Path
    verb: str
    options: Options
    # Typed secrets. They reach the run as the environment's would, and are kept nowhere else.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    # A test's gates are in no record, so it is started again with the digest of the one that was approved.
    approved: str = ""

    def again(self) -> "Order":
        """Going on with a pass must not begin it anew."""
        return replace(self, options=replace(self.options, restart=False, resume=False), approved="")


@dataclass(frozen=True)
class Reply:
    """A person's answer to a gate or a question. It holds only for what they were shown."""

    path: Path
    options: Options
    step: str
    digest: str
    granted: bool

    def approver(self, gate: Gate, _: Options, console: Console) -> Answer | None:
        if gate.digest == self.digest:
            return Answer(self.granted, ON_THE_PAGE)
        changed = Diagnostic("the gate has changed since the page showed it", "Review it again.")
        console.emit(problem_event(changed))
        return None


class Job:
    """A reply, an order, or a reply and then the order that had stopped at its gate."""

    def __init__(self, number: int, order: Order | None, reply: Reply | None) -> None:
        subject = order or reply
        assert subject
        self.number, self.plan, self.env = number, subject.path.name, subject.options.env
        self.verb = order.verb if order else "approve" if reply and reply.granted else "decline"
        # Dropped, with its secrets, once there is nothing to go on with.
        self.order = order
        self.running = True
        self.progress = Progress()
        # A test's result; and by digest, the gates that it had no approval for.
        self.proof: Proof | None = None
        self.unapproved: dict[str, ev.Instruction] = {}
        self._instruction: ev.Instruction | None = None
        # Held to change or read `progress`, and to trip a token that is about to be closed.
        self.lock = threading.RLock()
        self._cancel, self._passed_on = Cancel(), 0

    def cancel(self, number: int = signal.SIGINT) -> None:
        """As at a terminal, the first asks its blocks to stop, and the second kills them."""
        with self.lock:
            if self.running:
                self._cancel.trip(number)

    @property
    def cancelled(self) -> bool:
        return bool(self._cancel.signals)

    @property
    def outcome(self) -> str:
        if not self.proof:
            return self.progress.outcome
        return {0: "passed", 3: "waiting", 130: "interrupted"}.get(self.proof.exit_code, "unproven")

    def pass_on(self, signals: Sequence[int]) -> None:
        """Those of the server's signals that it hasn't had yet."""
        for number in signals[self._passed_on :]:
            self._passed_on += 1
            self.cancel(number)

    def work(self, order: Order | None, reply: Reply | None) -> None:
        ports, finished = Ports(Unattended(self._add), self._cancel), False
        try:
            if reply:
                asking = replace(ports, approvers=(reply.approver,))
                if commands.approve(reply.path, reply.step, reply.options, asking).exit_code:
                    return
            if order:
                ports = replace(ports, environ={**os.environ, **order.secrets})
                finished = self._test(order, ports) if order.verb == TEST else self._run(order, ports)
        except Refusal as refusal:
            for problem in refusal.diagnostics:
                ports.report(problem)
        except (DirectorError, OSError) as error:
            ports.report(Diagnostic(str(error)))
        except KeyboardInterrupt:
            ports.report(Diagnostic("it was cancelled"))
        except Exception as error:
            ports.report(Diagnostic(f"a bug in Director ({type(error).__name__})"))
            if os.environ.get("DIRECTOR_DEBUG"):
                raise
        finally:
            with self.lock:
                self.running = False
                self._cancel.close()
                self.progress.stop()
                if finished:
                    self.order = None

    def _run(self, order: Order, ports: Ports) -> bool:
        results = VERBS[order.verb]([order.path], order.options, ports)
        if order.verb != "dry run" and not self.cancelled:
            # Its tab may be closed by now.
            Notifier(None, self.env, ports).tell_of(order.verb, results)
        return not any(result.exit_code for result in results)

    def _test(self, order: Order, ports: Ports) -> bool:
        def approver(gate: Gate, *_: object) -> Answer | None:
            if gate.digest == order.approved:
                return Answer(True, ON_THE_PAGE)
            with self.lock:
                assert self._instruction
                self.unapproved[gate.digest] = self._instruction
            return None

        (self.proof,) = prove([order.path], order.options, replace(ports, approvers=(approver,)))
        return not (self.proof.exit_code or self.unapproved)

    def _add(self, event: ev.Event) -> None:
        with self.lock:
            if isinstance(event, ev.Instruction):
                self._instruction = event
            self.progress.add(event)


class Jobs:
    def __init__(self) -> None:
        self.closed = False
        self._jobs: dict[int, Job] = {}
        self._numbers, self._lock = count(1), threading.Lock()

    def start(self, order: Order | None, reply: Reply | None = None) -> Job:
        with self._lock:
            if self.closed:
                raise Refusal(Diagnostic("the server is stopping", "Start it again with `director serve`."))
            job = Job(next(self._numbers), order, reply)
            if order and order.verb not in _LEAVE_THE_RECORD:
                for other in self._jobs.values():
                    if (other.plan, other.env) == (job.plan, job.env) and not other.running:
                        other.order = None
            ended = [number for number, other in self._jobs.items() if not other.running]
            for number in ended[:-_KEPT]:
                del self._jobs[number]
            self._jobs[job.number] = job
            threading.Thread(target=job.work, args=(order, reply)).start()
        return job

    def close(self) -> bool:
        """Start no more. Returns whether any is still running."""
        with self._lock:
            self.closed = True
        return bool(self.running())

    def newest_first(self) -> list[Job]:
        with self._lock:
            return list(reversed(self._jobs.values()))

    def running(self) -> list[Job]:
        return [job for job in self.newest_first() if job.running]

    def get(self, number: str) -> Job:
        for job in self.newest_first():
            if str(job.number) == number:
                return job
        raise Refusal(Diagnostic("this server no longer has that run", "Look for it under History."))

    def of_run(self, run: str) -> Job | None:
        """The job that is at this run, or ended with it."""
        for job in self.newest_first():
            if any(last.started.run == run for last in job.progress.runs[-1:]):
                return job
        return None

    def stopped_at(self, record: str, step: str, digests: Collection[str]) -> Job | None:
        """The job that could go on, once that gate is answered."""
        for job in self.newest_first():
            for run in job.progress.runs if job.order and not job.running else ():
                gate = run.awaited.get(step)
                if run.started.plan == record and gate and gate.digest in digests:
                    return job
        return None
