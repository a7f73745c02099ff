"""Running one block: its output, its exit code, and its Expected paragraph."""

import signal
import time
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from director.plan.matching import Match, match
from director.plan.model import Block, Role, Step
from director.plan.script import Script
from director.plan.template import fill, variables_in
from director.run.active import ActiveStep, require_runnable
from director.run.capture import Capture, for_journal
from director.run.context import Site, Stop
from director.shell.shell import Job, Result, Unreachable
from director.shell.state import quote
from director.state import events as ev

CHECK_TIMEOUT = 300.0
WITHHELD = "(output withheld: the block's variables couldn't be read back, so its secrets are unknown)"

_OBSERVED_LINES = 3


class Lost(Stop):
    """A host couldn't be reached, or stopped answering, so nothing is known of it."""

    started = True
    # Waiting may mend it, as it won't a password that sudo has refused.
    may_return = True


class BlockResult(NamedTuple):
    # Why the block didn't pass; empty when it did.
    failure: str
    observed: str
    # It couldn't give an answer at all: a missing command, a signal or a timeout.
    broken: bool = False
    shell: Result | None = None
    diff: str = ""
    # A signal ended it, so it may have done its work; and that signal was for the whole run.
    cut_off: bool = False
    interrupted: bool = False


def run_block(
    active: ActiveStep,
    block: Block,
    *,
    pinned: Mapping[str, str] | None = None,
    receipt: str = "",
    quiet: bool = False,
) -> BlockResult:
    """An action leaves a `receipt`, and its caller hears of an interruption. `quiet` shows no output."""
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
    if receipt:
        job = _with_receipt(job, active, receipt)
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
    if interrupted and not receipt:
        raise KeyboardInterrupt

    found = Match(result.complaint(job, None if block.interpreter else block.line), [])
    if block.expected and not found.failure:
        found = match(block.expected, output, site.shell.values, clipped=capture.clipped)
    if found.lines and result.state_read:
        observed = run.masker.mask("\n".join(found.lines))
    else:
        observed = _end_of(masked) or found.failure or "exit 0"
    broken = (
        result.timed_out or result.met_empty_value or (_is_broken(result.exit_code) and not result.missing)
    )
    cut_off = interrupted or result.timed_out or is_signal(result.exit_code)
    return BlockResult(found.failure, observed, broken, result, found.diff, cut_off, interrupted)


def ask_shell(site: Site, step: Step, code: str) -> tuple[int, str]:
    """Run some shell of Director's own, which sets nothing, untraced. Gives its exit code and output."""
    output, local = bytearray(), bool(step.blocks) and all(block.local for block in step.blocks)
    script = f"( {{ set +eux +o pipefail; }} 2>/dev/null; builtin eval {quote(code)} ) 2>/dev/null"
    block = Block(step.line, script, Role.OBSERVE, Script(), local=local)
    result = run_job(site, step, block, Job(script, CHECK_TIMEOUT, output.extend))
    if result.interrupted:
        raise KeyboardInterrupt
    return result.exit_code, output.decode(errors="surrogateescape")


def run_job(site: Site, step: Step, block: Block, job: Job) -> Result:
    """Run shell for a block, where and as whom the block says."""
    run, shell = site.run, site.shell
    job = job._replace(local=block.local, sudo=block.sudo, on_secret=partial(run.masker.add, declared=False))
    if job.tty and job.attended:
        run.store.save()
        with run.ports.console.floor():
            if site.machine:
                site.emit(ev.Instruction(step.id, f"The keyboard now goes to the block for {site.host}."))
            result = run.sudo.run(shell, job)
    else:
        result = run.sudo.run(shell, job)
    run.masker.learn({name: shell.values[name] for name in shell.changed if name in shell.values})
    shell.changed.clear()
    if result.needs_password:
        refused = lost(site, step, block.line, *run.sudo.complaint, False)
        refused.may_return = False
        raise refused
    if result.lost:
        run.ports.cancel.check()
        raise lost(site, step, block.line, result.lost, "Once it answers, run this again.", result.started)
    return result


def lost(site: Site, step: Step, line: int, why: str, fix: str, started: bool = True) -> Lost:
    stop = site.run.failure(step, line, why, fix)
    found = Lost(stop.outcome, stop.summary, stop.problem)
    found.started = started
    return found


def log_in_afresh(site: Site, step: Step, line: int, seconds: float) -> None:
    try:
        site.shell.log_in_afresh(seconds, lambda: site.emit(ev.StillRunning(step.id)))
    except Unreachable as error:
        why = f"it didn't come back in time: {error}"
        raise lost(site, step, line, why, "Once it answers, run this again.") from None


def require_terminal(site: Site, step: Step, block: Block) -> None:
    if block.tty and not block.answers and not site.run.ports.console.interactive:
        raise site.run.wait(step, block.line, "a terminal", f"Run {site.run.command()} in one.")


def timeout_of(block: Block) -> float | None:
    """An action has none of its own accord, unless a prompt with no answer could hold it for ever."""
    return block.timeout or (None if block.role is Role.ACTION and not block.answers else CHECK_TIMEOUT)


def is_signal(exit_code: int) -> bool:
    return 128 < exit_code < 128 + signal.NSIG


def with_lookups(site: Site, code: str) -> str:
    """Under a thing's scope, each of its look-ups prints what it printed then."""
    for text in sorted(site.lookups, key=len, reverse=True):
        code = code.replace(text, f"$(printf %s {quote(site.lookups[text])})")
    return code


def _command(site: Site, block: Block) -> str:
    if not block.interpreter:
        return with_lookups(site, block.code)
    names = " ".join(sorted(name for name in site.run.deployment.variables if name in site.shell.values))
    export = f"export {names}; " if names else ""
    return f"( {export}printf %s {quote(block.code)} | {{ {block.interpreter}\n}} )"


def _with_receipt(job: Job, active: ActiveStep, receipt: str) -> Job:
    run = active.site.run
    templates = (value.template for record in active.records for value in record.values)
    keep = tuple(dict.fromkeys(name for template in templates for name in variables_in(template)))
    return job._replace(receipt=receipt, keep=keep, secrets=tuple(run.masker.secrets) if keep else ())


def _is_broken(exit_code: int) -> bool:
    return exit_code in (126, 127) or is_signal(exit_code)


def _end_of(output: str) -> str:
    """As many of the last lines as a table cell holds."""
    lines = [line for line in output[-2000:].splitlines() if line.strip()][-_OBSERVED_LINES:]
    while len(lines) > 1 and sum(map(len, lines)) > 190:
        del lines[0]
    text = "\n".join(lines)
    return text if len(text) < 200 else "…" + text[-190:]
