import pytest

from director.run.claims import on_acting, on_finishing
from director.run.decide import Act, Facts, NeedChecks, Skip, decide
from director.state.model import StepRecord

NEW = StepRecord()
DONE = StepRecord(claim="made", acted=True, finished=True, fingerprint="same")
EDITED = DONE._replace(fingerprint="old")
FAILED = StepRecord(claim="unsure", acted=True, fingerprint="same", attempt="same")
DIED = FAILED._replace(cut="died")
RESUMED, DUE = DONE._replace(resume=True), DONE._replace(due=True)
FOUND = StepRecord(claim="found")


@pytest.mark.parametrize(
    ("record", "facts", "kind", "reason"),
    [
        (NEW, {"has_work": False}, Skip, "checks only"),
        (NEW, {"has_work": False, "has_blocks": False}, Skip, "branches"),
        (NEW, {"observed": True}, Skip, "already so"),
        (NEW, {"observed": True, "configures": True}, Skip, "already so"),
        (DONE, {"observed": False}, Act, "not so yet"),
        (EDITED, {"observed": True, "lasting": True}, Skip, "already so"),
        (EDITED, {"observed": True, "configures": True}, Act, "changed"),
        (FOUND, {"observed": True, "redo": True}, Act, "--redo"),
        (NEW, {"has_checks": True}, Act, "not run before"),
        (FAILED, {"has_checks": True}, Act, "not finished"),
        (EDITED, {"has_checks": True}, Act, "changed"),
        (DONE, {"has_checks": True}, NeedChecks, ""),
        (DONE, {"has_checks": True, "checks_pass": True}, Skip, "checks pass"),
        (DONE, {"has_checks": True, "checks_pass": False}, Act, "checks fail"),
        (DONE, {"lasting": True}, Skip, "unchanged"),
        (DONE, {}, Act, "every time"),
        (RESUMED, {}, Skip, "resumes"),
        (RESUMED, {"needed": "$ID"}, Act, "needs $ID"),
        (RESUMED, {"observed": False, "confirming": True}, Skip, "waits to be confirmed"),
        (NEW, {"has_blocks": False}, Act, "by hand"),
        (DONE, {"has_blocks": False, "confirmed": True}, Skip, "confirmed"),
        (NEW, {"undoes": "2"}, Act, "undoes what step 2"),
        # A fresh pass.
        (DUE, {"lasting": True}, Act, "fresh pass"),
        (DUE, {"has_checks": True}, Act, "fresh pass"),
        (DUE, {"observed": True}, Skip, "already so"),
        # `(when §1 acts)`.
        (NEW, {"follows": "1"}, Skip, "waits for step 1"),
        (DUE, {"follows": "1"}, Skip, "waits for step 1"),
        (DONE, {"follows": "1", "triggered": True, "observed": True}, Act, "step 1 has acted"),
        (DONE, {"follows": "1", "has_checks": True, "checks_pass": False}, Act, "checks fail"),
        # `write=`, alone and beside a command.
        (NEW, {"files_match": True, "has_commands": False}, Skip, "already so"),
        (DONE, {"files_match": False, "observed": True}, Act, "file differs"),
        (FAILED, {"files_match": True}, Act, "not finished"),
        (DONE, {"files_match": True}, Skip, "unchanged"),
        # An attempt whose shell died.
        (DIED, {}, Act, "not finished"),
        (DIED, {"lasting": True, "observed": True}, Skip, "work is done"),
        (DIED, {"lasting": True, "has_checks": True}, NeedChecks, ""),
        (DIED, {"lasting": True, "has_checks": True, "checks_pass": True}, Skip, "work is done"),
    ],
)
def test_what_acts_and_why(record, facts, kind, reason):
    decision = decide(record, Facts(fingerprint="same", **facts))
    assert type(decision) is kind
    assert reason in getattr(decision, "reason", "")
    assert not getattr(decision, "twice", False)


@pytest.mark.parametrize(
    ("record", "facts"),
    [
        (DIED, {}),
        (DIED, {"observed": False}),
        (DIED, {"observed": True, "has_checks": True, "checks_pass": False}),
        (DIED._replace(fingerprint="old"), {"has_checks": True, "checks_pass": True}),
    ],
)
def test_repeating_an_attempt_that_nothing_shows_done_may_act_twice(record, facts):
    assert decide(record, Facts(fingerprint="same", lasting=True, **facts)).twice


def test_a_step_goes_on_from_where_it_stopped_only_if_it_is_the_same():
    halfway = FAILED._replace(blocks_done=2)
    assert decide(halfway, Facts(fingerprint="same")).blocks_done == 2
    assert decide(halfway, Facts(fingerprint="new")).blocks_done == 0
    assert decide(halfway, Facts(fingerprint="same", redo=True)).blocks_done == 0


@pytest.mark.parametrize(
    ("before", "seen", "if_it_fails", "if_it_finishes"),
    [
        (("", ""), {}, "unsure", ("made", "")),
        (("", ""), {"blind": True}, "unsure", ("unsure", "blind")),
        (("", ""), {"there": True, "theirs": True}, "found", ("found", "")),
        (("", ""), {"theirs": True}, "found", ("unsure", "remade")),
        (("found", ""), {"there": True}, "found", ("found", "")),
        (("found", ""), {}, "found", ("unsure", "remade")),
        (("made", ""), {"blind": True}, "made", ("made", "")),
        (("made", ""), {"theirs": True}, "unsure", ("unsure", "remade")),
        (("unsure", "remade"), {}, "unsure", ("unsure", "remade")),
        (("unsure", "blind"), {"there": True}, "unsure", ("unsure", "blind")),
        (("unsure", "blind"), {}, "unsure", ("made", "")),
    ],
)
def test_claims(before, seen, if_it_fails, if_it_finishes):
    during = on_acting(StepRecord(*before), **{"there": False, "theirs": False, "blind": False} | seen)
    assert (during[0], on_finishing(StepRecord(*during))) == (if_it_fails, if_it_finishes)
