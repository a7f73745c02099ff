"""`director approve`: answering a gate or a confirmation for a later run, which may be someone else's."""

from director.run.context import End, Site, Verb
from director.run.ports import GATE, Gate, at_terminal
from director.state import events as ev
from director.state.journal import read_run, run_files
from director.state.model import LiveState, Outcome, Pending


def waiting_at(state: LiveState, step: str) -> dict[str, Pending]:
    """What the step waits for, by host."""
    return {at.host: gate for at, gate in state.pending.items() if at.step == step}


def _approve(site: Site) -> End:
    run, console = site.run, site.run.ports.console
    (step,) = run.options.approve
    waiting = waiting_at(run.state, step)
    for gate in waiting.values():
        site.emit(ev.Instruction(step, gate.text, [*gate.shown.splitlines(), *_diff(site, gate)]))
    how = "--yes"
    if not run.options.yes:
        answer = at_terminal(
            Gate(step, GATE, "", None, "Type go to approve this, or no to stop: "), run.options, console
        )
        if not (answer and answer.granted):
            site.emit(ev.Note(f"To approve it, run {run.command(step, '--yes')}, or type go in a terminal."))
            return End(Outcome.WAITING, f"step {step} was not approved")
        how = answer.how
    given = f"director approve by {run.started.who}, {how}"
    for host, gate in waiting.items():
        run.log.emit(ev.Awaited(step, gate.kind, gate.digest, gate.text, gate.shown, given), host)
    return End(Outcome.DONE, f"step {step} is approved for the next run, as it was shown")


def _diff(site: Site, gate: Pending) -> list[str]:
    """The plan never holds it, so only the machine that reached the gate can show it."""
    for path in reversed(run_files(site.run.deployment.file)):
        for event in read_run(path) if gate.digest.encode() in path.read_bytes() else ():
            if isinstance(event, ev.Awaited) and event.digest == gate.digest and event.diff:
                return event.diff.splitlines()
    return ["# `--dry-run` shows how its files would change"] if "# writes " in gate.shown else []


APPROVE = Verb("approve", _approve)
