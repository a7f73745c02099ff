"""A plan that says `> **Runbook**`: passes that end, and Finally."""

import signal

import pytest

from tests.engine.writing import exit_code, inputs, observe, sh, verify
from tests.rigs.sandbox import wait_for

RUNBOOK = "> **Runbook**"
NIGHT = inputs(("NIGHT", "number", "`0`"))
DUMP = "## 1. Dump 🟢", sh('SCRATCH=$(echo "s$NIGHT"); mkdir "$SCRATCH"; echo "dump$NIGHT" >> did')
DUMP += "> → Live State: `scratch` = `$SCRATCH`.", verify('test -d "$SCRATCH"')
TEST = "## 2. Test", sh("echo test >> did; test ! -e broken"), sh("echo back >> did", "rollback")
FINALLY = "## Finally", sh('rm -rf "$SCRATCH"; echo "clean-$SCRATCH-$NIGHT" >> did')


@pytest.fixture
def nightly(write):
    return write(RUNBOOK, NIGHT, *DUMP, *TEST, *FINALLY)


def test_each_apply_is_a_pass_that_ends_done_and_is_not_judged_again(nightly):
    plan = nightly
    plan.apply("--set", "NIGHT=1")
    assert plan.state.status == "done" and plan.results == {"Dump": "PASS"}
    assert "runbook" in plan.verify().output
    assert plan.state.status == "done" and plan.results == {"Dump": "PASS"}
    said = plan.run().output
    assert plan.did == ["dump1", "test", "clean-s1-1", "dump0", "test", "clean-s0-0"]
    assert "Left behind" not in said and "warning" not in said and not plan.state.up
    assert "Teardown" not in plan.lint(code=None).output
    plan.status("--exit-code")


def test_after_a_failed_pass_the_next_starts_anew_unless_it_is_resumed(nightly, box):
    plan = nightly
    box.write("broken", "")
    said = plan.apply("--set", "NIGHT=1", code=1).output
    assert "failed at step 2" in said.splitlines()[-1] or "failed at step 2" in plan.state.last_action
    assert plan.state.status == "failed" and "failed at step 2" in plan.state.last_action
    plan.apply("--set", "NIGHT=2", code=1)
    assert plan.did == ["dump1", "test", "clean-s1-1", "dump2", "test", "clean-s2-2"]
    (box.cwd / "broken").unlink()
    plan.apply("--resume")
    assert plan.did[6:] == ["test", "clean-s2-2"] and plan.state.status == "done"
    assert "nothing to resume" in plan.apply("--resume", code=2).output


def test_a_person_at_a_terminal_may_resume(nightly, box):
    box.write("broken", "")
    nightly.apply(code=1)
    (box.cwd / "broken").unlink()
    terminal = nightly.terminal("apply")
    terminal.expect("Resume it")
    terminal.sendline("y")
    assert exit_code(terminal) == 0 and nightly.did[3:] == ["test", "clean-s0-0"]


def test_a_pass_that_waits_is_resumed_and_finally_waits_for_its_end(write):
    plan = write(RUNBOOK, NIGHT, *DUMP, "## 2. Switch 💥", sh("echo switch >> did"), *FINALLY)
    plan.apply("--set", "NIGHT=1", code=3)
    assert "has waited" in plan.apply(code=3).output
    plan.apply("--set", "NIGHT=2", code=2)
    plan.apply("--approve", "2")
    plan.apply("--set", "NIGHT=2", code=3)
    plan.apply("--set", "NIGHT=3", "--restart", code=3)
    assert plan.did == ["dump1", "switch", "clean-s1-1", "dump2", "clean-s2-2", "dump3"]


def test_finally_follows_a_rollback_and_sees_what_the_pass_recorded(nightly, box):
    nightly.apply("--set", "NIGHT=1")
    box.write("broken", "")
    nightly.apply("--set", "NIGHT=2", "--rollback", "--yes", code=1)
    assert (
        nightly.did[3:] == ["dump2", "test", "back", "clean-s2-2"] and nightly.state.status == "rolled-back"
    )


def test_rolling_back_a_pass_that_waits_ends_it(write):
    plan = write(RUNBOOK, NIGHT, *DUMP, *TEST, "## 3. Switch 💥", sh("true"), *FINALLY)
    plan.apply("--set", "NIGHT=1", code=3)
    plan.rollback("--yes")
    assert plan.did[2:] == ["back", "clean-s1-1"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_finally_runs_after_ctrl_c_and_after_a_kill_before_the_next_pass(write, box, number):
    slow = sh("touch began; while test ! -e go; do sleep 0.05; done")
    plan = write(RUNBOOK, NIGHT, *DUMP, "## 2. Slow", slow, *FINALLY)
    running = plan.start("apply", "--set", "NIGHT=1")
    wait_for(lambda: plan.has("began"))
    running.send_signal(number)
    assert running.wait() == (130 if number == signal.SIGINT else -9)
    assert plan.has("s1") == (number == signal.SIGKILL)
    box.write("go", "")
    wait_for(lambda: plan.apply("--set", "NIGHT=2", code=None).returncode == 0)
    assert plan.did == ["dump1", "clean-s1-1", "dump2", "clean-s2-2"]


def test_finally_s_failure_is_reported_and_never_hides_the_first(write, box):
    plan = write(RUNBOOK, *TEST, "## Finally", sh("exit 7"))
    plan.apply(code=1)
    assert plan.state.status == "failed" and "Finally failed: its action: exit 7" in plan.state.last_action
    box.write("broken", "")
    plan.apply(code=1)
    assert "failed at step 2" in plan.state.last_action and "exit 7" in plan.state.last_action
    assert "failed at step 2" in plan.state.ledger[-2].outcome


def test_finally_leaves_out_a_block_whose_value_this_pass_never_set(write, box):
    plan = write(
        RUNBOOK,
        NIGHT,
        "## 0. Variables",
        sh("true"),
        "## 0a. Ready",
        verify("test ! -e broken"),
        *DUMP,
        *FINALLY,
        sh("echo rest >> did"),
    )
    plan.apply()
    box.write("broken", "")
    assert "the pass never set $SCRATCH" in plan.apply(code=1).output
    assert plan.did[3:] == ["rest"]


def test_a_runbook_s_calls_act_anew_in_each_pass_and_once_in_a_resumed_one(write):
    write(
        inputs(("N", "free-text", "—")),
        "## 1. Dump 🟢",
        sh('ID=$(date +%N); echo "$N" >> did'),
        "→ Live State: `id` = `$ID`",
        name="u.md",
    )
    call = "## 1. All (each: DB in a b)", "> **Uses** `u.md` (with `N=$DB`; for `ID`)."
    plan = write(RUNBOOK, *call, "## 2. Gate 💥 (each: DB in a b)", sh('test -n "$ID"'))
    for _ in range(2):
        plan.apply(code=3)
        plan.apply("--approve", "2")
    assert plan.did == ["a", "b", "a", "b"] and not plan.left_behind


def test_what_has_an_undo_stays_claimed_for_teardown(write):
    plan = write(RUNBOOK, "## 1. Folder 🟢", observe("test -d f"), sh("mkdir f"), sh("rmdir f", "undo"))
    plan.apply()
    plan.apply()
    plan.teardown("--yes")
    assert not plan.has("f")


def test_in_any_other_plan_finally_is_prose(write):
    plan = write(
        "**Runbook:** see the wiki.",
        "## 1. A",
        sh("true"),
        verify("true"),
        "## Finally",
        sh("echo no >> did"),
    )
    plan.apply()
    assert not plan.did and plan.state.status == "live"


def test_a_resumed_pass_keeps_to_its_diagnosis_though_the_cause_is_mended(write, box):
    plan = write(
        *(RUNBOOK, "## 1. Diagnose", sh("CAUSE=$(cat cause)")),
        *("## 2. Mend (when CAUSE=disk)", sh("echo none > cause")),
        *(
            "## 3. Tell 💥",
            "### CAUSE=disk",
            sh("echo disk >> did"),
            "### Otherwise",
            sh("echo other >> did"),
        ),
    )
    box.write("cause", "disk")
    plan.apply(code=3)
    plan.apply("--approve", "3")
    plan.apply("--yes")
    assert plan.did == ["disk", "other"]


def test_going_on_with_a_finally_that_waits_does_not_do_the_job_again(write):
    plan = write(RUNBOOK, "## 1. Ship", sh("echo ship >> did"), "## Finally 💥", sh("echo end >> did"))
    assert "`director run plan.md --approve finally`" in plan.run(code=3).output
    plan.run("--approve", "finally")
    assert plan.did == ["ship", "end"] and plan.state.status == "done"


def test_a_pass_holds_what_step_0_looked_up_past_a_gate_and_for_its_finally(write, box):
    box.write("running", "a\nb c\n")
    box.write("size", "seventeen")
    zero = 'UP=(); while read -r it; do UP+=("$it"); done < <(cat running)\nSIZE=$(cat size)'
    zero += "\nWORK=$(mktemp -d work.XXX)"
    plan = write(
        *(RUNBOOK, "## 0. Variables", sh(zero), "## 1. Stop", sh(': > running; mv size "$WORK"')),
        *("## 2. Start 🔴 (each: NAME in $UP)", sh('echo "start-${NAME// /_}" >> did')),
        *("## Finally", sh('echo "$SIZE-${#UP[@]}" >> did; rm -r "$WORK"')),
    )
    plan.apply(code=3)
    plan.apply("--approve", "2")
    assert plan.did == ["start-a", "start-b_c", "seventeen-2"]
    assert "seventeen" not in plan.text
    box.write("size", "0")
    before = set(box.cwd.glob("work.*"))
    plan.apply()
    assert plan.did[3:] == ["0-0"] and set(box.cwd.glob("work.*")) == before


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--rollback", "--yes")])
def test_finally_never_gets_an_earlier_pass_s_value_from_a_step_that_was_not_reached(write, box, flags):
    scratch = observe('test -d "s$NIGHT"'), sh('SCRATCH=$(echo "s$NIGHT"); mkdir "$SCRATCH"')
    plan = write(
        *(RUNBOOK, NIGHT, "## 1. Test", sh("test ! -e broken"), sh("true", "rollback")),
        *("## 2. Scratch", *scratch, "> → Live State: `scratch` = `$SCRATCH`.", verify("true")),
        *("## Finally", sh('echo "$SCRATCH" >> did'), sh("echo always >> did")),
        *("### SCRATCH!=none", "Say so.", sh("echo branch >> did")),
    )
    plan.apply()
    box.write("broken", "")
    plan.apply("--set", "NIGHT=1", *flags, code=1)
    assert plan.did == ["s0", "always", "branch", "always"] and plan.state.realized == {"scratch": "s0"}
    assert plan.results["Scratch"] != "PASS"


@pytest.mark.slow
def test_finally_cleans_up_for_each_item_as_far_as_its_call_got(write):
    made = 'test "$NAME" != a -o ! -e did; DIR=$(mktemp -d "$NAME.XXX")'
    write(
        *(inputs(("NAME", "free-text", "—")), "## 1. Make", sh(made), "> → Live State: `dir` = `$DIR`."),
        *("## 2. Use", sh('test "$NAME" != b')),
        name="used.md",
    )
    plan = write(
        *(RUNBOOK, "## 1. Try (each: IT in a b c)", "> **Uses** `used.md` (with `NAME=$IT`; for `DIR`)."),
        *("## Finally (each: IT in c b a)", sh('rmdir "$DIR"; echo "$IT" >> did')),
    )
    assert "then Finally ran" in plan.apply(code=1).output
    assert plan.did == ["b", "a"]


def test_lint_says_what_finally_needs_and_nothing_records(write):
    plan = write(RUNBOOK, "## 1. Make", sh("DIR=$(mktemp -d)"), "## Finally", sh('rmdir "$DIR"'))
    assert "Finally needs DIR, which step 1 sets and nothing records" in plan.lint().output


@pytest.mark.slow
def test_the_items_of_earlier_passes_leave_the_record(write):
    work = sh("ID=$(echo 1)"), "> → Live State: `id` = `$ID`."
    write("## 1. Work", *work, name="used.md")
    plan = write(
        *(RUNBOOK, NIGHT, "## 1. Own (each: IT in day$NIGHT)", observe("false"), *work, verify("true")),
        *("## 2. Used (each: IT in day$NIGHT)", "> **Uses** `used.md`."),
    )
    plan.apply()
    plan.apply("--set", "NIGHT=1")
    record = str((plan.state.steps, plan.state.realized))
    assert "day1" in record and "day0" not in record


@pytest.mark.slow
def test_the_row_of_a_resumed_pass_names_its_inputs(write):
    plan = write(RUNBOOK, NIGHT, "## 1. Restore 💥", sh("true"))
    plan.run("--set", "NIGHT=4", code=3)
    plan.run("--approve", "1")
    assert plan.state.ledger[-1].details == "NIGHT=4; 1. Restore"


def test_restart_is_refused_where_apply_makes_no_pass(write):
    plan = write("## 1. Work 🟢", sh("echo work >> did"))
    assert "no runbook" in plan.apply("--restart", code=2).output and not plan.did
