"""Running one block: its output, its exit code, and its Expected paragraph."""

import signal
import time
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from director.plan.matching import Match, match
from director.plan.model import Block, Role, Step
from director.plan.template import fill, variables_in
from director.run.context import Site, Stop
from director.run.steps.active import ActiveStep, require_runnable
from director.run.steps.capture import Capture, for_journal
from director.run.steps.values import Attempt, record_values
from director.shell.shell import Job, Result
from director.shell.state import quote
from director.state import events as ev
from director.state.model import Cut

CHECK_TIMEOUT = 300.0
WITHHELD = "(output withheld: the block's variables couldn't be read back, so its secrets are unknown)"

_OBSERVED_LINES = 3


class Lost(Stop):
    """A host couldn't be reached, or stopped answering, so nothing is known of it."""

    started = True


class BlockResult(NamedTuple):
    # Why the block didn't pass; empty when it did.
    failure: str
    observed: str
    # It couldn't give an answer at all: a missing command, a signal or a timeout.
    broken: bool = False
    shell: Result | None = None
    diff: str = ""


def run_block(
    active: ActiveStep,
    block: Block,
    *,
    pinned: Mapping[str, str] | None = None,
    attempt: Attempt | None = None,
    quiet: bool = False,
) -> BlockResult:
    """`attempt` is given while the step is acting. `quiet` keeps the output off the screen."""
    site, step, run = active.site, active.step, active.site.run
    run.ports.cancel.check()
    require_runnable(site, step, block)
    require_terminal(site, step, block)
    acting = block.role is Role.ACTION
    raw = block.tty and run.ports.console.interactive

    def show(text: str) -> None:
        if not quiet:
            site.emit(ev.Output(step.id, text, raw))

    capture, started = Capture(run.masker, show, keep_escapes=raw), time.monotonic()
    job = Job(
        _command(site, block),
        timeout_of(block),
        capture.feed,
        lambda: site.emit(ev.StillRunning(step.id)),
        block.tty,
        pinned or {},
        strict=not acting,
        answers=tuple((prompt, fill(reply, site.shell.values)) for prompt, reply in block.answers),
        attended=raw,
    )
    if attempt and acting:
        job = _with_receipt(job, active, attempt)
    result = run_job(site, step, block, job)
    site.ran.add(block)
    output = capture.finish()
    # Masked here as well as on its way out, since clipping might cut a secret in two.
    masked = run.masker.mask(output) if result.state_read or not output else WITHHELD
    seconds, code = round(time.monotonic() - started, 3), "" if job.receipt else block.code
    site.emit(
        ev.BlockEnded(step.id, block.line, block.role, result.exit_code, seconds, for_journal(masked), code)
    )
    interrupted = result.interrupted or bool(run.ports.cancel.signals and result.exit_code)
    if attempt and acting:
        attempt.cut = cut_of(result.exit_code, stopped=interrupted or result.timed_out)

    found = Match(result.complaint(job, None if block.interpreter else block.line), [])
    if block.expected and not found.failure:
        found = match(block.expected, output, site.shell.values, clipped=capture.clipped)
    if not quiet:
        record_values(active, attempt, passed=not (found.failure or interrupted), by=block)
    if interrupted:
        raise KeyboardInterrupt
    if found.lines and result.state_read:
        observed = run.masker.mask("\n".join(found.lines))
    else:
        observed = _end_of(masked) or found.failure or "exit 0"
    broken = (
        result.timed_out or result.met_empty_value or (_is_broken(result.exit_code) and not result.missing)
    )
    return BlockResult(found.failure, observed, broken, result, found.diff)


def run_job(site: Site, step: Step, block: Block, job: Job) -> Result:
    """Run shell for a block, where and as whom the block says."""
    run, shell = site.run, site.shell
    job = job._replace(local=block.local, sudo=block.sudo, on_secret=partial(run.masker.add, released=False))
    if job.tty and job.attended:
        run.store.save()
        with run.ports.console.floor():
            if site.host:
                site.emit(ev.Instruction(step.id, f"The keyboard now goes to the block for {site.host}."))
            result = run.sudo.run(shell, job)
    else:
        result = run.sudo.run(shell, job)
    run.masker.learn({name: shell.values[name] for name in shell.changed if name in shell.values})
    shell.changed.clear()
    if result.needs_password:
        raise lost(site, step, block.line, *run.sudo.complaint, False)
    if result.lost:
        run.ports.cancel.check()
        raise lost(site, step, block.line, result.lost, "Once it answers, run this again.", result.started)
    return result


def lost(site: Site, step: Step, line: int, why: str, fix: str, started: bool = True) -> Lost:
    stop = site.run.failure(step, line, why, fix)
    found = Lost(stop.outcome, stop.summary, stop.problem)
    found.started = started
    return found


def require_terminal(site: Site, step: Step, block: Block) -> None:
    if block.tty and not block.answers and not site.run.ports.console.interactive:
        raise site.run.wait(step, block.line, "a terminal", f"Run {site.run.command()} in one.")


def timeout_of(block: Block) -> float | None:
    """An action has none of its own accord, unless a prompt with no answer could hold it for ever."""
    return block.timeout or (None if block.role is Role.ACTION and not block.answers else CHECK_TIMEOUT)


def cut_of(exit_code: int, *, stopped: bool) -> str:
    """How an action that ended like this was cut short; empty if it ran to its own end."""
    if stopped:
        return Cut.STOPPED
    if exit_code == 128 + signal.SIGKILL:
        return Cut.DIED
    return Cut.STOPPED if 128 < exit_code < 128 + signal.NSIG else ""


def _command(site: Site, block: Block) -> str:
    if not block.interpreter:
        return block.code
    names = " ".join(sorted(name for name in site.run.deployment.variables if name in site.shell.values))
    export = f"export {names}; " if names else ""
    return f"( {export}printf %s {quote(block.code)} | {{ {block.interpreter}\n}} )"


def _with_receipt(job: Job, active: ActiveStep, attempt: Attempt) -> Job:
    run = active.site.run
    templates = (value.template for record in active.records for value in record.values)
    keep = tuple(dict.fromkeys(name for template in templates for name in variables_in(template)))
    return job._replace(receipt=attempt.receipt, keep=keep, secrets=tuple(run.masker.secrets) if keep else ())


def _is_broken(exit_code: int) -> bool:
    return exit_code in (126, 127) or 128 < exit_code < 128 + signal.NSIG


def _end_of(output: str) -> str:
    """As many of the last lines as a table cell holds."""
    lines = [line for line in output[-2000:].splitlines() if line.strip()][-_OBSERVED_LINES:]
    while len(lines) > 1 and sum(map(len, lines)) > 190:
        del lines[0]
    text = "\n".join(lines)
    return text if len(text) < 200 else "…" + text[-190:]
