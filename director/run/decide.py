"""Whether a step's actions should run, and why. It runs nothing, and reads only its arguments."""

from typing import NamedTuple

from director.state.model import Phase, StepRecord

# Why a step is skipped: a probe or a check says so now; the record says so; or it is not wanted.
ALREADY_SO = "it is already so"
DONE_EARLIER = "it was done earlier"
NOT_NOW = "its condition doesn't hold"


class Facts(NamedTuple):
    # What the step is. It has work if it has actions or a person does it, and commands unless it only writes.
    fingerprint: str = ""
    has_blocks: bool = True
    has_work: bool = True
    has_commands: bool = True
    has_checks: bool = False
    # 🟢 🔴 💥: acting twice may make two of something, or destroy twice.
    unsafe_to_repeat: bool = False
    configures: bool = False
    undoes: str = ""
    follows: str = ""

    # What was seen. None where it has no such block, or its checks have not been run.
    observed: bool | None = None
    files_match: bool | None = None
    checks_pass: bool | None = None
    # What has changed since it last acted.
    change: str = ""
    # A step that it follows has acted since it last finished.
    triggered: bool = False
    # A variable or function that a later block needs, and only this step sets.
    needed: str = ""
    confirmed: bool = False
    # It has yet to act in the open pass; or it has finished since the plan was last live.
    due: bool = False
    resumed: bool = False

    # What the command asks.
    redo: bool = False
    confirming: bool = False
    repairing: bool = False


class Act(NamedTuple):
    reason: str
    # How many of its blocks an earlier run got through.
    blocks_done: int = 0
    # An earlier attempt may have done its work, so acting again is a gate.
    twice: bool = False
    # It does new work, and isn't mending the old.
    anew: bool = False


class Skip(NamedTuple):
    reason: str
    # An attempt of unknown outcome turns out to have done its work.
    completed: bool = False


class NeedChecks(NamedTuple):
    """Run the step's verify blocks, and ask again."""


Decision = Act | Skip | NeedChecks


def resumes(record: StepRecord, fingerprint: str, *, redo: bool) -> bool:
    paused = record.open and record.open.phase == Phase.PAUSED and record.open.fingerprint == fingerprint
    return bool(paused) and not redo


def decide(record: StepRecord, facts: Facts) -> Decision:
    settled = record.finished and not facts.change and not facts.due
    unknown = record.open is not None and record.open.phase == Phase.UNKNOWN
    if record.open and resumes(record, facts.fingerprint, redo=facts.redo):
        return Act("it goes on from where it stopped", record.open.blocks_done)
    if not facts.has_work:
        return Skip("it has checks only" if facts.has_blocks else NOT_NOW)
    if facts.redo:
        return Act("--redo asks for it")
    if unknown and facts.unsafe_to_repeat and facts.has_commands:
        return _after_unknown_attempt(record, facts)
    if facts.repairing:
        return _repair(record, facts)
    if facts.triggered:
        return Act(f"step {facts.follows} has acted")
    if facts.files_match is False:
        return Act("its file differs")
    if settled and facts.needed:
        return Act(f"a later block needs {facts.needed}, which only this step sets")
    if settled and facts.resumed and facts.confirming and not facts.confirmed:
        return Skip(DONE_EARLIER)
    if facts.observed is False:
        return Act("it is not so yet")
    if facts.observed and facts.configures and facts.change:
        return Act(f"{facts.change} has changed since it last acted", anew=True)
    if facts.observed or (facts.files_match and not facts.has_commands):
        return Skip(ALREADY_SO)
    if not facts.has_blocks:
        return Skip(DONE_EARLIER) if facts.confirmed else Act("it is done by hand")
    return _with_nothing_to_observe(record, facts)


def _with_nothing_to_observe(record: StepRecord, facts: Facts) -> Decision:
    if facts.undoes and (facts.change or not record.acted):
        return Act(f"it undoes what step {facts.undoes} did")
    if not record.acted and not facts.follows:
        return Act("it has not run before")
    if facts.due and not facts.follows:
        return Act("this is a fresh pass")
    if record.open:
        return Act("it was undone" if record.open.phase == Phase.UNDONE else "it has not finished before")
    if facts.change:
        return Act(f"{facts.change} has changed since it last acted", anew=True)
    if facts.has_checks and facts.checks_pass is None:
        return NeedChecks()
    if facts.has_checks:
        return Skip(ALREADY_SO) if facts.checks_pass else Act("its checks fail")
    if facts.follows:
        return Skip(f"step {facts.follows} has not acted")
    if facts.unsafe_to_repeat or facts.files_match or facts.resumed:
        return Skip(DONE_EARLIER)
    return Act("it has no check, so it runs every time", anew=True)


def _after_unknown_attempt(record: StepRecord, facts: Facts) -> Decision:
    # Checks that passed before the attempt don't show that it did its work.
    first = not record.done and not facts.change
    shown = facts.observed or (facts.observed is None and facts.has_checks and first)
    if shown and facts.has_checks and facts.checks_pass is None:
        return NeedChecks()
    if shown and facts.checks_pass is not False and facts.files_match is not False:
        return Skip("its last attempt was cut off, but its work is done", completed=True)
    return Act("its last attempt was cut off, and nothing shows that its work is done", twice=True)


def _repair(record: StepRecord, facts: Facts) -> Decision:
    """Nobody is there, so only a step that fails acts, and only as it did before."""
    if facts.change:
        return Skip(f"{facts.change} has changed, and a repair applies no change")
    if facts.observed is False:
        return Act("it is not so yet")
    if facts.unsafe_to_repeat and facts.has_commands:
        return Skip("no observe block shows that its thing is gone")
    if facts.triggered or facts.needed:
        return Act(
            f"step {facts.follows} has acted" if facts.triggered else f"a later block needs {facts.needed}"
        )
    if facts.files_match is False or record.open:
        return Act("its file differs" if facts.files_match is False else "it has not finished before")
    if facts.has_checks and facts.checks_pass is None and not facts.observed:
        return NeedChecks()
    return Act("its checks fail") if facts.checks_pass is False else Skip("it needs no repair")
