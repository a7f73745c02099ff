"""What a run is given by whoever starts it: its options, and its ways out to the world."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from director.common.cancel import Cancel
from director.plan.diagnostics import Diagnostic
from director.shell.shell import Shell
from director.state.events import Event, Problem
from director.state.model import Pending
from director.state.recovery import timestamp

if TYPE_CHECKING:
    from director.run.step import StepRun

AT_TERMINAL = "at the terminal"
GATE, CONFIRMATION, ANSWER = "gate", "confirmation", "answer"
# The gates that are no step's.
INPUTS_GATE, UNSURE_GATE, PRUNE_GATE, ROLLBACK_GATE = OTHER_GATES = "inputs", "unsure", "prune", "rollback"


@dataclass(frozen=True)
class Options:
    sets: Mapping[str, str] = field(default_factory=dict)
    env: str = ""
    yes: bool = False
    approve: frozenset[str] = frozenset()
    confirm: frozenset[str] = frozenset()
    redo: frozenset[str] = frozenset()
    only: frozenset[str] = frozenset()
    skip: frozenset[str] = frozenset()
    start: str | None = None
    limit: frozenset[str] = frozenset()
    forks: int = 10
    jobs: int = 1
    with_deps: bool = False
    dry_run: bool = False
    no_write: bool = False
    force: bool = False
    restart: bool = False
    resume: bool = False
    rollback: bool = False
    prune: bool = False
    # The watch's apply, in which only a step that fails acts.
    repair: bool = False
    # Why the run is made, for the ledger.
    reason: str = ""
    # For `approve`: the seconds until it lapses; and the key that signs. An empty one is looked for, and with
    # None nothing is signed, so no other way in than the command can use the user's key.
    valid_for: float | None = None
    key: str | None = None

    @property
    def writes(self) -> bool:
        return not (self.dry_run or self.no_write)


class Console(Protocol):
    """Where events go, and where a person is asked. It is called from several threads."""

    # Whether a person is at a terminal. Without one, nothing is asked.
    interactive: bool

    def emit(self, event: Event) -> None: ...

    def ask(self, prompt: str, *, lead: str = "", hidden: bool = False) -> str | None:
        """One line from the person; None if input has ended. `lead` is shown above the prompt."""

    def floor(self) -> AbstractContextManager[object]:
        """Held while one thread has the person's attention. The others' events wait."""

    def forget_typing(self) -> None: ...


class Unattended:
    """A console with nobody at it."""

    interactive = False

    def __init__(self, emit: Callable[[Event], object]) -> None:
        self._emit = emit

    def emit(self, event: Event) -> None:
        self._emit(event)

    def ask(self, prompt: str, *, lead: str = "", hidden: bool = False) -> None:
        return None

    def floor(self) -> AbstractContextManager[object]:
        return nullcontext()

    def forget_typing(self) -> None:
        return None


class Gate(NamedTuple):
    """Something that a person must approve or confirm."""

    # What `--approve` or `--confirm` calls it.
    name: str
    kind: str
    digest: str
    # How it stood when a run last stopped at it, if one has.
    earlier: Pending | None
    prompt: str = "Type go to continue, or no to stop: "

    @property
    def changed(self) -> bool:
        return self.earlier is not None and self.earlier.digest != self.digest


class Answer(NamedTuple):
    granted: bool
    how: str


# None passes the question on to the next approver.
Approver = Callable[[Gate, Options, Console], Answer | None]


def by_flag(gate: Gate, options: Options, _: Console) -> Answer | None:
    if gate.kind == CONFIRMATION:
        return Answer(True, "--confirm") if gate.name in options.confirm else None
    if gate.name in options.approve and not gate.changed:
        return Answer(True, "--yes" if options.yes and gate.name != UNSURE_GATE else "--approve")
    return Answer(True, "--yes") if options.yes and gate.name != UNSURE_GATE else None


def on_record(gate: Gate, *_: object) -> Answer | None:
    """What `director approve` recorded, if it was for this very gate."""
    earlier = gate.earlier
    return Answer(True, earlier.given) if earlier and is_answered(earlier) and not gate.changed else None


def is_answered(gate: Pending) -> bool:
    return bool(gate.given) and not (gate.expires and gate.expires <= timestamp())


def at_terminal(gate: Gate, _: Options, console: Console) -> Answer | None:
    wanted, prompt = ("yes", "y") if gate.kind == CONFIRMATION else ("go",), gate.prompt
    while console.interactive and (typed := console.ask(prompt)) is not None:
        word = typed.strip().lower()
        if word in wanted or word in ("", "n", "no", "q", "quit", "stop"):
            return Answer(word in wanted, AT_TERMINAL)
        prompt = f"That was neither. {gate.prompt}"
    return None


@dataclass(frozen=True)
class Ports:
    console: Console
    cancel: Cancel
    approvers: Sequence[Approver] = (by_flag, on_record, at_terminal)
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ)
    shell: Callable[..., Shell] = Shell
    # Takes a step that has come to its decision. `director test` looks before and after.
    perform: Callable[["StepRun"], None] = lambda step: step.perform()
    # False where the record is thrown away afterwards, so that no remote hears of it.
    shared: bool = True
    # Its runs are the watch's: they wait for no lock, and others wait for theirs.
    watching: bool = False

    def report(self, found: Diagnostic, plan: str = "") -> None:
        """For a problem that comes up outside any run."""
        self.tell(problem_event(found), plan)

    def tell(self, event: Event, plan: str = "") -> None:
        event.plan = plan
        self.console.emit(event)


def problem_event(found: Diagnostic) -> Problem:
    return Problem(found.severity, found.message, found.fix, found.file, found.line, found.source)
