"""Running one block: its output, and its Expected paragraph."""

import signal
import time
from collections.abc import Mapping
from typing import NamedTuple

from director.plan.matching import Match, match
from director.plan.model import Block, Role
from director.run.bash.shell import Job, Result
from director.run.output.capture import Capture, for_journal
from director.run.session import Session
from director.run.steps.active import ActiveStep, require_runnable
from director.run.steps.values import record_values
from director.state import events as ev

CHECK_TIMEOUT = 300.0
WITHHELD = "(output withheld: the block's variables couldn't be read back, so its secrets are unknown)"

_OBSERVED_LINES = 3


class Outcome(NamedTuple):
    # Why the block didn't pass; empty when it did.
    failure: str
    observed: str
    # It couldn't give an answer at all: a missing command, a signal or a timeout.
    broken: bool = False
    shell: Result | None = None


def run_block(
    session: Session, active: ActiveStep, block: Block, pinned: Mapping[str, str] | None = None
) -> Outcome:
    step, shell, masker = active.step, session.shell, session.masker
    session.interrupts.check()
    require_runnable(session, step, block)
    if block.tty:
        require_terminal(session, active, block)
        session.save()

    started = time.monotonic()
    capture = Capture(
        masker, lambda text: session.emit(ev.Output(step.id, text, block.tty)), keep_escapes=block.tty
    )
    timeout = block.timeout or (None if block.role is Role.ACTION else CHECK_TIMEOUT)

    def tick() -> None:
        session.emit(ev.StillRunning(step.id))

    result = shell.run(Job(block.code, timeout, capture.feed, tick, block.tty, pinned or {}))
    session.ran.add(block)
    masker.learn(shell.values)
    output = capture.finish()
    masked = masker.mask(output) if result.state_read or not output else WITHHELD
    seconds = round(time.monotonic() - started, 3)
    session.emit(
        ev.BlockEnded(step.id, block.line, block.role, result.exit_code, seconds, for_journal(masked))
    )
    interrupted = result.interrupted or bool(session.interrupts.received and result.exit_code)

    found = Match(_bad_exit(result, timeout), [])
    if block.expected and not found.failure:
        found = match(block.expected, output, shell.values, clipped=capture.clipped)
    record_values(session, active, passed=not (found.failure or interrupted))
    if interrupted:
        raise KeyboardInterrupt
    if found.lines and result.state_read:
        observed = masker.mask("\n".join(found.lines))
    else:
        observed = _end_of(masked) or found.failure or "exit 0"
    return Outcome(
        found.failure, masker.mask(observed), result.timed_out or _is_broken(result.exit_code), result
    )


def require_terminal(session: Session, active: ActiveStep, block: Block) -> None:
    if not session.console.interactive:
        raise session.wait(active.step, block.line, "a terminal", f"Run {session.command()} in one.")


def _is_broken(exit_code: int) -> bool:
    return exit_code in (126, 127) or 128 < exit_code < 128 + signal.NSIG


def _bad_exit(result: Result, timeout: float | None) -> str:
    code = result.exit_code
    if result.timed_out:
        return f"timed out after {timeout:g} s"
    if code in (126, 127):
        return f"exit {code}: a command {'was not found' if code == 127 else 'could not be run'}"
    if _is_broken(code):
        return f"exit {code}: ended by signal {code - 128}"
    return f"exit {code}" if code else ""


def _end_of(output: str) -> str:
    """As many of the last lines as a table cell holds."""
    lines = [line for line in output[-2000:].splitlines() if line.strip()][-_OBSERVED_LINES:]
    while len(lines) > 1 and sum(map(len, lines)) > 190:
        del lines[0]
    text = "\n".join(lines)
    return text if len(text) < 200 else "…" + text[-190:]
