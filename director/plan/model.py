"""A plan, as Director reads it. Lines count from 1."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from director.plan.diagnostics import Diagnostic
from director.plan.inline import Marker
from director.plan.script import Script
from director.plan.source import Source

# Starts the id of a step that is no longer in the plan, and that only the record knows.
DELETED = "deleted."
# What ssh takes as a destination: NAME, user@NAME, an address, or ssh://NAME:PORT.
HOST_NAME = r"\w[\w.@:%/\[\]-]*"
NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"


class Role(StrEnum):
    OBSERVE = "observe"
    VERIFY = "verify"
    REQUIRES = "requires"
    ACTION = "action"


class StepKind(StrEnum):
    VARIABLES = "variables"
    NUMBERED = "numbered"
    UPDATE = "update"
    TEARDOWN = "teardown"
    ROLLBACK = "rollback"
    FINALLY = "finally"

    @classmethod
    def of(cls, step_id: str) -> "StepKind":
        """Live State keeps ids alone, and also those of steps that the plan no longer has."""
        if step_id[0].isdigit() or step_id.startswith(DELETED):
            return cls.VARIABLES if step_id == "0" else cls.NUMBERED
        return cls(step_id.partition(".")[0])


class Condition(NamedTuple):
    """The variable has one of these values; or, `negated`, none of them."""

    name: str
    values: tuple[str, ...]
    line: int
    negated: bool = False
    # It stands for `### Otherwise`.
    otherwise: bool = False

    def __str__(self) -> str:
        return f"{self.name}{'!=' if self.negated else '='}{' or '.join(self.values)}"

    def holds(self, variables: Mapping[str, str]) -> bool:
        return (variables.get(self.name, "") in self.values) != self.negated


# The conditions of the branch headings that something stands under; all must hold.
Branch = tuple[Condition, ...]


def holds(branch: Branch, variables: Mapping[str, str]) -> bool:
    return all(condition.holds(variables) for condition in branch)


class Span(NamedTuple):
    text: str
    absent: bool


class Expected(NamedTuple):
    """Every group must be met, and a group is met by any one of its spans."""

    line: int
    sentence: str
    groups: tuple[tuple[Span, ...], ...]
    needs_person: bool
    # From a `text` fence: lines that the output must have, in this order.
    lines: tuple[str, ...] = ()


class Write(NamedTuple):
    """`write=PATH`: the fence is a file's text. `path` may hold `$NAME`."""

    path: str
    mode: int | None
    template: bool
    # A command that tries the new text first, with `%s` for a file that holds it.
    validate: str = ""


class Answer(NamedTuple):
    """What to type at a prompt. `reply` may hold `$NAME`."""

    prompt: str
    reply: str


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    line: int
    code: str
    role: Role
    script: Script
    branch: Branch = ()
    expected: Expected | None = None
    timeout: float | None = None
    wait: float | None = None
    tty: bool = False
    once: bool = False
    local: bool = False
    sudo: bool = False
    # It may lose its connection, as a reboot does.
    disconnects: bool = False
    retries: int = 0
    delay: float = 0
    # Glob patterns, from the folder that blocks start in.
    watch: tuple[str, ...] = ()
    answers: tuple[Answer, ...] = ()
    # With either of these `code` is not shell, and `script` holds only the variables that the block reads.
    write: Write | None = None
    interpreter: str = ""
    # The paragraph before it, if that ends in a colon.
    label: str = ""
    always: bool = False
    keeps: bool = False

    @property
    def is_check(self) -> bool:
        return self.role is Role.VERIFY or self.expected is not None or self.write is not None

    @property
    def is_shell(self) -> bool:
        return self.write is None and not self.interpreter

    @property
    def needs_person(self) -> bool:
        return self.expected is not None and self.expected.needs_person


class Value(NamedTuple):
    """Something to store under `realized`. `variable` is set when the template is exactly one variable."""

    name: str
    template: str
    variable: str | None


class Record(NamedTuple):
    """A `→ Live State:` paragraph."""

    line: int
    branch: Branch
    values: tuple[Value, ...]
    rows: tuple[str, ...]


class Hosts(NamedTuple):
    """`(hosts: $WEB, batch: 25%)`. `names` is a template, and a `batch` of 0 takes them all at once."""

    names: str
    batch: int = 0
    percent: bool = False
    # The last step of a roll over several. Each of them has the first one's `Hosts`.
    through: str = ""
    tolerate: int = 0
    tolerate_percent: bool = False


class Each(NamedTuple):
    """`(each: NAME in $LIST)`. `items` is a template."""

    name: str
    items: str


class Call(NamedTuple):
    """`> **Uses** `FILE``, with a template for each input that it gives, and the variables that it takes."""

    file: str
    line: int
    given: Mapping[str, str]
    results: tuple[str, ...]
    # None only in a plan with errors.
    plan: "Plan | None" = None

    @property
    def asked(self) -> set[str]:
        """The variables that its plan's `Ask:` lines set, at any depth."""
        plans = (self.plan, *self.plan.used) if self.plan else ()
        return {ask.name for plan in plans for step in plan.steps for ask in step.asks}


class Ask(NamedTuple):
    """``Ask: QUESTION → `NAME` ``."""

    name: str
    question: str
    line: int
    branch: Branch


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    id: str
    title: str
    line: int
    end: int
    marks: tuple[tuple[Marker, Branch], ...]
    blocks: tuple[Block, ...]
    records: tuple[Record, ...]
    # The paragraphs, for a step that a person does.
    prose: tuple[tuple[str, Branch], ...]
    undoes: tuple[str, ...] = ()
    # What its own heading asks for: `(when CAUSE=oom)`, or a Teardown's `### PURGE=on`.
    branch: Branch = ()
    hosts: Hosts | None = None
    # `(when §2 acts)`: the steps whose acting makes this one act.
    follows: tuple[str, ...] = ()
    # Its `undo` and `rollback` fences, as parts of the Teardown and the Rollback. They are not in `blocks`.
    own_undos: tuple["Step", ...] = ()
    # `(approvals: 2)`: how many people must sign at its gate. With 0, the plan's Approvers line says.
    approvals: int = 0
    each: Each | None = None
    call: Call | None = None
    asks: tuple[Ask, ...] = ()
    # It is the step 0 of a used plan, which its id doesn't show.
    opens: bool = False

    @property
    def kind(self) -> StepKind:
        return StepKind.VARIABLES if self.opens else StepKind.of(self.id)

    @property
    def roll(self) -> str:
        """The same for the steps of one roll, and empty for a step that is in none."""
        return self.hosts.through if self.hosts and self.kind is StepKind.NUMBERED else ""

    @property
    def removes(self) -> bool:
        return self.kind in (StepKind.TEARDOWN, StepKind.ROLLBACK)

    @property
    def creates(self) -> bool:
        return any(marker is Marker.CREATES for marker, _ in self.marks)

    @property
    def gate(self) -> bool:
        return any(marker is Marker.GATE for marker, _ in self.marks)

    @property
    def conditions(self) -> set[Condition]:
        branches = [self.branch, *(b.branch for b in self.blocks), *(r.branch for r in self.records)]
        return {condition for branch in branches for condition in branch}


class Input(NamedTuple):
    name: str
    question: str
    options: tuple[str, ...]
    closed: bool
    default: str | None
    secret: bool
    line: int
    # What the whole value must match.
    pattern: str = ""

    @property
    def allowed(self) -> str:
        if self.pattern:
            return "a number" if self.pattern == NUMBER else f"a value that matches /{self.pattern}/"
        return f"one of {', '.join(self.options)}"

    def allows(self, value: str) -> bool:
        if self.pattern:
            return bool(re.fullmatch(self.pattern, value))
        return not self.closed or value in self.options


class Requirement(NamedTuple):
    file: str
    line: int
    when: Condition | None
    # ``(for `DB_URL`)``: the variables that this plan takes from the required one.
    values: tuple[str, ...] = ()

    def applies(self, inputs: Mapping[str, str]) -> bool:
        return self.when is None or inputs.get(self.when.name) in self.when.values


class Approvers(NamedTuple):
    """An OpenSSH allowed-signers file, from the plan's folder, and how many of its people a gate needs."""

    file: str
    line: int
    approvals: int = 1


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    source: Source
    title: str
    provides: tuple[str, ...]
    requires: tuple[Requirement, ...]
    inputs: tuple[Input, ...]
    variables: Step | None
    steps: tuple[Step, ...]
    update: Step | None
    teardown: tuple[Step, ...]
    # Kept out of `all_steps`, since a fault in that section stops nothing until a rollback is asked for.
    rollback: tuple[Step, ...] = ()
    rollback_problems: tuple[Diagnostic, ...] = ()
    # What the reader passed over, though it looks as if it were meant to count.
    warnings: tuple[Diagnostic, ...] = ()
    # `> **Portable**`: its things don't live on the machine that runs it.
    portable: bool = False
    # From the Hosts table: each host's own variables in this environment, and the names of them all.
    host_values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    host_columns: frozenset[str] = frozenset()
    approvers: Approvers | None = None
    # `> **Runbook**`: a job to do, and not a state to keep. Only a runbook has a Finally.
    runbook: bool = False
    final: Step | None = None

    @property
    def all_steps(self) -> list[Step]:
        steps = self.variables, *self.steps, self.update, *self.teardown, self.final
        return [step for step in steps if step]

    @property
    def used(self) -> list["Plan"]:
        """The plan of each call, at every depth."""
        direct = (step.call.plan for step in self.steps if step.call and step.call.plan)
        return [plan for first in direct for plan in (first, *first.used)]

    @property
    def whole_teardown(self) -> list[Step]:
        """Its own parts, and those of every plan that it uses."""
        return [part for plan in (self, *self.used) for part in plan.teardown]

    def blocks(self) -> Iterator[tuple[Step, Block]]:
        return ((step, block) for step in self.all_steps for block in step.blocks)
