import pytest

from tests.engine.writing import NOTES, inputs, observe, sh, verify


@pytest.mark.slow
def test_the_notes_example_applies_verifies_and_tears_down(write, box):
    plan = write(text=NOTES)
    plan.apply("--yes")
    assert plan.results == {"repository exists": "PASS", "backup holds the history": "PASS"}
    assert (
        plan.state.realized["root_commit"]
        == box.run("git", "-C", "notes", "rev-parse", "HEAD").stdout.strip()
    )
    assert "nothing needed doing" in plan.apply().stdout
    box.run("rm", "-rf", "notes.backup.git")
    plan.verify(code=1)
    assert (plan.state.status, plan.results["backup holds the history"]) == ("drifted", "FAIL")
    plan.apply("--approve", "2")
    plan.verify()
    plan.teardown("--yes")
    state = plan.state
    assert (state.status, state.realized, state.steps, set(plan.results.values())) == ("gone", {}, {}, {"—"})
    assert state.resolved_inputs == {"notes_dir": "notes", "backup": "on"}
    assert [row[2:6] for row in state.ledger] == [
        ("apply", "1, 2", "approved 2 (--yes)", "live"),
        ("verify", "—", "—", "drifted: checks failed at step 2"),
        ("apply", "2", "approved 2 (--approve)", "live"),
        ("teardown", "teardown.1, teardown.2", "approved teardown (--yes)", "gone"),
    ]
    assert sorted(path.name for path in box.cwd.iterdir()) == [".director", "plan.md"]


def test_each_kind_of_step_is_skipped_by_its_own_rule(write, box):
    plan = write(
        inputs(("V", "free-text", "`1`")),
        *("## 1. Observed 🟢", observe("test -e one"), sh("touch one; echo observed$V >>did")),
        *("## 2. Configured 🟡", observe("test -e two"), sh("touch two; echo configured$V >>did")),
        *("## 3. Verified", sh("touch three; echo verified >>did"), verify("test -e three")),
        *("## 4. Lasting 🟢", sh("echo lasting$V >>did")),
        *("## 5. Plain", sh("echo plain >>did")),
        *("## 6. Last", verify("test ! -e broken")),
    )

    def acted(*flags, code=0):
        box.write("did", "")
        plan.apply(*flags, code=code)
        return plan.did

    box.write("broken", "")
    assert acted(code=1) == ["observed1", "configured1", "verified", "lasting1", "plain"]
    (box.cwd / "broken").unlink()
    assert acted() == []
    assert acted() == ["plain"]
    (box.cwd / "three").unlink()
    assert acted("--set", "V=2") == ["configured2", "verified", "lasting2", "plain"]
    plan.edit("echo lasting", "echo edited")
    assert acted("--redo", "1") == ["observed2", "edited2", "plain"]


def test_a_change_that_failed_is_still_a_change(write, box):
    plan = write("## 1. A 🟡", observe("test -e did"), sh("test ! -e broken; echo v1 >>did"))
    plan.apply()
    plan.edit("v1", "v2")
    box.write("broken", "")
    plan.apply(code=1)
    (box.cwd / "broken").unlink()
    plan.apply()
    assert plan.did == ["v1", "v2"]


def test_a_new_recorded_value_changes_the_steps_that_name_it(write):
    plan = write(
        *("## 1. A 🟢", sh("echo a >>did; ID=$(wc -l <did)"), "→ Live State: `id` = `$ID`"),
        *("## 2. B 🟢", sh("echo b$((ID)) >>did")),
    )
    plan.apply()
    plan.apply()
    plan.apply("--redo", "1")
    assert plan.did == ["a", "b1", "a", "b3"]


@pytest.mark.parametrize(
    "block", [observe("no-such-command"), observe("sh -c 'kill $$'"), sh("sleep 9", "observe timeout=0.2s")]
)
def test_an_observe_block_with_no_answer_never_leads_to_an_action(write, block):
    plan = write("## 1. A 🟢", block, sh("echo a >>did"))
    assert "gave no answer" in plan.apply(code=1).stderr
    assert plan.did == []


def test_a_failed_action_leaves_no_old_pass_and_stops_the_run(write, box):
    plan = write("## 1. A", sh("test ! -e broken"), verify("true"), "## 2. B", sh("echo b >>did"))
    plan.apply()
    box.write("broken", "")
    assert "plan.md:5: step 1 failed: its action: exit 1" in plan.apply("--redo", "1", code=1).stderr
    assert (plan.state.status, plan.results, plan.did) == ("failed", {"A": "—"}, ["b"])


def test_branches(write):
    plan = write(
        inputs(("MODE", "`a` / `b`", "`a`")),
        *("## 1. Pick", sh("KIND=x$MODE"), "### KIND=xa", sh("echo xa >>did")),
        *("## 2. Do", "### MODE=a 🔴", sh("echo a >>did"), verify("true"), "→ Live State: `on a` = so"),
        *("### `MODE=b` (free)", sh("echo b >>did"), "### Always", sh("echo always >>did")),
    )
    plan.apply("--yes")
    assert plan.results == {"on a": "PASS"}
    plan.apply("--set", "MODE=b")
    assert (plan.did, plan.results) == (["xa", "a", "always", "b", "always"], {"on a": "—"})


def test_a_variable_is_never_silently_empty(write):
    plan = write(
        "## 1. A 🟢", sh("DIR=made"), "## 2. B", sh('echo "[${DIR:-}]" >>did'), sh('echo "$DIR/x" >>did')
    )
    plan.apply()
    error = plan.apply(code=1).stderr
    assert all(part in error for part in ("needs $DIR", "step 1", "→ Live State", "--set DIR=", "--redo 1"))
    plan.apply("--set", "DIR=given")
    assert plan.did == ["[made]", "made/x", "[]", "[given]", "given/x"]


def test_verify_takes_a_variable_but_no_other_input(write):
    plan = write(inputs(("V", "free-text", "`1`")), "## 1. A 🟢", sh("ID=7"), verify("test $ID = 7"))
    plan.apply()
    plan.verify("--set", "ID=7")
    assert "director apply" in plan.verify("--set", "V=2", code=2).stderr


def test_a_repeatable_step_acts_anyway_when_a_later_block_needs_it(write):
    plan = write(
        "## 1. A",
        sh("f() { echo $X; }; X=1; echo a >>did"),
        verify("true"),
        "## 2. B",
        verify("f"),
        "Expected: `1`",
    )
    plan.apply()
    assert "a later block needs" in plan.apply().stdout
    assert plan.did == ["a", "a"]
    assert "step 1" in plan.verify(code=1).stderr
    assert (plan.state.status, plan.results["B"]) == ("live", "—")


def test_an_observe_block_may_ask_about_what_its_own_step_will_record(write):
    plan = write(
        "## 1. A 🟢", observe('test -e "$F"'), sh("F=did; echo a >>$F"), "→ Live State: `file` = `$F`"
    )
    plan.apply()
    plan.apply()
    assert plan.did == ["a"]


def test_slow_checks_repeat_under_apply_but_not_under_verify(write, box):
    third_try = "echo try >>did; test $(wc -l <did) -ge 3"
    plan = write("## 1. A ⏳", sh("true"), verify(third_try), "## 2. B", verify("test -e never", "wait=0.3s"))
    assert "still after 0.3 s" in plan.apply(code=1).stderr
    assert plan.did == ["try"] * 3
    box.write("did", "")
    plan.verify(code=1)
    assert (plan.did, plan.state.status) == (["try"], "failed")


def test_a_once_pass_stands_until_a_step_acts_again(write):
    plan = write(
        "## 1. A 🟢",
        sh("true"),
        "## 2. Costly",
        verify("echo turn | tee -a did", "once"),
        "## 3. C 🟢",
        sh("true"),
        "## Update",
        sh("true"),
    )
    plan.apply()
    first = plan.state.checks[0]
    plan.apply()
    plan.verify()
    assert (plan.did, plan.state.checks[0]) == (["turn"], first)
    assert first.observed.startswith("20") and first.result == "PASS"
    plan.apply("--redo", "1")
    plan.update()
    assert plan.did == ["turn"] * 3


def test_verify_goes_past_failures_and_runs_no_action(write):
    plan = write("## 1. A 🔴", sh("echo a >>did"), verify("false"), "## 2. B", verify("true"))
    plan.verify(code=1)
    assert (plan.did, plan.results, plan.state.status) == ([], {"A": "FAIL", "B": "PASS"}, "not-created")


def test_verify_with_nothing_to_check_changes_nothing(write):
    plan = write("## 1. A", sh("true"))
    before = plan.text
    assert "nothing to check" in plan.verify().stdout
    assert plan.text == before


def test_update_runs_its_section_then_the_checks(write, box):
    plan = write(
        "## 1. A 🟢",
        sh("echo a >>did"),
        verify("test ! -e broken"),
        "## Update 🟡",
        sh("echo u >>did; V=2"),
        "→ Live State: `v` = `$V`",
    )
    assert "nothing to update" in plan.update(code=2).stderr
    plan.apply()
    plan.update()
    box.write("broken", "")
    plan.update(code=1)
    assert (plan.state.status, plan.results, plan.state.realized) == ("failed", {"A": "FAIL"}, {"v": "2"})
    (box.cwd / "broken").unlink()
    plan.update()
    assert (plan.state.status, plan.did) == ("live", ["a", "u", "u"])


def test_a_dry_run_says_what_would_act_and_writes_nothing(write, box):
    plan = write(text=NOTES)
    output = plan.apply("--dry-run").stdout
    assert "would act: it is not so yet" in output and "would act, after a gate" in output
    assert (plan.text, [path.name for path in box.cwd.iterdir()]) == (NOTES, ["plan.md"])
    plan.apply("--yes")
    before = plan.text, plan.journal
    assert "nothing would act" in plan.apply("--dry-run").stdout
    assert "teardown.1, teardown.2 would act" in plan.teardown("--dry-run").stdout
    assert (plan.text, plan.journal) == before
    assert (box.cwd / "notes").exists()


def test_no_block_runs_if_any_has_bad_syntax(write):
    plan = write("## 1. A", sh("echo a >>did"), "## Teardown", sh("true\necho $(oops"), sh("true\nfi\ntrue"))
    before = plan.text
    error = plan.apply(code=2).stderr
    assert error.count("bash can't read this block") == 2 and "plan.md:18:" in error
    assert (plan.did, plan.text) == ([], before)


def test_ordinary_shell_is_not_taken_for_a_missing_variable(write, box):
    box.write("env.sh", "E=1")
    uses = 'echo log; let n=3; ((m = 2)); . ./env.sh; echo $n $m $E\nLIST="$LIST x"'
    plan = write("## 1. A 🟢", sh("log() { :; }; n=1 m=1 E=1"), "## 2. B", verify(uses))
    plan.apply()
    plan.verify()


def test_rows_with_like_names_are_kept_apart(write, box):
    plan = write("## 1. Health (api)", verify("test ! -e broken"), "## 2. Health", verify("true"))
    plan.apply()
    box.write("broken", "")
    plan.verify(code=1)
    assert plan.results == {"Health (api)": "FAIL", "Health": "PASS"}


def test_verify_does_not_pass_a_plan_whose_action_failed_its_expected(write):
    plan = write("## 1. A", verify("true"), "## 2. B", sh("echo no"), "Expected: `yes`.")
    plan.apply(code=1)
    assert "`B` is still FAIL" in plan.verify(code=1).stdout
    assert plan.state.last_verified == "—"


def test_a_title_row_is_cleared_with_its_branch_and_another_tools_status_is_replaced(write):
    state = "## Live State\n\n```yaml\nstatus: template\n```"
    plan = write(inputs(("B", "`on` / `off`", "`on`")), "## 1. A", "### B=on", verify("true"), state)
    plan.apply()
    assert "\nstatus: live\n" in plan.text
    plan.apply("--set", "B=off")
    assert plan.results == {"A": "—"}
