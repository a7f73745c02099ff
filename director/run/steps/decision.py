"""Whether a step's actions should run, and why. It runs nothing, and reads only its arguments."""

from typing import NamedTuple

from director.state.model import Cut, StepRecord


class Facts(NamedTuple):
    # What the step is.
    fingerprint: str = ""
    has_blocks: bool = True
    # It has actions, or a person does it; and some of its actions are not `write=` blocks.
    has_work: bool = True
    has_commands: bool = True
    has_checks: bool = False
    lasting: bool = False
    configures: bool = False
    undoes: str = ""
    follows: str = ""

    # What was seen. None where it has no such block, or its checks have not been run.
    observed: bool | None = None
    files_match: bool | None = None
    checks_pass: bool | None = None
    # A step that it follows has acted since it last finished.
    triggered: bool = False
    # A variable or function that a later block needs, and only this step sets.
    needed: str = ""
    confirmed: bool = False

    # What the command asks.
    redo: bool = False
    confirming: bool = False


class Act(NamedTuple):
    reason: str
    # How many of its blocks an earlier run got through.
    blocks_done: int = 0
    # An earlier attempt may have done its work, so acting again is a gate.
    twice: bool = False


class Skip(NamedTuple):
    reason: str
    # An attempt of unknown outcome turns out to have done its work.
    landed: bool = False


class NeedChecks(NamedTuple):
    """Run the step's verify blocks, and ask again."""


Decision = Act | Skip | NeedChecks


def resumes(record: StepRecord, fingerprint: str, *, redo: bool) -> bool:
    halfway = record.blocks_done and not (record.receipt or record.cut)
    return bool(halfway) and record.attempt == fingerprint and not redo


def decide(record: StepRecord, facts: Facts) -> Decision:
    changed = record.fingerprint != facts.fingerprint
    settled = record.finished and not changed and not record.due
    if resumes(record, facts.fingerprint, redo=facts.redo):
        return Act("it goes on from where it stopped", record.blocks_done)
    if not facts.has_work:
        return Skip("it has checks only" if facts.has_blocks else "none of its branches applies")
    if facts.redo:
        return Act("--redo asks for it")
    if record.cut == Cut.DIED and facts.lasting and facts.has_commands and not facts.undoes:
        return _after_unknown_attempt(record, facts)
    if facts.triggered:
        return Act(f"step {facts.follows} has acted")
    if facts.files_match is False:
        return Act("its file differs")
    if settled and facts.needed:
        return Act(f"a later block needs {facts.needed}, which only this step sets")
    if settled and record.resume and facts.confirming and not facts.confirmed:
        return Skip("it finished before, and only waits to be confirmed")
    if facts.observed is False:
        return Act("it is not so yet")
    if facts.observed and facts.configures and record.acted and changed:
        return Act("it has changed since it last acted")
    if facts.observed or (facts.files_match and not facts.has_commands):
        return Skip("it is already so")
    if not facts.has_blocks:
        return Skip("it has been confirmed") if facts.confirmed else Act("it is done by hand")
    return _with_nothing_to_observe(record, facts, changed)


def _with_nothing_to_observe(record: StepRecord, facts: Facts, changed: bool) -> Decision:
    if facts.undoes and not record.acted:
        return Act(f"it undoes what step {facts.undoes} did")
    if record.due and not facts.follows:
        return Act("this is a fresh pass")
    if not record.acted and not facts.follows and not record.finished:
        return Act("it has not run before")
    if record.acted and not record.finished:
        return Act("it has not finished before")
    if record.finished and changed:
        return Act("it has changed since it last acted")
    if facts.has_checks and facts.checks_pass is None:
        return NeedChecks()
    if facts.has_checks:
        return Skip("it is unchanged, and its checks pass") if facts.checks_pass else Act("its checks fail")
    if facts.follows:
        return Skip(f"it waits for step {facts.follows} to act")
    if facts.lasting or facts.files_match:
        return Skip("it finished before, and is unchanged")
    if record.resume:
        return Skip("it finished in the run that this one resumes")
    return Act("it has no check, so it runs every time")


def _after_unknown_attempt(record: StepRecord, facts: Facts) -> Decision:
    # Checks that would have passed before a change don't show that the change was made.
    same = record.fingerprint == record.attempt == facts.fingerprint and not record.due
    shown = facts.observed or (facts.observed is None and facts.has_checks and same)
    if shown and facts.has_checks and facts.checks_pass is None:
        return NeedChecks()
    if shown and facts.checks_pass is not False and facts.files_match is not False:
        return Skip("its last attempt was cut off, but its work is done", landed=True)
    return Act("its last attempt was cut off, and nothing shows that its work is done", twice=True)
