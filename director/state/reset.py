"""Returning a plan to a clean template."""

from collections.abc import Callable
from contextlib import closing

from director.plan.diagnostics import Diagnostic, Refusal
from director.state import events as ev
from director.state.journal import Journal
from director.state.lock import hold_lock, whoami
from director.state.model import Leftover, LiveState, Outcome, Status
from director.state.plan_file import PlanFile
from director.state.recovery import catch_up, timestamp


def template_of(file: PlanFile) -> bytes:
    """The plan's bytes with no trace of a run."""
    if not file.section.exists:
        return file.source.encode(file.source.raw_lines)
    return file.section.splice(_clean(file.state), resetting=True)


def reset(file: PlanFile, *, force: bool, agrees: Callable[[list[str]], bool]) -> None:
    """`agrees` is shown whatever the plan made and would no longer name."""
    file.require_writable()
    with hold_lock(file, "reset"):
        file.refresh()
        catch_up(file)
        dropped = _claims(file.state)
        if file.state.up and not force:
            message = "the plan is up, and a reset would forget what it made"
            fix = f"Run `director teardown {file.name}` first, or reset a copy. --force resets it anyway."
            raise Refusal(Diagnostic(message, "\n".join([*dropped, fix]), file.name), exit_code=1)
        if dropped and not agrees(dropped):
            fix = "Remove those first, or add --force to forget them."
            raise Refusal(Diagnostic("nothing was changed", fix, file.name, severity="waiting"), exit_code=3)
        if not file.section.exists:
            return
        with closing(Journal.begin(file, "reset")) as journal:
            journal.append(ev.RunStarted(file.name, "reset", whoami(), timestamp(), file.state.status))
            file.save(_clean(file.state), resetting=True)
            journal.append(ev.RunEnded(Outcome.DONE, Status.NOT_CREATED, "reset to a template", timestamp()))
            journal.append(ev.Saved(file.state.digest(), final=True))


def _claims(state: LiveState) -> list[str]:
    held = (
        Leftover(at.step, record.title, thing.claim, thing.shown, at.host)
        for at, record, thing in state.things()
        if thing.owned and not thing.left
    )
    return [f"• {entry}" for entry in (*held, *state.left_behind)]


def _clean(state: LiveState) -> LiveState:
    return LiveState(checks=[check.blank() for check in state.checks])
