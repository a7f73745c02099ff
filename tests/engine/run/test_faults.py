import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from director.state.keys import At
from tests.engine.writing import NOTES, exit_code, inputs, read, sh, verify
from tests.rigs.sandbox import alive, wait_for

HOLD = "touch holding; until [ -e release ]; do sleep 0.02; done"


def start_held(plan, command="apply"):
    run = plan.start(command)
    wait_for((plan.box.cwd / "holding").exists)
    return run


def kill(box, run):
    run.kill()
    run.wait()
    box.write("release", "")
    wait_for(lambda: not box.processes(), "the killed run's block to end")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_kill_9_at_random_moments(write, box, seed):
    count, chance = 300, random.Random(seed)
    steps = [
        (f"## {n}. S{n} 🟢", sh(f"V{n}=0{n}; echo {n} >>did"), f"→ Live State: `v{n}` = `$V{n}`")
        for n in range(1, count + 1)
    ]
    plan = write(*(part for step in steps for part in step))
    finished = set()
    for _ in range(5):
        before, goal = len(plan.did), chance.randrange(45)
        run = plan.start("apply")
        wait_for(lambda: len(plan.did) >= before + goal or run.poll() is not None)  # noqa: B023
        time.sleep(chance.random() / 100)
        kill(box, run)
        assert len(read(plan.text)[0].steps) == count
        assert not finished & set(plan.did[before:])
        plan.status()
        state = plan.state
        finished = {at.step for at, record in state.records() if record.finished}
        # Only the step in flight may have acted without being on record as finished.
        assert len(set(plan.did) - finished) <= 1
        assert all(state.step(At(name)).acted for name in plan.did)
        assert all(state.realized[f"v{name}"] == f"0{name}" for name in finished)
    before = len(plan.did)
    plan.apply()
    assert not finished & set(plan.did[before:])
    assert plan.state.realized == {f"v{n}": f"0{n}" for n in range(1, count + 1)}


@pytest.fixture
def killed(write, box):
    """A run killed in step 2, with a step 1 that only the journal knows of."""
    # An unclosed fence keeps Director from saving, so the file is certain to be behind.
    first = ("## 1. A 🟢", sh("echo '~~~' >>plan.md; ID=7; echo a >>did"), "→ Live State: `id` = `$ID`")
    plan = write(*first, "## 2. B", sh(HOLD), "## Live State")
    plan.template = plan.text
    kill(box, start_held(plan))
    plan.edit("\n~~~\n", "\n")
    assert plan.state.realized == {}
    return plan


def test_a_torn_last_line_in_the_journal_loses_nothing_before_it(killed, box):
    with next(box.cwd.glob(".director/*.runs/*.jsonl")).open("ab") as journal:
        journal.write(b'{"event": "value_recorded", "name": "id", "val\xc3')
    assert "caught up from its journal" in killed.status().stderr
    assert (killed.state.status, killed.state.realized) == ("failed", {"id": "7"})
    assert killed.status().stderr == ""
    killed.apply()
    assert killed.did == ["a"]
    assert [row.outcome.partition(" at")[0] for row in killed.state.ledger] == ["killed", "live"]


def test_after_a_checkout_the_file_wins_with_a_warning(killed, box):
    box.write(killed.name, killed.template)
    assert "the file is taken as it stands" in killed.status().stderr
    assert killed.text == killed.template


def test_a_checkout_between_runs_is_noticed(write, box):
    plan = write(text=NOTES)
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Plan"]):
        box.run(*git, *command)
    plan.apply("--yes")
    assert ".director" not in box.run("git", "status", "--short").stdout
    box.run("git", "checkout", plan.name)
    assert "the file is taken as it stands" in plan.verify().stderr
    assert "lacks the apply" in plan.teardown("--yes", code=4).stderr
    assert (box.cwd / "notes").exists()


def test_edits_and_a_checkout_during_a_run(write, box):
    plan = write("## 1. A 🟢", sh("ID=7"), "→ Live State: `id` = `$ID`", "## 2. B", sh(HOLD), verify("true"))
    template = plan.text
    box.write("release", "")
    plan.apply()
    box.run("rm", "release", "holding")
    run = plan.start("apply", "--redo", "2")
    wait_for(lambda: (box.cwd / "holding").exists() and "started its actions" in plan.state.last_action)
    box.write(plan.name, template.replace("# A plan", "# Renamed\n\nNew prose."))
    box.write("release", "")
    assert "Live State was changed during the run" in run.communicate()[0]
    assert plan.text.startswith("# Renamed\n\nNew prose.")
    assert (plan.state.realized, [row.acted for row in plan.state.ledger]) == ({"id": "7"}, ["1, 2", "2"])


@pytest.mark.slow
def test_a_second_run_is_refused_and_told_who_holds_the_lock(write, box):
    plan = write("## 1. A", sh(f"echo start >>did; {HOLD}; echo noise; echo end >>did"), verify("true"))
    (box.cwd / "link.md").symlink_to(plan.name)
    run = start_held(plan)
    error = box.run("director", "verify", "link.md", code=4).stderr
    assert f"pid {run.pid}" in error and "tester@" in error
    assert plan.status("--json").json()[0]["status"] == "applying"
    run.kill()
    run.wait()
    assert "its last block is still going" in plan.apply(code=4).stderr
    kill(box, run)
    plan.apply()
    assert plan.did == ["start", "end"]


def test_a_read_only_plan_is_refused_before_anything_runs(write):
    plan = write("## 0. V", sh("echo zero >>did"), "## 1. A", sh("true"))
    plan.path.chmod(0o444)
    assert "read-only" in plan.apply(code=2).stderr
    assert plan.did == []
    plan.status()


def test_a_plan_that_cannot_be_saved_later_says_where_the_record_is(write):
    plan = write("## 1. A 🟢", sh("mv plan.md away.md; ID=7"), "→ Live State: `id` = `$ID`")
    error = plan.apply(code=1).stderr
    assert "00000001-apply.jsonl" in error and "director status plan.md" in error
    plan.path.with_name("away.md").rename(plan.path)
    plan.status()
    assert (plan.state.status, plan.state.realized, len(plan.state.ledger)) == ("live", {"id": "7"}, 1)


def test_a_journal_that_cannot_grow_stops_the_run_before_the_next_action(write, box):
    plan = write(
        "## 1. A 🟢", sh("ID=7; seq 20000"), "→ Live State: `id` = `$ID`", "## 2. B 🟢", sh("echo b >>did")
    )
    result = box.run("bash", "-c", "ulimit -f 16; exec director apply plan.md", code=1)
    assert "journal" in result.stderr and "can't be written" in result.stderr
    assert (plan.did, plan.state.realized, plan.state.step("2").acted) == ([], {"id": "7"}, False)
    plan.apply()
    assert plan.did == ["b"]


@pytest.mark.real
def test_a_full_disk(write, box):
    fill = "ID=7; cat /dev/zero >filler || true; seq 20000"
    write("## 1. A 🟢", sh(fill), "→ Live State: `id` = `$ID`", "## 2. B 🟢", sh("touch ../b"))
    script = """mkdir disk; mount -t tmpfs -o size=256k tmpfs disk; cd disk; cp ../plan.md .
director apply plan.md; echo "first $?"; test -e ../b && echo acted-unrecorded
director apply plan.md; echo "second $?"
rm filler; director status --json plan.md >../state.json"""
    if not shutil.which("unshare"):
        pytest.skip("a small disk is made with Linux's mount namespaces")
    result = box.run("unshare", "--map-root-user", "--mount", "bash", "-c", script)
    assert "No space left on device" in result.stderr and 'id: "7"' in result.stderr
    assert (
        "first 1" in result.stdout and "second 2" in result.stdout and "acted-unrecorded" not in result.stdout
    )
    assert '"status": "failed"' in box.read("state.json")


@pytest.mark.parametrize("role", ["", "verify"], ids=["action", "check"])
def test_ctrl_c_in_a_block(write, box, role):
    block = sh("trap 'echo trapped >did' EXIT; ID=7; sleep 100 & echo $! >child; echo ready; sleep 100", role)
    plan = write("## 1. A", block, "→ Live State: `id` = `$ID`", "## 2. B", sh("echo b >>did"))
    terminal = plan.terminal("apply")
    terminal.expect("ready")
    wait_for(lambda: sum(process.name() == "sleep" for process in box.processes()) == 2)
    terminal.sendintr()
    assert exit_code(terminal) == 130
    assert (plan.did, alive(box.read("child")), plan.state.realized) == (["trapped"], False, {"id": "7"})
    assert (plan.state.status, plan.state.ledger[-1].outcome) == ("failed", "interrupted at step 1 by SIGINT")
    assert "PASS" not in plan.results.values()


@pytest.mark.parametrize(
    ("parts", "prompt"),
    [
        (["## 1. A 🔴", sh("echo a >>did")], "Type go"),
        ([inputs(("V", "free-text", "—")), "## 1. A", sh("echo $V >>did")], "V: "),
        (["## 1. A", sh("read -p Name: x; echo a >>did", "tty")], "Name:"),
    ],
    ids=["gate", "input", "tty"],
)
def test_ctrl_c_at_a_prompt(write, parts, prompt):
    plan = write(*parts)
    terminal = plan.terminal("apply")
    terminal.expect(prompt)
    terminal.sendintr()
    assert (exit_code(terminal), plan.did) == (130, [])
    assert "Traceback" not in terminal.before
    assert plan.state.status in ("failed", "not-created")


@pytest.mark.slow
def test_sigterm_kills_a_block_that_ignores_it(write, box):
    plan = write("## 1. A", sh(f"trap '' TERM; {HOLD}"))
    run = start_held(plan)
    run.send_signal(signal.SIGTERM)
    assert run.wait() == 130
    assert "SIGTERM" in plan.state.last_action
    wait_for(lambda: not box.processes())


@pytest.mark.slow
def test_a_step_that_prints_far_more_than_is_kept(write, box):
    flood = f"echo first; yes {'x' * 999} | head -c {2**26}; echo; echo last"
    plan = write("## 1. A", sh(flood), "Expected: `last`, and no `error`.")
    run = box.start("director", "apply", plan.name, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert "over 8 MB, so `error` can't be shown to be absent" in run.communicate()[1]
    assert len(plan.journal) < 80_000 and "last" in plan.journal


def test_a_step_that_prints_binary_data(write, box):
    box.write("noise", random.Random(1).randbytes(300_000) + b"\n\x1b]0;title\x07\x00\xff all-fine\n")
    plan = write("## 1. A", verify("cat noise"), "Expected: `all-fine`.")
    assert "\x1b" not in plan.apply().stdout + plan.log().stdout
    assert plan.state.checks[0][2:] == ("�� all-fine", "PASS")


def test_a_closed_pipe_does_not_stop_the_run(write, box):
    plan = write("## 1. A", sh("seq 100000"), "## 2. B 🟡", sh("echo b >>did"))
    reader, writer = os.pipe()
    os.close(reader)
    for command in ("apply", "log"):
        run = box.start("director", command, plan.name, stdout=writer, stderr=subprocess.PIPE)
        assert (run.communicate()[1], run.returncode) == ("", 0)
    os.close(writer)
    assert (plan.did, plan.state.status) == (["b"], "live")


def test_an_interrupted_action_that_exits_0_has_not_finished(write):
    plan = write("## 1. A 🟢", sh(f"trap 'exit 0' TERM; {HOLD}"))
    run = start_held(plan)
    run.terminate()
    assert (run.wait(), plan.state.step("1").finished) == (130, False)
