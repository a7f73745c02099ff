"""What a person is told of runs that nobody is looking at."""

import os
import shlex
from collections.abc import Sequence

from director.common.errors import DirectorError
from director.host.notify import Kind, check_url, flush, notify
from director.plan.diagnostics import Diagnostic
from director.run.ports import ANSWER, Ports, is_answered
from director.run.runner import RunResult
from director.state.lock import whoami
from director.state.model import Check, LiveState, Outcome, Pending, Verdict

_MOST_CHECKS = 10


class Notifier:
    """Sends to `url`, else to the secret `notify-url`. What goes wrong is a warning, given once."""

    def __init__(self, url: str | None, env: str, ports: Ports) -> None:
        self._url, self._env, self._ports = url, env, ports
        self._trouble: str | None = None

    def send(self, title: str, lines: Sequence[str], kind: Kind) -> None:
        body = "\n".join([*lines, f"From {whoami()}."])
        self._note(notify(title, body, self._url, self._env, kind=kind))

    def send_kept(self) -> None:
        self._note(flush(self._url, self._env))

    def check(self) -> None:
        """So that a bad URL shows before the day that it is needed."""
        try:
            if self._url:
                check_url(self._url)
        except DirectorError as error:
            self._ports.report(Diagnostic(f"--notify won't work: {error}", severity="warning"))

    def tell_of(self, verb: str, results: Sequence[RunResult]) -> None:
        """One message for a command, however many of its plans waited or failed."""
        stopped = [result for result in results if result.exit_code]
        if not stopped:
            self.check()
            self.send_kept()
            return
        names = f"{stopped[0].plan} and {len(stopped) - 1} more" if len(stopped) > 1 else stopped[0].plan
        waiting = all(it.outcome is Outcome.WAITING for it in stopped)
        word = "is waiting" if waiting else "failed"
        lines = []
        for result in stopped:
            lines += [f"{result.plan}: {result.summary}".removeprefix(": ")]
            lines += particulars(result.plan, result.state, waiting=result.outcome is Outcome.WAITING)
        self.send(" ".join(filter(None, [verb, names, word])), lines, "warning" if waiting else "failure")

    def _note(self, trouble: str | None) -> None:
        if trouble and trouble != self._trouble:
            self._ports.report(Diagnostic(f"a notification wasn't sent: {trouble}", severity="warning"))
        self._trouble = trouble


def particulars(record: str, state: LiveState, *, waiting: bool) -> list[str]:
    """Taken from Live State, which is masked already."""
    failing = [f"FAIL {check.name}" for check in failing_checks(state)]
    lines = failing[:_MOST_CHECKS]
    if len(failing) > _MOST_CHECKS:
        lines.append(f"and {len(failing) - _MOST_CHECKS} more")
    if waiting:
        lines += [f"To go on: {approve_command(record, *found)}" for found in unanswered(state).items()]
    return lines


def failing_checks(state: LiveState) -> list[Check]:
    return [check for check in state.checks if check.result == Verdict.FAIL]


def unanswered(state: LiveState) -> dict[str, Pending]:
    """What waits for a person, by step."""
    return {at.step: gate for at, gate in state.pending.items() if not (is_answered(gate) or gate.used)}


def approve_command(record: str, step: str, gate: Pending) -> str:
    """An environment's record stands for the plan in that environment."""
    answer = ["--set", f"{gate.shown}=VALUE"] if gate.kind == ANSWER else []
    return shlex.join(["director", "approve", record, step, *answer])


def is_nested() -> bool:
    """Whether a plan's block started this command. That plan's own run tells of its failure."""
    return "DIRECTOR_PLAN" in os.environ
