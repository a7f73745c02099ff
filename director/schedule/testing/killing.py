"""An apply that is really killed, and so runs in a process of its own: this module, as a program."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from director.common.cancel import Cancel
from director.common.retry import wait_until
from director.run.ports import Options, Ports, Unattended, by_flag
from director.run.step import StepRun
from director.schedule import applying
from director.schedule.testing.trial import Trial
from director.state import events as ev
from director.state.lock import is_held

# On other hosts the step's action may still be going, and their shells share the lock.
_LONGEST_WAIT = 30 * 60


def apply_until_killed(trial: Trial, step: str) -> int | None:
    """The process dies as the step's last action ends. If it never got there, this gives its exit code."""
    options, cancel = trial.options, trial.ports.cancel
    order = {"plan": str(trial.path), "record": trial.deployment.name, "step": step, "env": options.env}
    lists = {"sets": dict(options.sets), "confirm": [*options.confirm], "skip": [*options.skip]}
    trial.begin_apply()
    command = [sys.executable, "-P", "-m", __name__]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=trial.ports.environ, process_group=0
    ) as child:
        assert child.stdin
        with child.stdin:
            child.stdin.write(json.dumps(order | lists).encode())
        wait_until(lambda: child.poll() is not None or cancel.signals, float("inf"))
        child.terminate()
    wait_until(lambda: not is_held(trial.deployment.file) or cancel.signals[1:], _LONGEST_WAIT)
    cancel.check()
    return None if child.returncode == -signal.SIGKILL else child.returncode


def _main() -> int:
    order = json.load(sys.stdin)
    fatal: set[tuple[str, str, int]] = set()

    def perform(run: StepRun) -> None:
        if run.starts and (run.site.run.deployment.name, run.step.id) == (order["record"], order["step"]):
            fatal.update((order["record"], run.step.id, it.line) for it in run.active.actions[-1:])
        run.perform()

    def emit(event: ev.Event) -> None:
        ended = isinstance(event, ev.BlockEnded) and (event.plan, event.step, event.line) in fatal
        # A last action in a branch that doesn't hold never runs.
        if ended or (isinstance(event, ev.StepFinished) and fatal):
            os.kill(os.getpid(), signal.SIGKILL)

    confirm, skip = frozenset(order["confirm"]), frozenset(order["skip"])
    options = Options(order["sets"], order["env"], yes=True, confirm=confirm, skip=skip, with_deps=True)
    with closing(Cancel()) as cancel:
        signal.signal(signal.SIGTERM, lambda number, _: cancel.trip(number))
        ports = Ports(Unattended(emit), cancel, approvers=(by_flag,), perform=perform, shared=False)
        return applying.apply([Path(order["plan"])], options, ports)[0].exit_code


if __name__ == "__main__":
    sys.exit(_main())
