"""Everything that a run reports: the journal's lines, the `--json` output, and what the screen shows."""

import re
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, dataclass_transform

FORMAT = 3

_TYPES: dict[str, type["Event"]] = {}
# Ids, digests and fixed words, which a short secret must not garble. Every other text is masked.
_STRUCTURAL = frozenset(
    {
        "step",
        "steps",
        "plan",
        "file",
        "verb",
        "time",
        "status",
        "outcome",
        "severity",
        "role",
        "result",
        "run",
    }
    | {"name", "key", "fingerprint", "digest", "identity", "commit", "receipt", "kind", "hosts"}
    | {
        "within",
        "attempt",
        "thing",
        "things",
        "scope",
        "place",
        "undos",
        "phase",
        "part",
        "variable",
        "claim",
    }
)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
class Event:
    """Each subclass is a dataclass. Its name in snake case is its name in JSON, and so can't change."""

    event: ClassVar[str]
    # False for what only a live screen cares about.
    journalled: ClassVar[bool] = True
    # Fields that hold no secret by the time that they are emitted, and must be kept exactly.
    vetted: ClassVar[tuple[str, ...]] = ()
    to_mask: ClassVar[tuple[str, ...]]

    # Set as the event is emitted. An empty host is this machine.
    plan = ""
    host = ""

    def __init_subclass__(cls) -> None:
        cls.event = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
        # Without one, `dataclass` works out a signature, which doubles its cost at every start.
        cls.__doc__ = cls.__doc__ or cls.event
        _TYPES[cls.event] = dataclass(eq=False, repr=False, match_args=False)(cls)
        texts = (name for name, kind in cls.__annotations__.items() if kind not in (int, float, bool))
        cls.to_mask = tuple(name for name in texts if name not in _STRUCTURAL and name not in cls.vetted)

    def as_json(self) -> dict[str, Any]:
        return {"event": self.event, **vars(self)}


def from_json(data: dict[str, Any]) -> Event:
    kind: Any = _TYPES[data["event"]]
    event: Event = kind(**{item.name: data[item.name] for item in fields(kind) if item.name in data})
    if data.get("host"):
        event.host = data["host"]
    return event


class RunStarted(Event):
    plan: str = field()
    verb: str
    who: str
    time: str
    # The plan's status before the run.
    status: str
    dry_run: bool = False
    format: int = FORMAT
    run: str = ""
    # Of the plan's text, Live State aside.
    digest: str = ""
    commit: str = ""
    dirty: bool = False
    reason: str = ""


class RunEnded(Event):
    outcome: str
    status: str
    summary: str
    time: str
    # Whether every check of the plan passed.
    verified: bool = False


class StatusChanged(Event):
    status: str


class CheckpointTaken(Event):
    """From here on, what changes can be rolled back."""


class PassStarted(Event):
    """Every step acts anew, and everything that a person answered is asked again."""

    number: int
    # A runbook remembers no input.
    forgets: bool = False


class PassGivenUp(Event):
    """The unfinished pass will not be resumed."""


class FinallyDue(Event):
    """False once the Finally has run, well or not."""

    due: bool


class InputsSettled(Event):
    vetted = ("values", "followed", "stale")
    values: dict[str, str]
    # The inputs that took a required plan's value.
    followed: dict[str, str]
    # The recorded values that belonged to the old inputs.
    stale: list[str]
    # By their variables' names, those that are new or have changed.
    changed: dict[str, str] = field(default_factory=dict)


class ValuesDropped(Event):
    """They are another pass's, or their thing has gone."""

    vetted = ("keys",)
    keys: list[str]


class ValuesMoved(Event):
    """A step that uses a plan was renumbered, and its calls' values with it. These are all the values."""

    vetted = ("values", "checkpoint")
    values: dict[str, Any]
    checkpoint: dict[str, Any]


class RecordsCleared(Event):
    """The step at this site, and the call with this prefix, keep only the things that they left."""

    vetted = ("prefix",)
    step: str
    prefix: str = ""


class BranchTaken(Event):
    step: str
    title: str
    text: str


class ValuesKept(Event):
    """Step 0's values that change by themselves, as a step is about to act with them."""

    vetted = ("values",)
    values: dict[str, str]


class ScopeBound(Event):
    digest: str
    scope: dict[str, Any]


class PlaceBound(Event):
    digest: str
    place: dict[str, Any]


class FilesWatched(Event):
    vetted = ("digests",)
    digests: dict[str, str]


class LeftOut(Event):
    steps: list[str]
    hosts: list[str]


class Claimed(Event):
    """A thing was made or found, or more was learned of it."""

    step: str
    thing: dict[str, Any]


class LeftBehind(Event):
    """A thing stays, though the plan no longer wants it."""

    steps: list[str]
    old_values: dict[str, str]
    title: str = ""
    why: str = ""
    thing: str = ""


class ThingGone(Event):
    step: str
    thing: str


class Forgotten(Event):
    """`director forget` has dropped these claims, and the step's entries that stand for none."""

    step: str
    things: list[str]
    text: str


class StepStarted(Event):
    journalled = False
    step: str
    title: str


class HostsStarted(Event):
    """The step's events now come from these hosts, interleaved, until HostsEnded."""

    journalled = False
    step: str
    hosts: list[str]


class HostEnded(Event):
    journalled = False
    step: str


class HostsEnded(Event):
    journalled = False
    step: str


class StepSkipped(Event):
    step: str
    reason: str


class StepNamed(Event):
    """What finds the step's record again, once the plan has been edited."""

    step: str
    title: str
    identity: str
    undos: str


class StepActing(Event):
    """An attempt begins, on this thing if the step has one."""

    step: str
    reason: str
    fingerprint: str
    title: str = ""
    attempt: dict[str, Any] = field(default_factory=dict)
    thing: dict[str, Any] = field(default_factory=dict)


class StepWouldAct(Event):
    step: str
    reason: str
    gated: bool
    diff: str = ""


class StepPaused(Event):
    """The step has run its blocks up to this index, and the rest are yet to run."""

    step: str
    blocks_done: int


class AttemptEnded(Event):
    """It ended without finishing. With no phase, it never began."""

    step: str
    phase: str


class StepFinished(Event):
    step: str
    # A person did the step, with no block acting.
    by_hand: bool = False
    # Given by a step with no action, which began no attempt.
    title: str = ""
    attempt: dict[str, Any] = field(default_factory=dict)


class StepPassed(Event):
    """The open pass has got through the step, and won't come back to it."""

    step: str


class ChangeHidden(Event):
    """The step has changed, and hasn't acted on it. With no text, that no longer holds."""

    step: str
    text: str


class ChangeAccepted(Event):
    """The step counts as having acted like this."""

    step: str
    attempt: dict[str, Any]


class FileWritten(Event):
    """It is about to be. `backup` has the old text, if there was any."""

    vetted = ("path", "backup")
    step: str
    key: str
    digest: str
    path: str
    backup: str


class FileRestored(Event):
    vetted = ("path",)
    step: str
    path: str


class StepsEdited(Event):
    vetted = ("moves",)
    # Old id to new for the steps that were renumbered; and every step's record as it now stands.
    moves: dict[str, str]
    steps: dict[str, dict[str, Any]]
    # The records came from an older format, and now lack nothing.
    upgraded: bool = False


class RemovalBegun(Event):
    """An undo is about to act, so these steps no longer count as finished."""

    steps: list[str]
    # No result stands anywhere. Otherwise only those on the event's host go.
    everywhere: bool = True


class StepUndone(Event):
    """This part has run for that thing."""

    step: str
    thing: str = ""
    part: str = ""


class RolledBack(Event):
    """The state that a finished rollback leaves."""

    vetted = ("resolved_inputs", "followed", "realized", "kept")
    steps: dict[str, dict[str, Any]]
    resolved_inputs: dict[str, str]
    followed: dict[str, str]
    realized: dict[str, str]
    kept: dict[str, str] = field(default_factory=dict)


class Awaited(Event):
    """The run stops at this gate or confirmation; or `director approve` has answered it."""

    vetted = ("since", "expires", "wait", "signatures")
    step: str
    kind: str
    digest: str
    text: str
    shown: str
    given: str = ""
    # What its files would change by. That is for the journal, and never for the plan.
    diff: str = ""
    # As in `Pending`.
    since: str = ""
    expires: str = ""
    wait: str = ""
    needed: int = 0
    signatures: list[dict[str, Any]] = field(default_factory=list)


class Approved(Event):
    vetted = ("approval",)
    step: str
    how: str
    # The `Approval`, if it was signed.
    approval: dict[str, Any] = field(default_factory=dict)


class Confirmed(Event):
    step: str
    how: str
    fingerprint: str


class ConfirmationLapsed(Event):
    """The `once` check that a person vouched for has since failed."""

    step: str


class Instruction(Event):
    """What a person is asked to do, approve or confirm."""

    journalled = False
    step: str
    text: str
    commands: list[str] = field(default_factory=list)


class Output(Event):
    journalled = False
    # It is masked as it streams, since a secret may come in two pieces.
    vetted = ("text",)
    step: str
    text: str
    # From a `tty` block: it holds terminal codes, and is shown as it is.
    raw: bool = False


class StillRunning(Event):
    journalled = False
    step: str


class BlockStarted(Event):
    """Of actions only."""

    step: str
    line: int
    code: str
    receipt: str
    # How many of the step's blocks came before it.
    blocks_done: int


class BlockEnded(Event):
    step: str
    line: int
    role: str
    exit_code: int
    seconds: float
    output: str
    # An action's is in its BlockStarted.
    code: str = ""


class Remark(Event):
    """Something that a step did besides running a block: a retry, a backup."""

    step: str
    text: str


class ValueRecorded(Event):
    vetted = ("value",)
    name: str
    value: str
    # Set when the step's open attempt assigned it.
    step: str = ""
    variable: str = ""


class Checked(Event):
    step: str
    name: str
    expected: str
    observed: str
    # PASS, FAIL, MANUAL, or — for not checked
    result: str
    # Match "Health" exactly, and not to another step's "Health (api)".
    exact: bool = False
    # Of the check's text, its Expected and the values that it read.
    digest: str = ""
    # For a row that sums up a step's hosts: all of them.
    hosts: list[str] = field(default_factory=list)
    # In a call under a list, the end of the event's host that names the call's items.
    within: str = ""


class OncePassed(Event):
    step: str
    key: str
    time: str


class OnceLapsed(Event):
    step: str


class Problem(Event):
    severity: str
    message: str
    fix: str = ""
    file: str = ""
    line: int = 0
    source: str = ""


class Note(Event):
    text: str


class Saving(Event):
    """The plan file is about to hold the state with this digest."""

    digest: str


class Saved(Event):
    """The plan file holds the state with this digest. `final` closes the run's journal."""

    digest: str
    final: bool = False
