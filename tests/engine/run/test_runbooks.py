"""Fresh passes, parts of a plan, rollbacks, retries and triggers."""

import pytest

from tests.engine.writing import exit_code, inputs, observe, sh, verify

RELEASE = """# Release

## Provisioning Inputs

| Question | Options | Default | Sets |
|---|---|---|---|
| Which version? | free-text | — | `VERSION` |
| Who is told? | free-text | `ops` | `TEAM` |

## 1. Folder 🟢

```bash observe
test -d app
```

```bash
mkdir app; echo none >app/current
```

## 2. Snapshot 🟢

```bash
PREVIOUS=$(cat app/current); echo snapshot >>did
```

→ Live State: `previous` = `$PREVIOUS`

## 3. Switch 🔴

Call the **person on duty** first.

```bash
echo "$VERSION" >app/current; echo "switch-$VERSION" >>did
```

## 4. Smoke test 🟡

```bash
echo smoke >>did; test ! -e broken
```

## Rollback

### Say so (undoes §4)

```bash
echo "failed-$VERSION" >>did
```

### Switch back (undoes §3)

```bash
echo "$PREVIOUS" >app/current; echo "back-$PREVIOUS" >>did
```

```bash verify
test ! -e stuck
```

## Teardown

### Remove it (undoes §1)

```bash
rm -r app
```
"""


@pytest.fixture
def plan(write):
    return write(text=RELEASE)


@pytest.fixture
def failed(plan, box):
    """1.0 is out, and 2.0 has failed at its last step."""
    plan.run("--set", "VERSION=1.0", "--yes")
    box.write("broken", "")
    assert "director rollback plan.md" in plan.run("--set", "VERSION=2.0", "--yes", code=1).stdout
    box.write("did", "")
    return plan


def test_a_fresh_pass_acts_and_asks_anew(plan):
    plan.run("--set", "VERSION=1.0", "--set", "TEAM=db", "--approve", "3")
    assert "must be given anew" in plan.run(code=2).stderr
    assert "Call the person on duty" in plan.run(env={"VERSION": "1.0"}, code=3).stdout
    for other in ({"env": {"VERSION": "2.0"}}, {}):
        flags = [] if other else ["--set", "VERSION=2.0"]
        assert "--restart" in plan.run(*flags, code=2, **other).stderr
    plan.run("--approve", "3")
    assert plan.did == ["snapshot", "switch-1.0", "smoke"] * 2
    assert (plan.state.resolved_inputs["team"], plan.claims["1"], len(plan.state.ledger)) == ("db", "made", 3)
    assert "environment gives VERSION another value" in plan.apply(env={"VERSION": "3.0"}).stderr


def test_restart_begins_a_new_pass_and_a_confirmation_is_asked_again(write):
    plan = write("## 1. A 🟢", sh("echo a >>did"), "## 2. Sign", "Sign it.")
    plan.run("--confirm", "2")
    plan.run(code=3)
    plan.run(code=3)
    plan.run("--restart", "--confirm", "2")
    assert plan.did == ["a"] * 3


def test_parts_of_a_plan(write):
    plan = write(*(part for n in "123" for part in (f"## {n}. S{n} 🟢", sh(f"echo {n} >>did"))))
    plan.apply("--only", "2")
    assert (plan.state.status, plan.state.ledger[-1].outcome) == ("partial", "partial; left out step 1, 3")
    plan.verify(code=1)
    plan.apply("--from", "3")
    assert plan.state.status == "partial"
    plan.apply("--skip", "3")
    assert (plan.did, plan.state.status) == (["2", "3", "1"], "live")
    plan.run("--skip", "2")
    assert plan.state.status == "partial"
    plan.run()
    assert (plan.did[3:], plan.state.status) == (["1", "3", "2"], "live")
    plan.edit("echo 1", "echo one")
    plan.apply("--only", "3")
    assert plan.state.status == "partial"
    assert "no such step" in plan.apply("--from", "9", code=2).stderr


@pytest.mark.slow
def test_a_rollback_is_gated_checked_resumable_and_restores_the_record(failed, box):
    plan = failed
    assert "back-$PREVIOUS" in plan.rollback(code=3).stdout
    box.write("stuck", "")
    plan.rollback("--approve", "rollback", code=1)
    (box.cwd / "stuck").unlink()
    plan.rollback("--yes")
    assert (plan.did, box.read("app/current")) == (["failed-2.0", "back-1.0"], "1.0\n")
    state = plan.state
    assert (state.status, state.resolved_inputs["version"]) == ("rolled-back", "1.0")
    assert (state.realized, plan.claims["1"]) == ({"previous": "none"}, "made")
    assert plan.left_behind == ["step 2 (Snapshot): it was made in a run that was rolled back (previous=1.0)"]
    assert "nothing to roll back" in plan.rollback("--yes", code=2).stderr
    (box.cwd / "broken").unlink()
    plan.apply("--yes")
    assert plan.did[2:] == ["switch-1.0", "smoke"]


def test_only_what_acted_in_the_failed_run_is_undone(plan, box):
    plan.apply("--set", "VERSION=1.0", "--yes")
    box.write("broken", "")
    plan.apply("--rollback", "--yes", code=1)
    assert (plan.did[3:], plan.state.status) == (["smoke", "failed-1.0"], "rolled-back")


def test_what_a_first_run_made_and_no_rollback_undid_is_still_torn_down(plan, box):
    box.write("broken", "")
    plan.run("--set", "VERSION=1.0", "--rollback", "--yes", code=1)
    plan.teardown("--approve", "teardown")
    assert not plan.has("app")


def test_a_rollback_is_offered_at_a_terminal(failed, box):
    terminal = failed.terminal("run")
    for prompt, answer in [("Roll plan.md back", "y"), ("Type go", "go")]:
        terminal.expect(prompt)
        terminal.sendline(answer)
    assert (exit_code(terminal), box.read("app/current")) == (1, "1.0\n")


@pytest.mark.parametrize("probe", [observe, verify])
def test_a_run_that_an_outage_failed_has_not_made_what_an_earlier_run_did(write, box, probe):
    reach = "test ! -e outage || exit 255; "
    blocks = sh(f"{reach}mkdir app"), probe(f"{reach}test -d app"), sh("rmdir app", "rollback")
    plan = write("## 1. Make 🟢", *blocks)
    plan.apply()
    box.write("outage", "")
    plan.run(code=1)
    (box.cwd / "outage").unlink()
    assert "there before the run that failed" in plan.rollback("--yes", code=3).stdout
    assert plan.has("app")


def test_a_rollback_never_undoes_what_was_found(write, box):
    box.write("theirs", "")
    step = "## 1. A 🟢", observe("test -e theirs"), sh("false")
    plan = write(*step, "## Rollback", "### Remove (undoes §1)", sh("rm theirs"))
    plan.apply("--redo", "1", "--rollback", "--yes", code=1)
    assert plan.has("theirs") and plan.claims == {"1": "found"}


@pytest.mark.parametrize("fault", ["### Undo (undoes §9)\n\n" + sh("true"), sh("if then")])
def test_a_fault_in_rollback_stops_nothing_until_it_is_asked_for(write, fault):
    plan = write("## 1. A 🟢", sh("echo a >>did; false"), "## Rollback", fault)
    plan.apply("--rollback", code=2)
    plan.apply(code=1)
    plan.rollback("--yes", code=2)
    assert plan.did == ["a"]


@pytest.mark.parametrize(
    ("ending", "tries", "code"),
    [("test $(wc -l <did) = 3", 3, 0), ("false", 4, 1), ("sleep 9", 1, 1), ("kill -TERM $BASHPID", 1, 1)],
)
def test_a_failed_action_is_tried_again_but_never_one_of_unknown_outcome(write, ending, tries, code):
    ending = ending.replace("$BASHPID", "$(exec sh -c 'echo $PPID')")
    plan = write("## 1. A 🟡", sh(f"echo try >>did; {ending}", "retry=3 delay=10ms timeout=2s"))
    plan.apply(code=code)
    assert len(plan.did) == plan.log().stdout.count("action at line 5: exit") == tries


def test_watched_files_are_part_of_unchanged(write, box):
    plan = write("## 1. Migrate 🟢", sh("echo migrate >>did", "watch=migrations/*.sql"))
    assert "matches no file" in plan.apply(code=2).stderr
    for name, text in [("1.sql", "a"), ("notes.txt", "b"), ("2.sql", "c"), ("2.sql", "c"), ("2.sql", "d")]:
        box.write(f"migrations/{name}", text)
        plan.apply()
    assert len(plan.did) == 3


def test_a_step_acts_after_the_one_that_it_follows_even_across_a_failure(write, box):
    plan = write(
        *("## 1. Configure 🟢", observe("test -e conf"), sh("touch conf")),
        *(
            "## 2. Between",
            verify("test ! -e broken"),
            "## 3. Reload (when §1 acts)",
            sh("echo reload >>did"),
        ),
    )
    box.write("conf", "")
    plan.apply()
    (box.cwd / "conf").unlink()
    assert "step 1, 3 would act" in plan.apply("--dry-run", "--exit-code", code=1).stdout
    box.write("broken", "")
    plan.apply(code=1)
    (box.cwd / "broken").unlink()
    plan.apply()
    plan.apply()
    plan.run()
    assert plan.did == ["reload"]


def test_another_interpreter_gets_the_fence_and_the_plans_variables(write):
    plan = write(
        *("## 0. V", sh("NAME='a $b'; UPPER='tr a-z A-Z'")),
        "## 1. Python 🟢\n\n```python run\nimport os\nopen('did', 'a').write(os.environ['NAME'])\n```",
        "## 2. Other\n\n```text with=\"$UPPER\" verify\nit's $(id) `x`\n```\n\nExpected: `IT'S $(ID)`.",
    )
    plan.apply()
    plan.apply()
    assert (plan.did, plan.results) == (["a", "$b"], {"Other": "PASS"})


def test_expected_lines_that_are_missing_show_a_diff(write):
    plan = write("## 1. A", verify("echo one; echo three"), "Expected:", "```text\none\ntwo\n```")
    assert "-two" in plan.apply(code=1).stderr


def test_pending_changes(write, box):
    plan = write("## 1. A 🟢", sh("echo a"))
    assert "plan.md" in box.run("director", "lint").stdout
    plan.status("--exit-code", code=1)
    plan.apply()
    plan.status("--exit-code")
    plan.apply("--dry-run", "--exit-code")
    plan.edit("echo a", "echo b")
    assert "edited since it was applied" in plan.status("--exit-code", code=1).stdout
    plan.apply("--dry-run", "--exit-code", code=1)
    plan.apply()
    plan.status("--exit-code")


def test_enter_too_early_asks_again(write, box):
    plan = write("## 1. Click ✉", "Click the link.", verify("test -e clicked"))
    terminal = plan.terminal("apply")
    terminal.expect("Press Enter")
    terminal.sendline()
    terminal.expect("(?s)not so yet.*Press Enter")
    box.write("clicked", "")
    terminal.sendline()
    assert (exit_code(terminal), plan.results) == (0, {"Click": "PASS"})


def test_an_installer_is_answered_with_no_terminal(write):
    ask = "read -r -s -p 'Passphrase: ' a; echo \"got $a\"; read -r -p 'Continue? ' b; echo $a $b >did"
    answers = "Answers: `Passphrase:` → `$KEY_PASSPHRASE`; `Continue?` → `y`"
    plan = write(inputs(("KEY_PASSPHRASE", "secret", "—")), "## 1. Install 🟢", sh(ask, "tty"), answers)
    shown = plan.apply(env={"KEY_PASSPHRASE": "open-sesame"}).output
    assert plan.did == ["open-sesame", "y"] and "open-sesame" not in shown + plan.journal


@pytest.mark.parametrize(
    ("heading", "undo", "named"),
    [("", "echo sorry", 1), ("### Stop it (undoes §1)", "true", 1), ("", "rmdir thing", 0)],
)
def test_what_a_rollback_leaves_and_no_longer_claims_is_named(write, heading, undo, named):
    plan = write(
        *("## 1. Make 🟢", observe("test -d thing"), sh("mkdir thing"), "## 2. Fail", sh("false")),
        *("## Rollback", heading, sh(undo)),
    )
    plan.apply("--rollback", "--yes", code=1)
    assert len(plan.left_behind) == named


@pytest.mark.parametrize("zero", ["SITE=$(cat site)", "true"], ids=["a look-up", "the environment"])
def test_a_rollback_undoes_with_the_value_that_the_step_acted_with(write, box, zero):
    plan = write(
        *("## 0. Variables", sh(f'{zero}; DIR="./$SITE"')),
        *("## 1. Make 🟢", observe('test -d "$DIR"'), sh('mkdir "$DIR"'), "## 2. Fail", sh("false")),
        *("## Rollback", "### Remove it (undoes §1)", sh('rmdir "$DIR"')),
    )
    (box.cwd / "real").mkdir()
    for site, flags in [("trial", ["apply"]), ("real", ["rollback", "--yes"])]:
        (box.cwd / "site").write_text(site)
        box.env["SITE"] = site
        getattr(plan, flags[0])(*flags[1:], code=1 if site == "trial" else 0)
    assert (box.cwd / "real").exists() and not (box.cwd / "trial").exists() and not plan.left_behind


def test_a_missing_command_in_an_interpreters_pipe_fails_the_check(write):
    plan = write("## 1. Count ✔", '```sql with="no-such-psql | wc -l" verify\nselect 1;\n```')
    assert "`no-such-psql` was not found" in plan.verify(code=1).output


def test_a_rollback_that_says_nothing_of_what_it_undoes_is_unsure_of_a_found_step(write, box):
    (box.cwd / "thing").mkdir()
    plan = write(
        *("## 1. Make 🟢", observe("test -d thing"), sh("mkdir thing"), "## 2. Fail", sh("false")),
        *("## Rollback", sh("rmdir thing")),
    )
    plan.apply(code=1)
    assert "rollback,unsure" in plan.rollback("--approve", "rollback", code=3).output
    assert (box.cwd / "thing").exists()
    plan.rollback("--approve", "rollback,unsure")


def test_a_fresh_pass_records_step_zeros_values_anew(write, box):
    plan = write(
        *("## 0. Variables", sh("BEFORE=$(cat current); NAME=$(cat current)")),
        "> → Live State: `before` = `$BEFORE`; `name` = `$NAME`.",
        *("## 1. Switch 🟡", sh("echo $((BEFORE + 1)) >current"), "## 2. Smoke", sh('test "$BEFORE" = 1')),
        *("## Rollback", "### Back (undoes §1)", sh("echo $BEFORE >current")),
        *("## Teardown", sh("echo $NAME >>did")),
    )
    (box.cwd / "current").write_text("1")
    plan.run()
    plan.run(code=1)
    plan.run(code=1)
    plan.rollback("--yes")
    assert (box.cwd / "current").read_text() == "2\n"
    assert plan.state.realized == {"before": "1", "name": "1"}


UNPACK = """## 1. Unpack 🟡

```bash
test -e "build-$VERSION"
RELEASE=$(mktemp -d "release-$VERSION.XXXXXX")
```

→ Live State: `release` = `$RELEASE`

```bash rollback
rmdir "$RELEASE"
```

## 2. Switch 🟡

```bash
PREVIOUS=$(readlink current || echo none); ln -sfn "$RELEASE" current
```

```bash verify
test ! -e broken
```

→ Live State: `previous` = `$PREVIOUS`

```bash rollback
ln -sfn "$PREVIOUS" current
```"""


@pytest.mark.parametrize(
    "failures",
    [[["VERSION=3"]], [["VERSION=2"], []], [["VERSION=2"], ["VERSION=1", "--restart"]]],
    ids=["before it made anything", "tried again", "restarted"],
)
def test_a_rollback_goes_back_to_the_last_run_that_ended_well(write, box, failures):
    plan = write(inputs(("VERSION", "free-text", "—")), UNPACK)
    for name in ("build-1", "build-2"):
        box.write(name, "")
    plan.run("--set", "VERSION=1")
    good = dict(plan.state.realized)
    box.write("broken", "")
    for flags in failures:
        plan.run(*["--set"] * bool(flags), *flags, code=1)
    plan.rollback("--yes")
    assert (box.cwd / "current").resolve(strict=True).name == good["release"]
    assert (plan.state.status, plan.state.realized) == ("rolled-back", good)


def test_a_rollback_leaves_what_an_earlier_partial_run_made(write):
    made = "## 1. Database 🟢", observe("test -d db"), sh("mkdir db"), sh("rmdir db", "rollback")
    plan = write(*made, "## 2. Fail", sh("false"))
    plan.apply("--only", "1")
    plan.apply("--rollback", "--yes", code=1)
    assert plan.has("db") and plan.claims == {"1": "made"}


def test_a_rollback_that_is_unsure_stops_and_one_that_left_an_undo_out_is_not_rolled_back(write):
    plan = write("## 1. Make 🟢", sh("mkdir -p a"), sh("rmdir a", "rollback"), "## 2. Fail", sh("false"))
    plan.apply("--rollback", "--yes", code=3)
    terminal = plan.terminal("rollback", "--yes")
    terminal.expect("no to leave it")
    terminal.sendline("no")
    assert (exit_code(terminal), plan.has("a"), plan.state.status) == (1, True, "failed")
    plan.rollback("--approve", "rollback,unsure")
    assert (plan.has("a"), plan.state.status, plan.left_behind) == (False, "rolled-back", [])


def test_a_rotated_secret_can_be_rolled_back(write, box):
    box.write("pw", "old-password-123")
    action = sh("OLD_PASSWORD=$(cat pw); echo new >pw; false")
    undo = sh('printf %s "$OLD_PASSWORD" >pw', "rollback")
    plan = write("## 1. Rotate 🔴", action, "→ Live State: `old` = `$OLD_PASSWORD`", undo)
    plan.run("--yes", code=1)
    shown = plan.rollback("--yes").output
    assert box.read("pw") == "old-password-123" and "old-password" not in shown + plan.text + plan.journal


def test_each_pass_has_values_of_its_own(write, box):
    dump = sh('echo "${LAST:-none}" >"$DUMP"; LAST=$DUMP')
    record = "→ Live State: `dump` = `$DUMP`; `last` = `$LAST`"
    plan = write("## 0. V", sh("DUMP=dump-$RANDOM$RANDOM"), "## 1. Dump 🟢", dump, record)
    for _ in range(3):
        plan.run()
    assert [path.read_text() for path in box.cwd.glob("dump-*")] == ["none\n"] * 3


def test_a_resumed_pass_never_goes_back_to_a_finished_step(write):
    scratch = (
        "## 1. Make 🟢",
        observe("test -d a"),
        sh("mkdir a"),
        verify("test -d a"),
        "## 2. Drop 🟡",
        sh("rmdir a"),
    )
    plan = write(*scratch, "## 3. Rotate 🔴", sh("true"))
    plan.run(code=3)
    plan.run("--approve", "3")
    assert not plan.has("a")
