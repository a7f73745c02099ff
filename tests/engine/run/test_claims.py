"""Never removes what it didn't make, and orphans nothing in silence."""

import shutil

import pytest

from tests.engine.writing import exit_code, inputs, observe, sh, verify

ARCHIVE = """## 1. Archive 🟢

```bash observe
if [ -e outage ]; then exit 255; fi
test -d archive
```

```bash
mkdir archive
test ! -e broken
```

## Teardown

### Remove it (undoes §1)

```bash
rm -r archive
```"""

DISK = """## 1. Disk 🟢

```bash observe
test -e "$DISK/ready"
```

```bash timeout=1s
DISK=$(mktemp -d disk.XXXXXX)
if [ -e slow ]; then sleep 20; fi
touch "$DISK/ready"
```

> → Live State: `disk` = `$DISK`

## Teardown

### Remove it (undoes §1)

```bash
rm -r "$DISK"
```"""


def thing(number, name):
    return f"## {number}. Make {name} 🟢\n\n{observe(f'test -d {name}')}\n\n{sh(f'mkdir {name}')}"


def undo(number, name):
    return f"### Remove {name} (undoes §{number})\n\n{sh(f'rm -r {name}')}"


def test_what_was_found_stays_found_through_an_outage(write, box):
    box.write("archive/theirs", "")
    plan = write(ARCHIVE)
    plan.apply()
    box.write("outage", "")
    plan.apply(code=1)
    assert plan.claims == {"1": "found"}
    assert "step 1 (Archive): found" in plan.status().stdout
    assert "step 1 (Archive): found" in plan.teardown("--yes", "--approve", "unsure").stdout
    assert plan.has("archive/theirs") and not plan.left_behind


@pytest.mark.parametrize(("flags", "removed"), [(["--yes"], False), (["--approve", "teardown,unsure"], True)])
def test_only_its_own_gate_removes_what_was_once_found(write, box, flags, removed):
    box.write("archive/theirs", "")
    plan = write(ARCHIVE)
    plan.apply()
    shutil.rmtree(box.cwd / "archive")
    plan.apply()
    assert "once found" in plan.teardown("--approve", "teardown", code=3).stdout
    plan.teardown(*flags)
    assert (plan.has("archive"), len(plan.left_behind)) == (not removed, int(not removed))


def test_an_unfinished_step_is_unsure(write, box):
    box.write("broken", "")
    plan = write(ARCHIVE)
    plan.apply(code=1)
    assert "--approve unsure" in plan.teardown("--approve", "teardown", code=3).stderr
    assert (plan.claims, plan.state.status, plan.has("archive")) == ({"1": "unsure"}, "failed", True)
    assert "started and didn't finish" in plan.teardown("--yes").stderr
    assert not plan.has("archive")


def test_a_declined_unsure_gate_leaves_the_thing_and_names_it(write, box):
    box.write("broken", "")
    plan = write(ARCHIVE)
    plan.apply(code=1)
    terminal = plan.terminal("teardown", "--approve", "teardown")
    terminal.expect("no to leave it")
    terminal.sendline("no")
    assert exit_code(terminal) == 0
    assert plan.has("archive") and "not approved" in plan.left_behind[0]


def test_an_observe_block_that_missed_a_command_means_act_and_doubt(write):
    plan = write(ARCHIVE)
    plan.edit("test -d archive", "no-such-tool list | grep -q archive")
    plan.apply()
    assert plan.claims == {"1": "unsure"}
    assert "missed a command" in plan.teardown("--approve", "teardown", code=3).stdout


def test_a_teardown_with_no_undoes(write, box):
    plan = write(thing(1, "a"), "## Teardown", sh("rm -rf a; echo ran >>did"))
    (box.cwd / "a").mkdir()
    before = plan.text
    assert "--force" in plan.teardown("--yes").stdout
    assert (plan.did, plan.text) == ([], before)
    plan.apply()
    plan.teardown("--approve", "teardown", code=3)
    assert "unsure" in plan.teardown("--yes").stderr
    plan.teardown("--yes", "--force")
    assert plan.did == ["ran", "ran"]


def test_an_undo_of_two_steps_never_runs_if_one_was_found(write, box):
    (box.cwd / "a").mkdir()
    plan = write(thing(1, "a"), thing(2, "b"), "## Teardown", "### Both (undoes §1, §2)", sh("rmdir a b"))
    plan.apply()
    plan.teardown("--yes")
    assert plan.has("a") and plan.has("b")
    assert [entry.step for entry in plan.state.left_behind] == ["2"]


@pytest.mark.parametrize("zero", ["SITE=$(cat current-site)", "true"], ids=["a look-up", "the environment"])
def test_a_value_from_any_source_must_be_what_the_step_acted_with(write, box, zero):
    box.write("current-site", "trial")
    box.write("real/shop/orders", "")
    step = "## 1. Shop 🟢", observe('test -d "$SITE/shop"'), sh('mkdir -p "$SITE/shop"')
    plan = write(
        "## 0. V", sh(zero), *step, "## Teardown", "### Remove (undoes §1)", sh('rm -r "$SITE/shop"')
    )
    plan.apply(env={"SITE": "trial"})
    box.write("current-site", "real")
    shown = plan.teardown("--approve", "teardown", code=3, env={"SITE": "real"}).stdout
    assert "SITE from 'trial' to 'real'" in shown and "--set SITE=trial" in shown
    plan.apply(code=3, env={"SITE": "real"})
    assert plan.state.status == "live"
    plan.teardown("--approve", "teardown", "--set", "SITE=trial", env={"SITE": "real"})
    assert plan.has("real/shop/orders") and not plan.has("trial/shop") and not plan.left_behind


def test_passing_the_inputs_gate_names_the_old_thing_until_it_is_seen_gone(write, box):
    step = "## 1. Make 🟢", observe('test -d "$DIR"'), sh('mkdir "$DIR"')
    plan = write(inputs(("DIR", "free-text", "`a`")), *step, "## Teardown", undo(1, '"$DIR"'))
    plan.apply()
    plan.apply("--set", "DIR=b", "--approve", "inputs")
    assert "DIR=a" in plan.teardown("--yes").stdout.partition("Left behind")[2]
    assert "left behind: step 1 (Make)" in plan.status().stdout
    assert plan.has("a") and not plan.has("b")
    (box.cwd / "a").rmdir()
    plan.apply("--set", "DIR=a")
    assert not plan.left_behind


def test_volatile_and_secret_values_are_no_gate(write):
    zero = 'STAMP=$(date +%N)$RANDOM; LOG="$PWD/log.$STAMP"'
    plan = write(
        *("## 0. V", sh(zero), "## 1. Make 🟢", observe("test -d a"), sh('mkdir a; : "$LOG$API_TOKEN"')),
        *("## Teardown", "### Remove (undoes §1)", sh('rmdir a; : "$LOG$API_TOKEN"')),
    )
    plan.apply(env={"API_TOKEN": "first-one"})
    plan.teardown("--approve", "teardown", env={"API_TOKEN": "second-one"})
    assert not plan.has("a") and "first-one" not in plan.text


def test_an_undo_left_with_its_old_number_waits_to_be_mended(write, box):
    (box.cwd / "mine").mkdir()
    plan = write(thing(1, "mine"), "## Teardown", undo(1, "mine"))
    plan.apply()
    plan.edit("## 1. Make mine", thing(1, "new") + "\n\n## 2. Make mine")
    assert "undoes §2" in plan.apply().stderr
    assert "names the wrong step" in plan.teardown("--yes", code=2).stderr
    plan.edit("(undoes §1)", "(undoes §2)")
    plan.teardown("--yes")
    assert plan.has("mine")


def test_a_step_never_takes_a_misnumbered_undo_for_its_own(write):
    plan = write(thing(1, "a"), "## Teardown", undo(1, "a"))
    plan.apply()
    plan.edit("## 1. Make a", thing(1, "new") + "\n\n## 2. Make a")
    plan.apply()
    plan.apply()
    plan.edit(thing(1, "new") + "\n\n## 2.", "## 1.")
    plan.teardown("--yes")
    assert (plan.has("a"), len(plan.left_behind)) == (False, 1)


@pytest.mark.parametrize("verb", ["apply", "teardown"])
def test_a_step_that_another_replaces_is_named_by_its_own_title(write, verb):
    plan = write(thing(1, "old"), "## Teardown", undo(1, "old"))
    plan.apply()
    plan.edit(thing(1, "old"), thing(1, "new"))
    plan.edit(undo(1, "old"), undo(1, "new"))
    getattr(plan, verb)("--yes")
    assert plan.left_behind == ["step 1 (Make old): the step was deleted from the plan"]


def test_undos_that_are_alike_and_rightly_renumbered_are_no_fault(write):
    alike = [f"### Tidy (undoes §{number})\n\n{sh('echo tidy >>did')}" for number in (1, 2)]
    plan = write(thing(1, "a"), thing(2, "b"), "## Teardown", *alike)
    plan.apply()
    for old, new in [("## 2.", "## 3."), ("§2", "§3"), ("§1", "§2"), ("## 1.", thing(1, "c") + "\n\n## 2.")]:
        plan.edit(old, new)
    plan.teardown("--yes")
    assert plan.did == ["tidy", "tidy"]


def test_a_deleted_step_is_named_and_gets_its_claim_back_if_it_returns(write):
    plain = f"## 3. Say so\n\n{sh('echo hello')}"
    plan = write(thing(1, "a"), thing(2, "b"), plain, "## Teardown", undo(1, "a"), undo(2, "b"))
    plan.apply()
    for part in (thing(2, "b"), undo(2, "b"), plain):
        plan.edit(part, "")
    plan.apply()
    assert plan.left_behind == ["step 2 (Make b): the step was deleted from the plan"]
    plan.edit("## Teardown", f"{thing(2, 'b')}\n\n## Teardown\n\n{undo(2, 'b')}")
    plan.teardown("--yes")
    assert not (plan.has("b") or plan.left_behind)


def test_a_value_that_acting_again_replaces_is_named(write, box):
    plan = write(DISK)
    box.write("slow", "")
    plan.apply(code=1)
    first = plan.state.realized["disk"]
    assert plan.claims == {"1": "made"}
    (box.cwd / "slow").unlink()
    plan.apply()
    plan.teardown("--approve", "teardown")
    assert [path.name for path in box.cwd.glob("disk.*")] == [first]
    assert [entry.values for entry in plan.state.left_behind] == [{"disk": first}]
    plan.reset()
    assert "left_behind" not in plan.text


def test_a_value_whose_thing_was_seen_gone_is_replaced_quietly(write, box):
    plan = write(DISK)
    plan.apply()
    shutil.rmtree(box.cwd / plan.state.realized["disk"])
    assert (plan.apply().stderr, plan.left_behind) == ("", [])


def test_an_attempt_that_never_got_its_id_is_named_and_blocks_no_teardown(write, box):
    plan = write(DISK)
    plan.edit("mktemp -d disk.XXXXXX", "mktemp -d disk.XXXXXX; sleep 20")
    plan.apply(code=1)
    plan.teardown("--yes")
    assert "disk=(never recorded)" in plan.left_behind[0]


def test_a_later_attempt_that_never_got_its_id_is_named_too(write):
    plan = write(DISK)
    plan.apply()
    plan.edit("mktemp -d disk.XXXXXX", "mktemp -d disk.XXXXXX; sleep 20")
    plan.apply("--redo", "1", code=1)
    plan.teardown("--yes")
    assert [entry.values for entry in plan.state.left_behind] == [{"disk": "(never recorded)"}]


def test_what_an_undo_missed_is_listed_with_no_warning_until_it_is_gone(write, box):
    plan = write(thing(1, "a"), "## Teardown", "### Remove (undoes §1)", sh("rm -rf elsewhere/a"))
    plan.apply()
    result = plan.teardown("--yes")
    assert (result.stderr, plan.state.status) == ("", "gone")
    assert result.stdout.count("behind: step 1 (Make a): its observe block still found it") == 1
    (box.cwd / "a").rmdir()
    plan.teardown("--yes")
    assert not plan.left_behind


def test_a_resumed_teardown_still_looks_again_at_what_it_undid_first(write, box):
    parts = "### Keep b (undoes §2)", sh("true"), undo(1, "a"), verify("test -e fixed")
    plan = write(thing(1, "a"), thing(2, "b"), "## Teardown", *parts)
    plan.apply()
    plan.teardown("--yes", code=1)
    box.write("fixed", "")
    plan.teardown("--yes")
    assert [entry.step for entry in plan.state.left_behind] == ["2"]


def test_an_input_that_chooses_the_folder_is_read_by_every_undo(write, box):
    plan = write(
        inputs(("WORKDIR", "free-text", "`one`")),
        *("## 0. V", sh('mkdir -p "$WORKDIR" && cd "$WORKDIR"')),
        *("## 1. Make 🟢", observe("test -d shop"), sh("mkdir shop")),
        *("## Teardown", "### Remove (undoes §1)", sh("rmdir shop")),
    )
    (box.cwd / "two/shop").mkdir(parents=True)
    plan.apply()
    assert "--set WORKDIR=one" in plan.apply("--set", "WORKDIR=two", code=3).output
    plan.apply("--set", "WORKDIR=two", "--approve", "inputs")
    plan.teardown("--yes")
    assert plan.has("two/shop") and "WORKDIR=one" in plan.left_behind[0]
