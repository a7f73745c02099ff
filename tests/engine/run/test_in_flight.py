"""A step that is acting when Director is killed."""

import os
import shutil
from contextlib import suppress

import psutil
import pytest

from director.state.keys import At
from tests.engine.writing import observe, sh, verify
from tests.rigs.sandbox import wait_for

HOLD = "touch holding; until [ -e release ]; do sleep 0.02; done"
RECORD = "→ Live State: `id` = `$ID`"


def kill(plan, *, shell_too):
    box = plan.box
    run = plan.start("apply", "--yes")
    wait_for((box.cwd / "holding").exists)
    run.kill()
    run.wait()
    for signal in ("suspend", "kill") if shell_too else ():
        for process in box.processes():
            with suppress(psutil.NoSuchProcess):
                getattr(process, signal)()
    box.write("release", "")
    wait_for(lambda: not box.processes(), "the killed run's block to end")


def test_a_block_that_outlives_director_leaves_its_exit_code_and_values(write):
    plan = write(
        *("## 1. A 🟢", sh(f"{HOLD}; ID=7; echo first >>did"), sh("echo second-$ID >>did"), RECORD),
        *("## Teardown", "### Remove (undoes §1)", sh("echo down-$ID >>did")),
    )
    kill(plan, shell_too=False)
    plan.apply()
    plan.teardown("--approve", "teardown")
    assert (plan.did, plan.left_behind) == (["first", "second-7", "down-7"], [])


@pytest.mark.skipif(not shutil.which("chrt"), reason="it needs Linux's scheduler")
def test_a_signal_that_comes_just_as_the_block_ends_does_not_hang_its_shell(write, box):
    """On one core and with no preemption, the driver wakes to find both."""
    plan = write("## 1. A", sh("sleep 0.05; kill -TERM $$"))
    one_core = "taskset", "--cpu-list", min(os.sched_getaffinity(0)), "chrt", "--batch", "0"
    assert "exit 143" in box.run(*one_core, "director", "apply", plan.name, code=1, timeout=30).stderr


def test_a_failure_that_outlives_director_is_a_failure(write):
    plan = write("## 1. A 🟢", sh(f"echo a >>did; test -e release || {{ {HOLD}; exit 4; }}"))
    kill(plan, shell_too=False)
    assert "ended with exit 4" in plan.apply().stdout
    assert plan.did == ["a", "a"]


def test_a_secret_is_not_left_for_the_next_run_and_is_named(write, box):
    action = sh(f"{HOLD}; DB_PASS=$(echo 22retnuh-ym | rev); echo a >>did")
    plan = write("## 1. A 🟢", action, "→ Live State: `pass` = `$DB_PASS`")
    kill(plan, shell_too=False)
    assert not any(b"hunter" in path.read_bytes() for path in box.cwd.rglob("*") if path.is_file())
    assert "never recorded pass" in plan.apply().stderr
    assert plan.did == ["a"]


def test_an_expected_whose_output_was_lost_is_never_a_pass(write):
    plan = write("## 1. A 🟢", sh(f"{HOLD}; echo a | tee -a did"), "Expected: `a`.")
    kill(plan, shell_too=False)
    assert "Expected is unchecked" in plan.apply().stderr
    assert plan.did == ["a"] and "PASS" not in plan.results.values()


def test_when_the_shell_died_too_repeating_is_a_gate(write):
    plan = write("## 1. A 🟢", sh(f"ID=7; echo a >>did; {HOLD}"), RECORD)
    kill(plan, shell_too=True)
    assert "may act twice" in plan.apply(code=3).stdout
    assert plan.did == ["a"]
    warning = plan.apply("--yes").stderr
    assert "may act twice" in warning and "never recorded id" in warning
    assert plan.did == ["a", "a"] and "unknown outcome" in plan.left_behind[0]


@pytest.mark.parametrize("proof", [observe("test -e did"), verify("test -e did")], ids=["observe", "verify"])
def test_when_the_shell_died_too_work_that_is_done_is_not_repeated(write, proof):
    plan = write("## 1. A 🟢", sh(f"echo a >>did; {HOLD}"), proof)
    kill(plan, shell_too=True)
    plan.apply()
    plan.apply()
    assert (plan.did, plan.claims) == (["a"], {"1": "unsure"})


def test_the_lock_holds_when_its_folder_is_deleted(write, box):
    plan = write("## 1. A 🟢", sh(f"echo a >>did; {HOLD}"))
    run = plan.start("apply")
    wait_for(lambda: plan.has("holding") and plan.state.step(At("1")).acted)
    shutil.rmtree(box.cwd / ".director")
    assert f"pid {run.pid}" in plan.apply(code=4).stderr
    box.write("release", "")
    assert (run.wait(), plan.did, plan.state.status) == (0, ["a"], "live")


@pytest.mark.parametrize("signal", ["TERM", "HUP", "KILL"])
def test_an_action_that_a_signal_cut_off_may_have_done_its_work(write, signal):
    plan = write("## 1. A 🟢", sh(f"echo a >>did; test -e again || sh -c 'touch again; kill -{signal} $$'"))
    plan.apply(code=1)
    assert "may act twice" in plan.apply(code=3).stdout
    assert "may act twice" in plan.apply("--yes").stderr
