"""Where a run stops for a person: gates, confirmations, and steps done by hand."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from director.common.masking import MASK
from director.common.secret_shapes import holds_secret
from director.common.text import digest
from director.plan.model import Block, Step
from director.run.context import Site, Stop
from director.run.fingerprints import for_digest, portable, slow_digest
from director.run.ports import (
    AT_TERMINAL,
    CONFIRMATION,
    GATE,
    ROLLBACK_GATE,
    UNSURE_GATE,
    Answer,
    Gate,
    Unattended,
    is_answered,
)
from director.run.scope import looks_secret
from director.run.signed_gates import ask_signers, awaited, default_approvals
from director.run.vault import is_reference
from director.shell.state import Kind
from director.state import events as ev
from director.state.keys import At
from director.state.model import Pending
from director.state.recovery import timestamp

_LONGEST_VALUE = 200
_UNITS = (86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second")
_NOBODY = Unattended(lambda _: None)


class Preview:
    """What a gate shows. An approval is for exactly this, less the values that change by themselves."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.lines: list[str] = []
        # It may hold a file's old text, so it is shown and never put in the plan.
        self.diff: list[str] = []
        self._bound: list[str] = []

    @property
    def digest(self) -> str:
        # A short one would do against accident, but two texts that share it can be found on purpose.
        length = 64 if default_approvals(self._site.run) else 12
        return digest([portable(self._site, line) for line in self._bound], length)

    def add(self, *lines: str) -> "Preview":
        masked = list(map(self._site.run.masker.mask, lines))
        self.lines += masked
        self._bound += masked
        return self

    def bind(self, *texts: str) -> "Preview":
        """An approval is for these too, though they are not shown."""
        self._bound += map(self._site.run.masker.mask, texts)
        return self

    def extend(self, other: "Preview") -> None:
        self.lines += other.lines
        self.diff += other.diff
        self._bound += other._bound

    def add_blocks_at(self, site: Site, blocks: Sequence[Block]) -> "Preview":
        """With the values as that site has them, so that hosts which would run the same look the same."""
        flow = site.run.flow
        self.add_values(site, flow.reads(blocks), alone=True)
        files = (f"# write to {block.write.path}" for block in blocks if block.write)
        return self.add(*flow.definitions(blocks), *(_shown(it) for it in blocks if not it.write), *files)

    def add_diff(self, *lines: str) -> None:
        self.diff += lines
        self._bound += lines

    def add_scope(self, blocks: Sequence[Block], *, shown: bool = True) -> "Preview":
        """Any program can read what is exported, so an approval is also for what the blocks don't name."""
        site, flow = self._site.home, self._site.run.flow
        scopes, named = site.scopes, flow.reads(blocks)
        if not blocks:
            return self
        names = (scopes.inputs.keys() | scopes.selectors.keys()) - named
        if shown and flow.starts_program(blocks):
            self.add_values(site, names)
        else:
            self._bound += [f"{name}={for_digest(site, site.baseline[name])}" for name in sorted(names)]
        for (kind, name), entry in sorted(scopes.entries.items()):
            unseen = kind is Kind.VARIABLE and "x" in entry.flags and name not in named and name not in names
            if unseen and scopes.is_bound(name) and not flow.is_volatile(name):
                self._bound.append(f"{name}:{scopes.hidden_digest(entry.value or '')}")
        return self

    def add_values(self, site: Site, names: Iterable[str], *, alone: bool = False) -> None:
        """Unless it stands `alone`, a host's are shown only where they differ from this machine's."""
        run, values, names = site.run, site.shell.values, set(names)
        # A masked DB_URL looks the same whichever database it names.
        recorded = (
            variable
            for label, variable in run.flow.recorded.items()
            if is_reference(run.state.realized.get(site.key(label), ""))
            and not run.flow.is_volatile(variable)
        )
        for name in sorted(run.flow.through_step_zero(names) & {*run.inputs.private, *recorded}):
            self._bound.append(f"{site.key(name)}:{for_digest(site, values.get(name, ''))}")
        for name in sorted(name for name in names if name in values):
            same = not alone and site.home.shell.values.get(name) == values[name]
            if site.host and (name not in run.deployment.variables or same):
                continue
            secret = name in run.inputs.private or (
                holds_secret(name, values[name]) and name not in run.inputs.values
            )
            text = MASK if secret else run.masker.mask(values[name])
            if text != MASK and site.scopes.might_be_secret(name, values[name]):
                # The diff is journalled, and `$(echo "$PASSWORD" | base64)` is the password.
                is_encoded = run.flow.is_from_secret(name) and looks_secret("", text)
                shown = MASK if is_encoded else text[:_LONGEST_VALUE]
                self.diff.append(f"# {name}={shown}")
                self._bound += [] if run.flow.is_volatile(name) else [f"{name}:{slow_digest(text)}"]
                continue
            if run.flow.is_volatile(name) and default_approvals(run):
                # What is signed must read the same in the run that uses it.
                text = "(changes by itself)"
            line = f"# {name}={text[:_LONGEST_VALUE]}{f' on {site.host}' if site.host and not alone else ''}"
            self.lines.append(line)
            if not run.flow.is_volatile(name):
                self._bound.append(f"{site.key(name)}={text}")

    def add_blocks(self, blocks: Sequence[Block], sites: Iterable[Site] = ()) -> "Preview":
        home, flow = self._site.home, self._site.run.flow
        hosts = [site for site in sites if site.host]
        if any(site.machine for site in hosts):
            self.add(f"# on {', '.join(site.host for site in hosts)}")
        elif hosts:
            self.add(f"# for {', '.join(site.item for site in hosts)}")
        reads = flow.reads(blocks)
        for site in (home, *hosts):
            self.add_values(site, reads & home.run.deployment.variables if hosts and site is home else reads)
        return self.add(*flow.definitions(blocks), *(_shown(block) for block in blocks if not block.write))


def ask_gate(
    site: Site, name: str, text: str, preview: Preview, prompt: str = "", *, approvals: int = 0
) -> Answer | None:
    """Show what is about to happen, and get an answer. None if there is nobody to give one.

    With a `prompt` of its own it is one question of several, and a no answers it for good.
    Every gate comes through here. One that needs signatures is put to no flag, terminal or page.
    """
    _tell_of_age(site.home, name)
    if needed := approvals or default_approvals(site.run):
        site.home.emit(ev.Instruction(name, text, [*preview.lines, *preview.diff]))
        return ask_signers(site.home, name, needed, preview.digest, text, preview.lines, preview.diff)
    gate = Gate(name, GATE, preview.digest, site.run.state.pending.get(At(name)))
    return _ask(
        site.home,
        gate._replace(prompt=prompt or gate.prompt),
        text,
        preview.lines,
        preview.diff,
        final=bool(prompt),
    )


def approved_beforehand(site: Site, name: str, preview: Preview) -> bool:
    """Whether a flag or a recorded approval would pass this gate, with nobody asked."""
    run = site.run
    gate = Gate(name, GATE, preview.digest, run.state.pending.get(At(name)))
    return any(approver(gate, run.options, _NOBODY) for approver in run.ports.approvers)


def pass_gate(site: Site, step: Step, text: str, preview: Preview) -> str:
    """Returns how it was approved, or stops the run as waiting."""
    # A roll has one gate, for all its steps.
    rolled = (it for it in site.run.plan.steps if step.roll and it.roll == step.roll and it.gate)
    approvals = max(it.approvals or default_approvals(site.run) for it in (step, *rolled))
    answer = ask_gate(site, step.id, text, preview, approvals=approvals)
    if not (answer and answer.granted):
        raise awaiting_approval(site, step, step.id)
    return answer.how


def awaiting_approval(site: Site, step: Step, name: str) -> Stop:
    fix = f"Run {site.run.command('--approve', name)}, or run it in a terminal and type go."
    return site.run.wait(step, step.line, "approval", how_to_sign(site, name) or fix)


def how_to_sign(site: Site, name: str) -> str:
    """The way on from a gate that needs signatures. Empty in a plan with no Approvers."""
    if not default_approvals(site.run):
        return ""
    # A run's own --rollback would begin with the steps again.
    again = f"run {site.run.command()}" if name == ROLLBACK_GATE else "run this again"
    return f"An approver signs with {site.run.command(name, verb='approve')}. Then {again}."


def get_confirmation(site: Site, step: Step, line: int, statements: Sequence[str], fingerprint: str) -> str:
    """Returns how it was confirmed, or stops the run as waiting."""
    run, earlier = site.run, site.run.state.pending.get(At(step.id, site.host))
    gate = Gate(
        step.id, CONFIRMATION, fingerprint, earlier, "Is that so? Type yes to confirm, or no to stop: "
    )
    place = f" on {site.host}" if site.host else ""
    text = "\n".join([f"Only a person can confirm this{place}:", *(f"• {line}" for line in statements)])
    answer = _ask(site, gate, text, [])
    if answer and answer.granted:
        return answer.how
    fix = f"Once it is so, run {run.command('--confirm', step.id)}."
    raise run.wait(step, line, "a person to confirm it", fix)


def is_being_confirmed(site: Site, step: Step) -> bool:
    """Whether this run comes with a confirmation for the step."""
    earlier = site.run.state.pending.get(At(step.id, site.host))
    return step.id in site.run.options.confirm or bool(
        earlier and earlier.kind == CONFIRMATION and is_answered(earlier)
    )


def show_task(site: Site, step: Step, text: str) -> None:
    shown = site.run.progress.tasks_shown
    if step.asks and not text:
        return
    if site.host and (step.id, text) in shown:
        return
    shown.add((step.id, text))
    # An Enter pressed during an earlier step must not pass for this one being done.
    site.run.ports.console.forget_typing()
    site.emit(ev.Instruction(step.id, text or step.title))


def pause(site: Site, step: Step, lead: str = "") -> str | None:
    """Wait until a person has done the step. Returns how they said so; None when nobody is there."""
    run = site.run
    if step.id in run.options.confirm:
        return "--confirm"
    if not run.attended:
        return None
    run.store.save()
    place = f" for {site.host}" if site.host else ""
    # Such a step often ends with a token in the clipboard, and people paste it at the first prompt they see.
    answer = run.ports.console.ask(f"Press Enter when that is done{place}: ", lead=lead, hidden=True)
    return None if answer is None else AT_TERMINAL


def _ask(
    site: Site, gate: Gate, text: str, lines: list[str], diff: Sequence[str] = (), *, final: bool = False
) -> Answer | None:
    run = site.run
    if gate.earlier and gate.earlier.kind != gate.kind:
        gate = gate._replace(earlier=None)
    console = run.ports.console if run.attended else _NOBODY
    with console.floor():
        if gate.kind == GATE or gate.name not in run.options.confirm:
            site.emit(ev.Instruction(gate.name, text, [*lines, *diff]))
        if (
            gate.earlier
            and gate.changed
            and gate.kind == GATE
            and not (run.options.yes and gate.name != UNSURE_GATE)
        ):
            changed = "This has changed since the run that stopped here, so it needs approval anew:"
            difference = _difference(gate.earlier.shown, lines) or [
                "a file, or a value that is masked or not shown"
            ]
            site.emit(ev.Instruction(gate.name, changed, difference))
        elif gate.earlier and gate.earlier.given and not is_answered(gate.earlier):
            site.emit(ev.Note(f"Its approval expired at {gate.earlier.expires}."))
        if run.attended:
            run.store.save()
        answers = (approver(gate, run.options, console) for approver in run.ports.approvers)
        answer = next(filter(None, answers), None)
    if final and answer and not answer.granted:
        return answer
    if not (answer and answer.granted):
        site.emit(_still_waiting(gate, text, lines, diff))
    elif gate.kind == GATE:
        site.emit(ev.Approved(gate.name, answer.how))
    return answer


def _tell_of_age(site: Site, name: str) -> None:
    """What the earlier steps found may have gone stale meanwhile."""
    earlier = site.run.state.pending.get(At(name), Pending())
    # An older record has no such time.
    with suppress(ValueError, TypeError):
        seconds = (datetime.now(UTC) - datetime.fromisoformat(earlier.since)).total_seconds()
        size, unit = next(((size, unit) for size, unit in _UNITS if seconds >= size), _UNITS[-1])
        count = max(int(seconds // size), 0)
        age = f"{count} {unit}" if count == 1 else f"{count} {unit}s"
        site.emit(ev.Remark(name, f"it has waited since {earlier.since} ({age})"))


def _still_waiting(gate: Gate, text: str, lines: Sequence[str], diff: Sequence[str]) -> ev.Awaited:
    earlier = gate.earlier if gate.earlier and not gate.changed else Pending()
    now = Pending(gate.kind, gate.digest, text, "\n".join(lines), since=earlier.since or timestamp())
    if is_answered(earlier):
        now = now._replace(given=earlier.given, expires=earlier.expires)
    event = awaited(gate.name, now)
    event.diff = "\n".join(diff)
    return event


def _difference(before: str, now: list[str]) -> list[str]:
    import difflib

    lines = difflib.unified_diff(before.splitlines(), "\n".join(now).splitlines(), lineterm="", n=0)
    return [line for line in list(lines)[2:] if not line.startswith("@@")]


def _shown(block: Block) -> str:
    traits = {
        f"with {block.interpreter}": block.interpreter,
        "as root": block.sudo,
        "on this machine": block.local,
    }
    notes = [note for note, holds in traits.items() if holds]
    notes += [f"answering {answer.prompt!r} with {answer.reply!r}" for answer in block.answers]
    return "".join(f"# {note}\n" for note in notes) + block.code.strip("\n")
