"""`director approve`: answering a gate, a confirmation or a question for a later run, anyone's."""

import shlex
import time
from collections.abc import Mapping

from director.common.errors import DirectorError
from director.common.secret_shapes import is_secret_name
from director.common.text import digest
from director.plan.diagnostics import Diagnostic
from director.plan.ids import items_in, with_items, without_items
from director.run.context import End, Site, Stop, Verb
from director.run.ports import ANSWER, GATE, Gate
from director.run.signatures import AllowedSigners, approval_of
from director.run.signed_gates import awaited, standing, with_tally
from director.run.values import MAX_VALUE, is_text
from director.state import events as ev
from director.state.journal import read_run, run_files
from director.state.model import LiveState, Outcome, Pending, Signature
from director.state.plan_file import PlanFile
from director.state.recovery import timestamp


def waiting_at(state: LiveState, step: str) -> dict[str, Pending]:
    """What the step waits for, by host."""
    return {at.host: gate for at, gate in state.pending.items() if at.step == step}


def digest_of(waiting: Mapping[str, Pending]) -> str:
    """Stands for all that a step's gates show. A question has no digest of its own."""
    return " ".join(sorted({gate.digest or digest([gate.text, gate.shown]) for gate in waiting.values()}))


def diff_of(file: PlanFile, gate: Pending) -> list[str]:
    """The plan never holds it, so only the machine that reached the gate can show it."""
    for path in reversed(run_files(file)):
        for event in read_run(path) if gate.digest.encode() in path.read_bytes() else ():
            if isinstance(event, ev.Awaited) and event.digest == gate.digest and event.diff:
                return event.diff.splitlines()
    return ["# `--dry-run` shows how its files would change"] if "# writes " in gate.shown else []


def _approve(site: Site) -> End:
    run, options = site.run, site.run.options
    (step,) = options.approve
    waiting = waiting_at(run.state, step)
    signed = [gate for gate in waiting.values() if gate.kind == GATE and run.deployment.plan.approvers]
    asked = {gate.shown for gate in waiting.values() if gate.kind == ANSWER}
    label = _label_of_answer(site, step, asked) if asked or options.sets else ""
    _require_fit(site, step, signed)
    for gate in waiting.values():
        lines = [] if asked else [*gate.shown.splitlines(), *diff_of(run.deployment.file, gate)]
        site.emit(ev.Instruction(step, gate.text, lines))
    how = "--set" if asked else "--yes"
    if not options.yes:
        act = f"sign this for {run.deployment.name}" if signed else "approve this"
        question = Gate(step, GATE, digest_of(waiting), None, f"Type go to {act}, or no to stop: ")
        # Flags and earlier approvals come first in the list, and the person last.
        answer = run.ports.approvers[-1](question, options, run.ports.console)
        if not (answer and answer.granted):
            site.emit(ev.Note(f"To approve it, run {run.command(step, '--yes')}, or type go in a terminal."))
            return End(Outcome.WAITING, f"step {step} was not approved")
        how = answer.how
    if asked:
        return _answer(site, step, label, how)
    expires = timestamp(time.time() + options.valid_for) if options.valid_for else ""
    summary = f"step {step} is approved for the next run, as it was shown"
    for host, gate in waiting.items():
        if gate in signed:
            answered = _sign(site, step, gate, expires)
            summary = summary if answered.given else f"step {step} is signed, and waits for more signatures"
        else:
            answered = gate._replace(given=f"director approve by {run.started.who}, {how}", expires=expires)
        run.log.emit(awaited(step, answered), host)
    return End(Outcome.DONE, f"{summary}, until {expires}" if expires else summary)


def _label_of_answer(site: Site, step: str, asked: set[str]) -> str:
    """The name that the step records its answer under. Only what it is asking for can be set."""
    run, sets = site.run, site.run.options.sets
    if not asked:
        raise _refusal(site, f"step {step} is asking no question", "Leave out --set.")
    # Hosts may have got to different questions.
    name = min(asked & sets.keys() or asked)
    if is_secret_name(name):
        raise _refusal(site, f"step {step} waits for a secret", "Run the plan in a terminal.")
    if sets.keys() != {name} or not sets[name].strip():
        command = run.command(step, "--set", f"{name}=VALUE")
        raise _refusal(site, f"step {step} waits for an answer", f"Give it with {command}.")
    if len(sets[name]) > MAX_VALUE or not is_text(sets[name]):
        why = f"the answer is not UTF-8 text of at most {MAX_VALUE:,} characters"
        raise _refusal(site, why, "Give an id or a path in its place.")
    for plan in (run.plan, *run.plan.used):
        for written in (it for it in plan.all_steps if it.id == without_items(step)):
            for value in (it for record in written.records for it in record.values):
                if value.variable == name and name in (ask.name for ask in written.asks):
                    return with_items(value.name, items_in(step))
    raise _refusal(site, f"step {step} no longer asks for {name}", "Run the plan as far as it again.")


def _answer(site: Site, step: str, label: str, how: str) -> End:
    """It is recorded as the step would record it, and a step doesn't ask for what it has on record."""
    run = site.run
    ((name, text),) = run.options.sets.items()
    if run.masker.mask(text) != text:
        text = run.vault.keep(label, text, None)
    for host, gate in waiting_at(run.state, step).items():
        if (gate.kind, gate.shown) == (ANSWER, name):
            run.log.emit(awaited(step, gate._replace(given=how)), host)
            run.log.emit(ev.ValueRecorded(label, text, step), host)
    return End(Outcome.DONE, f"step {step} has its answer, for the next run")


def _require_fit(site: Site, step: str, signed: list[Pending]) -> None:
    run = site.run
    if signed and run.options.key is None:
        command = shlex.join(["director", "approve", *run.deployment.arguments, step])
        raise _refusal(site, f"step {step} needs a signature", f"Run `{command}` where your key is.")
    if not all(gate.wait for gate in signed):
        raise _refusal(site, "this gate is not ready to be signed", "Run the plan as far as the gate again.")
    if run.options.key and not signed:
        why = "only a gate of a plan with Approvers is signed"
        raise _refusal(site, why, "Leave out --key, or add > **Approvers** `FILE` under the title.")


def _sign(site: Site, step: str, gate: Pending, expires: str) -> Pending:
    """A person's new signature takes the place of their old one."""
    run, now = site.run, timestamp()
    approval = approval_of(run.deployment, run.state, step, gate)
    try:
        signers = AllowedSigners.of(run.deployment)
        assert signers
        unsigned = Signature(time=now, expires=expires)
        own = signers.sign(approval, unsigned, run.options.key or "", asking=run.ports.console.interactive)
    except DirectorError as error:
        run.ports.cancel.check()
        raise _refusal(site, str(error), "Nothing was approved.") from None
    signatures = (*(it for it in gate.signatures if it.signer != own.signer), own)
    tally = signers.tally(approval._replace(signatures=signatures), now)
    site.emit(ev.Note(standing(gate, tally, signers)))
    return with_tally(gate._replace(signatures=signatures), tally)


def _refusal(site: Site, why: str, fix: str) -> Stop:
    return Stop(Outcome.REFUSED, f"refused: {why}", Diagnostic(why, fix, site.run.deployment.name))


APPROVE = Verb("approve", _approve)
