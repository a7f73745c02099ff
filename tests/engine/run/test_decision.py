import pytest

from director.run.decide import Act, Facts, NeedChecks, Skip, decide
from director.state.model import Attempt, StepRecord

NEW = StepRecord()
DONE = StepRecord(done=Attempt(1, "same"))
FAILED = StepRecord(open=Attempt(1, "same", phase="failed"))
DIED = StepRecord(open=Attempt(1, "same", phase="unknown"))


@pytest.mark.parametrize(
    ("record", "facts", "kind", "reason"),
    [
        (NEW, {"has_work": False}, Skip, "checks only"),
        (NEW, {"has_work": False, "has_blocks": False}, Skip, "condition"),
        (NEW, {"observed": True}, Skip, "already so"),
        (NEW, {"observed": True, "configures": True}, Skip, "already so"),
        (DONE, {"observed": False}, Act, "not so yet"),
        (DONE, {"change": "V", "observed": True, "unsafe_to_repeat": True}, Skip, "already so"),
        (DONE, {"change": "V", "observed": True, "configures": True}, Act, "changed"),
        (NEW, {"observed": True, "redo": True}, Act, "--redo"),
        (NEW, {"has_checks": True}, Act, "not run before"),
        (FAILED, {"has_checks": True}, Act, "not finished"),
        (DONE, {"change": "V", "has_checks": True}, Act, "changed"),
        (DONE, {"has_checks": True}, NeedChecks, ""),
        (DONE, {"has_checks": True, "checks_pass": True}, Skip, "already so"),
        (DONE, {"has_checks": True, "checks_pass": False}, Act, "checks fail"),
        (DONE, {"unsafe_to_repeat": True}, Skip, "done earlier"),
        (DONE, {}, Act, "every time"),
        (
            DONE,
            {
                "resumed": True,
            },
            Skip,
            "done earlier",
        ),
        (DONE, {"resumed": True, "needed": "$ID"}, Act, "needs $ID"),
        (DONE, {"resumed": True, "observed": False, "confirming": True}, Skip, "done earlier"),
        (NEW, {"has_blocks": False}, Act, "by hand"),
        (DONE, {"has_blocks": False, "confirmed": True}, Skip, "done earlier"),
        (NEW, {"undoes": "2"}, Act, "undoes what step 2"),
        # A fresh pass.
        (DONE, {"due": True, "unsafe_to_repeat": True}, Act, "fresh pass"),
        (DONE, {"due": True, "has_checks": True}, Act, "fresh pass"),
        (DONE, {"due": True, "observed": True}, Skip, "already so"),
        # `(when §1 acts)`.
        (NEW, {"follows": "1"}, Skip, "step 1 has not acted"),
        (DONE, {"due": True, "follows": "1"}, Skip, "step 1 has not acted"),
        (DONE, {"follows": "1", "triggered": True, "observed": True}, Act, "step 1 has acted"),
        (DONE, {"follows": "1", "has_checks": True, "checks_pass": False}, Act, "checks fail"),
        # `write=`, alone and beside a command.
        (NEW, {"files_match": True, "has_commands": False}, Skip, "already so"),
        (DONE, {"files_match": False, "observed": True}, Act, "file differs"),
        (FAILED, {"files_match": True}, Act, "not finished"),
        (DONE, {"files_match": True}, Skip, "done earlier"),
        # The watch's repair.
        (DONE, {"repairing": True}, Skip, "needs no repair"),
        (DONE, {"repairing": True, "observed": False, "unsafe_to_repeat": True}, Act, "not so yet"),
        (DONE, {"repairing": True, "observed": False, "change": "V"}, Skip, "applies no change"),
        (DONE, {"repairing": True, "has_checks": True, "unsafe_to_repeat": True}, Skip, "no observe block"),
        (DONE, {"repairing": True, "has_checks": True, "checks_pass": False}, Act, "checks fail"),
        # An attempt that was cut off.
        (DIED, {}, Act, "not finished"),
        (DIED, {"unsafe_to_repeat": True, "observed": True}, Skip, "work is done"),
        (DIED, {"unsafe_to_repeat": True, "has_checks": True}, NeedChecks, ""),
        (DIED, {"unsafe_to_repeat": True, "has_checks": True, "checks_pass": True}, Skip, "work is done"),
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
        (DIED._replace(done=DONE.done), {"has_checks": True, "checks_pass": True}),
    ],
)
def test_repeating_an_attempt_that_nothing_shows_done_may_act_twice(record, facts):
    assert decide(record, Facts(fingerprint="same", unsafe_to_repeat=True, **facts)).twice


def test_a_step_goes_on_from_where_it_stopped_only_if_it_is_the_same():
    halfway = StepRecord(open=Attempt(1, "same", phase="paused", blocks_done=2))
    assert decide(halfway, Facts(fingerprint="same")).blocks_done == 2
    assert decide(halfway, Facts(fingerprint="new")).blocks_done == 0
    assert decide(halfway, Facts(fingerprint="same", redo=True)).blocks_done == 0
