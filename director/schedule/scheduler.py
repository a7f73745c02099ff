"""Running a task for each deployment, `--jobs` at a time, each after those that it waits for."""

from collections.abc import Callable, Generator, Sequence
from queue import SimpleQueue
from threading import Thread

from director.plan.diagnostics import Refusal
from director.run.deployment import Deployment
from director.run.ports import Ports
from director.run.runner import RunResult
from director.state.model import Outcome

# A task yields the deployments that must end before it goes on, and is sent their results.
Waiting = Generator[Sequence[Deployment], dict[Deployment, RunResult], RunResult]
Task = Callable[[Deployment], Waiting]

_Step = Sequence[Deployment] | RunResult | BaseException


class Scheduler:
    """Nothing recurses, so a chain may be of any length.

    With `keep_going` a failure stops only the tasks that wait for it, and a Refusal is reported like any
    failure. Without it, nothing starts after a failure, and a Refusal is raised.
    """

    def __init__(self, task: Task, ports: Ports, *, jobs: int = 1, keep_going: bool = False) -> None:
        self._task, self._ports, self._jobs = task, ports, jobs
        self._keep_going = keep_going or jobs > 1
        self.results: dict[Deployment, RunResult] = {}
        self._tasks: dict[Deployment, Waiting] = {}
        self._waiting: dict[Deployment, Sequence[Deployment]] = {}
        # The last is taken first, so that a plan's requirements come straight before it.
        self._wanted: list[Deployment] = []
        self._ended: SimpleQueue[tuple[Deployment, _Step]] = SimpleQueue()
        self._running = 0
        self._halt: RunResult | None = None
        self._error: BaseException | None = None

    def run(self, roots: Sequence[Deployment]) -> list[RunResult]:
        self._wanted = list(reversed(roots))
        while True:
            while self._running < self._jobs and not self._error and self._start_one():
                pass
            if not self._running:
                break
            self._running -= 1
            self._take(*self._ended.get())
        if self._error:
            raise self._error
        return [self.results[root] for root in roots]

    def _start_one(self) -> bool:
        ready = (
            task
            for task in reversed(self._waiting)
            if all(need in self.results for need in self._waiting[task])
        )
        if deployment := next(ready, None):
            return self._resume(deployment)
        while self._wanted:
            deployment = self._wanted.pop()
            if deployment in self._tasks or deployment in self.results:
                continue
            if self._ports.cancel.signals or self._halt:
                outcome = self._halt.outcome if self._halt else Outcome.INTERRUPTED
                self.results[deployment] = RunResult.without_run(deployment, outcome, "it was not started")
                return True
            self._tasks[deployment] = self._task(deployment)
            return self._advance(deployment, None)
        # What is left waits in a cycle, which only teardown puts up with.
        return bool(self._waiting) and not self._running and self._resume(next(iter(self._waiting)))

    def _resume(self, deployment: Deployment) -> bool:
        needs = self._waiting.pop(deployment)
        return self._advance(deployment, {need: self.results[need] for need in needs if need in self.results})

    def _advance(self, deployment: Deployment, sent: dict[Deployment, RunResult] | None) -> bool:
        def work() -> None:
            task = self._tasks[deployment]
            step: _Step
            try:
                step = next(task) if sent is None else task.send(sent)
            except StopIteration as end:
                step = end.value
            except BaseException as error:
                step = error
            self._ended.put((deployment, step))

        self._running += 1
        if self._jobs > 1:
            Thread(target=work).start()
        else:
            work()
        return True

    def _take(self, deployment: Deployment, step: _Step) -> None:
        if isinstance(step, Refusal) and self._keep_going:
            step = RunResult.refused(deployment.name, step, self._ports)
        if isinstance(step, BaseException):
            self._error = self._error or step
        elif isinstance(step, RunResult):
            self.results[deployment] = step
            if step.exit_code and (not self._keep_going or step.outcome is Outcome.INTERRUPTED):
                self._halt = self._halt or step
        else:
            self._waiting[deployment] = step
            self._wanted += reversed(step)


def exit_code(results: Sequence[RunResult]) -> int:
    """An interruption comes before a failure, and a failure before a wait."""
    codes = [result.exit_code for result in results if result.exit_code]
    return 130 if 130 in codes else min(codes, default=0)
