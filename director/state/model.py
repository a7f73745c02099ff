"""Live State, as values."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple
from unicodedata import normalize

BLANK = "—"
SECRET_PRESENT = "present"
# Starts the key of a record whose step is no longer in the plan. It is kept in case the step comes back.
DELETED = "deleted."


class Status(StrEnum):
    NOT_CREATED = "not-created"
    APPLYING = "applying"
    WAITING = "waiting"
    FAILED = "failed"
    # A run that left steps or hosts out ended well, and they have yet to finish.
    PARTIAL = "partial"
    LIVE = "live"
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
    """Whose the thing is that a step stands for."""

    FOUND = "found"
    MADE = "made"
    UNSURE = "unsure"


class Doubt(StrEnum):
    """Why a claim is unsure."""

    UNFINISHED = "unfinished"
    BLIND = "blind"
    REMADE = "remade"


DOUBTS: dict[str, str] = {
    Doubt.UNFINISHED: "its actions started and didn't finish",
    Doubt.BLIND: "its observe block missed a command, so it couldn't tell what was there",
    Doubt.REMADE: "it made again something that was once found already there",
}


class Cut(StrEnum):
    """How an attempt came to have an unknown outcome."""

    # By a timeout or a signal, which its shell survived.
    STOPPED = "stopped"
    # Its shell died too, so not even its variables are known.
    DIED = "died"


class StepRecord(NamedTuple):
    """What is known of one step, on one host. Its mappings are replaced, and never changed in place."""

    claim: str = ""
    doubt: str = ""
    title: str = ""
    # Its actions have started since the last teardown.
    acted: bool = False
    finished: bool = False
    fingerprint: str = ""
    # It has no 🟢 🔴 💥 and no undo, so deleting it from the plan orphans nothing.
    repeatable: bool = False
    # Its undo has run, in a teardown that has not yet ended.
    undone: bool = False

    # Digests of its title, actions, undo and observe blocks, which find it again after a renumbering.
    identity: str = ""
    # Digests of the Teardown and Rollback parts that were written for it.
    undos: str = ""
    # The variables that say which thing the claim is about, as they were. "." is the plan's folder.
    values: Mapping[str, str] = {}
    # Format 1 kept only a digest of each of those.
    digests: Mapping[str, str] = {}
    # The files that its `write=` blocks have written, each with whose it was: a Claim.
    files: Mapping[str, str] = {}

    # It finished during a verb that has not yet run to its end.
    resume: bool = False
    # `director run` began a pass that has yet to reach it.
    due: bool = False
    # It has acted since the checkpoint.
    rollable: bool = False
    # The fingerprint of the latest attempt, and how many of its blocks that attempt has got through.
    attempt: str = ""
    blocks_done: int = 0
    # Set while an action is in flight: the key under which its shell leaves the exit code.
    receipt: str = ""
    # No action of its has ever been seen to start.
    untried: bool = False
    cut: str = ""

    # For `(when §N acts)`: a mark of the step's last acting, and the marks that it has answered.
    turn: str = ""
    answered: str = ""

    confirmed: str = ""
    confirmed_how: str = ""
    # When each `once` check passed, by its fingerprint.
    once: Mapping[str, str] = {}
    # For each row that it has filled, a digest of the check that gave the result.
    rows: Mapping[str, str] = {}

    @property
    def owns(self) -> bool:
        return self.claim in (Claim.MADE, Claim.UNSURE)

    @property
    def claim_in_words(self) -> str:
        return f"{self.claim}: {DOUBTS.get(self.doubt)}" if self.claim == Claim.UNSURE else self.claim

    @property
    def once_found(self) -> bool:
        return self.claim == Claim.FOUND or self.doubt == Doubt.REMADE


def key_of(name: str, host: str) -> str:
    """The key of a step's record, or of a recorded value, on a host. This machine has no name."""
    return f"{name}@{host}" if host else name


def split_key(key: str) -> tuple[str, str]:
    name, _, host = key.partition("@")
    return name, host


def step_label(step: str, title: str, hosts: Iterable[str] = ()) -> str:
    """`step 2 (Deploy) on web1, web2`."""
    places = ", ".join(sorted(filter(None, hosts)))
    return f"step {step}{f' ({title})' if title else ''}{f' on {places}' if places else ''}"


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


class Leftover(NamedTuple):
    """An entry of `left_behind`: something that the plan made, or may have, and will not remove."""

    step: str
    title: str
    why: str
    values: Mapping[str, str] = {}
    host: str = ""

    def __str__(self) -> str:
        values = ", ".join(f"{name}={value}" for name, value in self.values.items())
        label = step_label(self.step, self.title, [self.host])
        return f"{label}: {self.why}{f' ({values})' if values else ''}"


class Pending(NamedTuple):
    """A gate or a confirmation that a run stopped at, as it was shown."""

    kind: str
    digest: str
    text: str
    shown: str = ""
    # Who has answered it through `director approve`, and how.
    given: str = ""
    # A run has passed it, so it goes as soon as anything acts.
    used: bool = False


@dataclass
class Checkpoint:
    """The state from before an apply that has not yet succeeded, for a rollback to return to."""

    run: str
    resolved_inputs: dict[str, str]
    followed: dict[str, str]
    realized: dict[str, str]
    left_behind: list[Leftover]
    # Only the records that have changed since.
    steps: dict[str, StepRecord] = field(default_factory=dict)


@dataclass
class LiveState:
    status: str = Status.NOT_CREATED
    last_action: str = BLANK
    last_verified: str = BLANK
    resolved_inputs: dict[str, str] = field(default_factory=dict)
    followed: dict[str, str] = field(default_factory=dict)
    realized: dict[str, str] = field(default_factory=dict)
    left_behind: list[Leftover] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    ledger: list[LedgerRow] = field(default_factory=list)

    # The rest is bookkeeping. `steps` is None until Director has run the plan.
    steps: dict[str, StepRecord] | None = None
    # By row, then by host: what was observed, and the result.
    host_checks: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    pending: dict[str, Pending] = field(default_factory=dict)
    checkpoint: Checkpoint | None = None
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
    # `director run` has begun a pass and not finished it.
    in_pass: bool = False
    # The records date from format 1, and no run has yet brought them up to date.
    outdated: bool = False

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
        return self.whole or self.foreign or any(record.owns for _, _, record in self.records())

    def step(self, key: str) -> StepRecord:
        return (self.steps or {}).get(key, UNTOUCHED)

    def records(self) -> Iterator[tuple[str, str, StepRecord]]:
        """The step, the host and the record, for each step that the plan had at the last run."""
        # Of a copy, since another host's thread may be adding one.
        for key, record in dict(self.steps or {}).items():
            if not key.startswith(DELETED):
                yield *split_key(key), record

    def copy(self) -> "LiveState":
        checkpoint = self.checkpoint
        return replace(
            self,
            resolved_inputs=dict(self.resolved_inputs),
            followed=dict(self.followed),
            realized=dict(self.realized),
            left_behind=list(self.left_behind),
            checks=list(self.checks),
            ledger=list(self.ledger),
            steps=None if self.steps is None else dict(self.steps),
            host_checks={name: dict(hosts) for name, hosts in self.host_checks.items()},
            pending=dict(self.pending),
            checkpoint=checkpoint and replace(checkpoint, steps=dict(checkpoint.steps)),
        )

    def digest(self) -> str:
        """Tells one saved state from another, and ignores edits to the prose and comments around it.

        Journals of format 1 hold this digest, so what goes into it can't change.
        """
        steps = [f"{key} {record.acted} {record.finished}" for key, record in (self.steps or {}).items()]
        steps += [f"{key} False False" for key, flag in FORMAT_1_FLAGS.items() if getattr(self, flag)]
        realized = sorted(self.realized.items())
        parts = str(self.status), self.last_action, realized, sorted(steps), len(self.ledger)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


UNTOUCHED = StepRecord()
# Format 1 kept two flags as entries of `steps`.
FORMAT_1_FLAGS = {"applied-by-another-tool": "adopting", "update.from-live": "updating"}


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
