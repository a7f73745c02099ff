"""Live State, as values."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple
from unicodedata import normalize

from director.state.keys import At, number_of, step_label

BLANK = "—"
SECRET_PRESENT = "present"
# Stands for a value that an attempt was to record, and may have had.
NEVER_RECORDED = "(never recorded)"


class Status(StrEnum):
    NOT_CREATED = "not-created"
    APPLYING = "applying"
    WAITING = "waiting"
    FAILED = "failed"
    # A run that left steps or hosts out ended well, and they have yet to finish.
    PARTIAL = "partial"
    LIVE = "live"
    # A runbook's pass has ended well.
    DONE = "done"
    DRIFTED = "drifted"
    ROLLING_BACK = "rolling-back"
    ROLLED_BACK = "rolled-back"
    TEARING_DOWN = "tearing-down"
    GONE = "gone"


class Outcome(StrEnum):
    """How a run ended."""

    DONE = "done"
    # There was nothing to check or to do, so Live State is left as it is.
    UNCHECKED = "unchecked"
    FAILED = "failed"
    DRIFTED = "drifted"
    REFUSED = "refused"
    WAITING = "waiting"
    INTERRUPTED = "interrupted"
    KILLED = "killed"


class Verdict(StrEnum):
    """A check's result, from the least to the most serious."""

    UNCHECKED = BLANK
    PASS = "PASS"
    MANUAL = "MANUAL"
    FAIL = "FAIL"


class Claim(StrEnum):
    """Whose a thing is."""

    FOUND = "found"
    MADE = "made"
    UNSURE = "unsure"


class Doubt(StrEnum):
    """Why the record has no proof that the plan made a thing."""

    UNPROVEN = "unproven"
    UNFINISHED = "unfinished"
    CUT_OFF = "cut off"
    NO_PROBE = "no probe"
    BLIND = "blind"
    PARTLY = "partly"
    PATH = "path"
    REMADE = "remade"


DOUBTS: dict[str, str] = {
    Doubt.UNPROVEN: "its probe didn't find it after it acted",
    Doubt.UNFINISHED: "its actions started and didn't finish",
    Doubt.CUT_OFF: "its attempt was cut off, so nothing shows that it made what is there",
    Doubt.NO_PROBE: "it has no observe block or check that could say what was there before",
    Doubt.BLIND: "its probe missed a command, so it couldn't tell what was there",
    Doubt.PARTLY: "a part of it was there before",
    Doubt.PATH: "its undo removes a path that was there before",
    Doubt.REMADE: "it made again something that was once found already there",
}


class Left(StrEnum):
    """Why a thing is in `left_behind`, where pruning would remove it. There are other reasons too."""

    REPLACED = "the step has since made another"
    DELETED = "the step was deleted from the plan"
    DEPARTED = "the step no longer runs there"
    ROLLED_BACK = "it was made in a run that was rolled back"


class Phase(StrEnum):
    """Where an unfinished attempt stands."""

    # The step's very first action has been sent, and may never have begun.
    STARTING = "starting"
    RUNNING = "running"
    # Its blocks so far have passed, and the rest are yet to run.
    PAUSED = "paused"
    FAILED = "failed"
    # A signal or a crash cut it off, so it may have done its work.
    UNKNOWN = "unknown"
    # An undo has begun to take its work back.
    UNDONE = "undone"


class Scope(NamedTuple):
    """The values that a step saw. A text may be `secret:…`, which stands for one in the secret store."""

    inputs: Mapping[str, str] = {}
    # Step 0's, and those from the environment that an undo reads. `flags` has bash's attributes for them.
    variables: Mapping[str, str] = {}
    flags: Mapping[str, str] = {}
    functions: Mapping[str, str] = {}
    # AWS_PROFILE and its kin, where they came from the environment. None if that was not recorded.
    selectors: Mapping[str, str] | None = None
    # Where step 0 ended.
    folder: str = ""
    # Slow digests: of variables that might be secret, and of secret inputs, to notice a rotation.
    hidden: Mapping[str, str] = {}
    secrets: Mapping[str, str] = {}
    # The host's own variables, from the Hosts table.
    host: Mapping[str, str] = {}


class Place(NamedTuple):
    """Where a thing was made. On a host the last three are empty."""

    machine: str = ""
    name: str = ""
    user: str = ""
    home: str = ""
    folder: str = ""
    # It outlasts a move of the folder, and a copy has another.
    inode: str = ""
    file: str = ""


class Undo(NamedTuple):
    """An action of a thing's undo, kept for when the plan no longer has it."""

    code: str = ""
    interpreter: str = ""
    sudo: bool = False
    local: bool = False


class Thing(NamedTuple):
    """What an attempt made or found."""

    id: str = ""
    claim: str = ""
    doubt: str = ""
    # The attempt that made it.
    number: int = 0
    # Keys of `LiveState.scopes` and `LiveState.places`.
    scope: str = ""
    place: str = ""
    # The recorded variables, and the output of each `$(…)` that its probe and its undo share.
    values: Mapping[str, str] = {}
    lookups: Mapping[str, str] = {}
    # What a person would know it by.
    shown: Mapping[str, str] = {}
    # A digest of each word of its probe; and one of them all, filled in, which other records can compare.
    probe: str = ""
    target: str = ""
    # The exit code by which its probe said absent, if not 1. Whether the probe has ever found it.
    absent: int = 0
    seen: bool = False
    # The paths in its undo's `rm`.
    paths: tuple[str, ...] = ()
    undo: tuple[Undo, ...] = ()
    # The parts that have undone it, in a removal that has yet to end.
    undone: tuple[str, ...] = ()
    # Its attempt has begun, and what came of that has yet to be judged.
    making: bool = False
    # Under a list, the variable that held its item.
    variable: str = ""
    # Why it is in `left_behind`.
    left: str = ""

    @property
    def owned(self) -> bool:
        return self.claim != Claim.FOUND

    @property
    def unwanted(self) -> bool:
        return self.left in tuple(Left)

    @property
    def claim_in_words(self) -> str:
        return f"{self.claim}: {DOUBTS.get(self.doubt)}" if self.claim == Claim.UNSURE else self.claim


class Attempt(NamedTuple):
    """One acting of a step."""

    # A plan's attempts are numbered in the order that they began.
    number: int = 0
    fingerprint: str = ""
    # The same, less the values that its observe blocks read.
    unobserved: str = ""
    scope: str = ""
    phase: str = ""
    blocks_done: int = 0
    # While an action is in flight: the key under which its shell leaves the exit code.
    receipt: str = ""
    thing: str = ""
    # The recorded variables that it has assigned.
    values: Mapping[str, str] = {}


class WayBack(NamedTuple):
    """What a rollback needs of a step that has acted since the last run that ended well."""

    # Its first attempt since, with the first value that any of them gave each variable.
    first: Attempt = Attempt()
    # Its record before that.
    done: Attempt | None = None
    things: tuple[Thing, ...] = ()
    # For each file that it has replaced, where the old text is.
    backups: Mapping[str, str] = {}


class StepRecord(NamedTuple):
    """What is known of one step, on one host. Only the fold replaces it."""

    title: str = ""
    # Digests of its title, actions, undo and observe blocks, which find it again after a renumbering.
    identity: str = ""
    # Digests of the Teardown and Rollback headings that were written for it.
    undos: str = ""
    # One of those names it by a number that it no longer has.
    misnumbered: bool = False

    # The last attempt that finished, and a later one that hasn't.
    done: Attempt | None = None
    open: Attempt | None = None
    # Oldest first.
    things: tuple[Thing, ...] = ()
    way_back: WayBack | None = None
    # The last pass that got through it.
    passed: int = 0
    # A change that it has not acted on.
    hidden: str = ""

    # The evidence. A confirmation and how it was given; when each `once` check passed, by its digest;
    # for each row, a digest of the check that filled it; and for each `write=`, one of what it wrote.
    confirmed: str = ""
    confirmed_how: str = ""
    once: Mapping[str, str] = {}
    rows: Mapping[str, str] = {}
    files: Mapping[str, str] = {}

    @property
    def acted(self) -> bool:
        return bool(self.done or self.open)

    @property
    def finished(self) -> bool:
        return bool(self.done and not self.open)

    def thing(self, name: str) -> Thing | None:
        return next((thing for thing in self.things if thing.id == name), None)


class Check(NamedTuple):
    name: str
    expected: str = BLANK
    observed: str = BLANK
    result: str = BLANK

    def blank(self) -> "Check":
        return Check(self.name, self.expected)


class LedgerRow(NamedTuple):
    time: str
    who: str
    verb: str
    acted: str
    approvals: str
    outcome: str
    # The inputs that changed, and the steps by title.
    details: str = BLANK
    # The plan's digest, and its git commit.
    version: str = BLANK
    # The values that the run recorded.
    recorded: str = BLANK
    # What `--reason` gave.
    reason: str = BLANK


class Leftover(NamedTuple):
    """An entry of `left_behind`: something that the plan made, or may have, and has not removed."""

    step: str
    title: str
    why: str
    values: Mapping[str, str] = {}
    host: str = ""

    def __str__(self) -> str:
        values = ", ".join(f"{name}={value}" for name, value in self.values.items())
        label = step_label(self.step, self.title, [self.host])
        return f"{label}: {self.why}{f' ({values})' if values else ''}"


class Signature(NamedTuple):
    """One person's approval. Who they are is told by the key, and never taken from `signer`."""

    signer: str = ""
    time: str = ""
    expires: str = ""
    # What `ssh-keygen -Y sign` gave, on one line.
    data: str = ""


class Approval(NamedTuple):
    """A signed approval that a run has used, with all that its signatures are over."""

    # The id of the wait that it ended.
    wait: str = ""
    plan: str = ""
    plan_id: str = ""
    env: str = ""
    step: str = ""
    digest: str = ""
    text: str = ""
    shown: str = ""
    needed: int = 0
    signatures: tuple[Signature, ...] = ()
    # When the run that used it began, which is its ledger row's time; and when it passed the gate.
    run_time: str = ""
    used_at: str = ""
    # `LiveState.counter` at the gate. It is spent once that has moved on.
    counter: int = 0


class Pending(NamedTuple):
    """A gate or a confirmation that a run stopped at, as it was shown."""

    kind: str = ""
    digest: str = ""
    text: str = ""
    shown: str = ""
    # Who has answered it through `director approve`, and how.
    given: str = ""
    # A run has passed it, so it goes as soon as anything acts.
    used: bool = False
    # When a run first stopped at it as it is now; and when `given` lapses, if it does.
    since: str = ""
    expires: str = ""
    # In a plan with Approvers: a random id for this wait, how many people must sign, and who has.
    wait: str = ""
    needed: int = 0
    signatures: tuple[Signature, ...] = ()


class Checkpoint(NamedTuple):
    """The values as the last run that ended well left them, while a later one has not."""

    number: int = 0
    resolved_inputs: Mapping[str, str] = {}
    followed: Mapping[str, str] = {}
    realized: Mapping[str, str] = {}
    kept: Mapping[str, str] = {}


@dataclass
class LiveState:
    status: str = Status.NOT_CREATED
    last_action: str = BLANK
    last_verified: str = BLANK
    resolved_inputs: dict[str, str] = field(default_factory=dict)
    followed: dict[str, str] = field(default_factory=dict)
    realized: dict[str, str] = field(default_factory=dict)
    # The entries of `left_behind` that stand for no thing in the record, such as one that a person added.
    noted: list[Leftover] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    ledger: list[LedgerRow] = field(default_factory=list)

    # The rest is bookkeeping. `steps` is None until Director has run the plan.
    steps: dict[At, StepRecord] | None = None
    scopes: dict[str, Scope] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    # By row, then by host: what was observed, and the result.
    host_checks: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    # By row, a digest of its Expected. A cell that a person wrote stands until that changes.
    expected: dict[str, str] = field(default_factory=dict)
    # Step 0's values that change by themselves, as a step acted with them: a digest, a space, the value.
    kept: dict[str, str] = field(default_factory=dict)
    # By `watch=` pattern, a digest of its files when the plan last became live.
    watched: dict[str, str] = field(default_factory=dict)
    pending: dict[At, Pending] = field(default_factory=dict)
    # By the id of their wait, oldest first. Like the ledger, only a reset drops them.
    approvals: dict[str, Approval] = field(default_factory=dict)
    checkpoint: Checkpoint | None = None
    # The last number given to an attempt or a pass; what it was when the plan last became live; and the
    # number of the pass that `director run` has begun and not finished.
    counter: int = 0
    live_at: int = 0
    open_pass: int = 0
    # Stays the same when the file is renamed or moved.
    plan_id: str = ""
    # The digest of the plan's text when it last became live.
    applied: str = ""
    # The id of the last run that acted.
    acted_run: str = ""
    # Another tool brought the plan up, and no apply has succeeded since.
    adopting: bool = False
    # An update of a live plan is unfinished: finishing it makes the plan live again.
    updating: bool = False
    # A runbook's pass has begun, and its Finally has yet to run; and the pass's values, once a rollback or
    # a teardown has taken them from the maps above.
    final_due: bool = False
    final_values: Checkpoint | None = None
    # The older format that this was read from, until a run has completed what that lacked.
    outdated: int = 0

    @property
    def foreign(self) -> bool:
        """Another tool brought the plan up, so nothing says which steps made what."""
        if self.steps is not None:
            return self.adopting
        return self.status not in (Status.NOT_CREATED, Status.GONE)

    @property
    def whole(self) -> bool:
        """Its last apply ran to the end."""
        return self.status in (Status.LIVE, Status.DRIFTED)

    @property
    def up(self) -> bool:
        if self.whole or self.foreign:
            return True
        if self.status == Status.GONE:
            return False
        acted = self.status != Status.DONE and any(
            it.acted and at.step[0].isdigit() for at, it in self.records()
        )
        return acted or any(thing.owned for _, _, thing in self.things())

    @property
    def left_behind(self) -> list[Leftover]:
        left = (
            Leftover(number_of(at.step), record.title, thing.left, thing.shown, at.host)
            for at, record, thing in self.things()
            if thing.left
        )
        return [*self.noted, *left]

    def step(self, at: At) -> StepRecord:
        return (self.steps or {}).get(at, UNTOUCHED)

    def records(self) -> list[tuple[At, StepRecord]]:
        """A copy, since another host's thread may be adding one. Deleted steps are among them."""
        return list((self.steps or {}).items())

    def things(self) -> Iterator[tuple[At, StepRecord, Thing]]:
        return ((at, record, thing) for at, record in self.records() for thing in record.things)

    def values_now(self) -> Checkpoint:
        maps = self.resolved_inputs, self.followed, self.realized, self.kept
        return Checkpoint(self.counter, *map(dict, maps))

    def copy(self) -> "LiveState":
        copies = {name: value.copy() for name, value in vars(self).items() if isinstance(value, dict | list)}
        copies["host_checks"] = {name: dict(hosts) for name, hosts in self.host_checks.items()}
        return replace(self, **copies)  # type: ignore[arg-type]

    def digest(self) -> str:
        """Tells one saved state from another, and ignores edits to the prose and comments around it."""
        steps = sorted(f"{at} {it.acted} {it.finished} {len(it.things)}" for at, it in self.records())
        parts = str(self.status), self.last_action, sorted(self.realized.items()), steps, len(self.ledger)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


UNTOUCHED = StepRecord()


class RowIndex:
    """Finds a row by its exact name, else by its name less a trailing parenthesis."""

    def __init__(self, checks: list[Check]) -> None:
        self._exact: dict[str, int] = {}
        self._loose: dict[str, int] = {}
        for index, check in enumerate(checks):
            self.add(check.name, index)

    def add(self, name: str, index: int) -> None:
        # An accent may be one character in the table and two in the step.
        name = normalize("NFC", name)
        self._exact.setdefault(name, index)
        self._loose.setdefault(re.sub(r" ?\([^()]*\)$", "", name), index)

    def find(self, name: str, *, exact: bool = False) -> int | None:
        name = normalize("NFC", name)
        return self._exact.get(name, None if exact else self._loose.get(name))
