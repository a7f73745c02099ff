"""Never removes what it didn't make, and orphans nothing in silence."""

import shutil
import time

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


def test_an_observe_block_that_missed_a_command_means_act_and_doubt(write):
    plan = write(ARCHIVE)
    plan.edit("test -d archive", "no-such-tool list | grep -q archive")
    plan.apply(code=1)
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
    assert "found its thing" in plan.teardown("--yes", code=3).stdout
    assert plan.has("a")
    plan.teardown("--yes", "--approve", "unsure")
    plan.teardown("--yes", "--force")
    assert plan.did == ["ran", "ran"]


def test_an_undo_of_two_steps_never_runs_if_one_was_found(write, box):
    (box.cwd / "a").mkdir()
    plan = write(thing(1, "a"), thing(2, "b"), "## Teardown", "### Both (undoes §1, §2)", sh("rmdir a b"))
    plan.apply()
    plan.teardown("--yes")
    assert plan.has("a") and plan.has("b")
    assert [entry.step for entry in plan.state.left_behind] == ["2"]


def test_volatile_and_secret_values_are_no_gate(write):
    zero = 'STAMP=$(date +%N)$RANDOM; LOG="$PWD/log.$STAMP"'
    plan = write(
        *("## 0. V", sh(zero), "## 1. Make 🟢", observe("test -d a"), sh('mkdir a; : "$LOG$API_TOKEN"')),
        *("## Teardown", "### Remove (undoes §1)", sh('rmdir a; : "$LOG$API_TOKEN"')),
    )
    plan.apply(env={"API_TOKEN": "first-one"})
    plan.teardown("--approve", "teardown", env={"API_TOKEN": "second-one"})
    assert not plan.has("a") and "first-one" not in plan.text


def test_a_step_never_takes_a_misnumbered_undo_for_its_own(write):
    plan = write(thing(1, "a"), "## Teardown", undo(1, "a"))
    plan.apply()
    plan.edit("## 1. Make a", thing(1, "new") + "\n\n## 2. Make a")
    plan.apply()
    plan.apply()
    plan.edit(thing(1, "new") + "\n\n## 2.", "## 1.")
    plan.teardown("--yes")
    assert (plan.has("a"), len(plan.left_behind)) == (False, 1)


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


def test_a_change_that_was_hidden_goes_with_its_step(write):
    plan = write(thing(1, "a"), thing(2, "b"))
    plan.apply()
    plan.edit("mkdir b", "mkdir -p b")
    assert "not acted on" in plan.apply().stdout
    plan.edit(thing(2, "b").replace("mkdir", "mkdir -p"), "")
    assert "not acted on" not in plan.apply().stdout + plan.status().stdout


def test_a_value_whose_thing_was_seen_gone_is_replaced_quietly(write, box):
    plan = write(DISK)
    plan.apply()
    shutil.rmtree(box.cwd / plan.state.realized["disk"])
    assert (plan.apply().stderr, plan.left_behind) == ("", [])


@pytest.mark.slow
def test_an_attempt_that_never_got_its_id_is_named_and_blocks_no_teardown(write, box):
    plan = write(DISK)
    plan.edit("mktemp -d disk.XXXXXX", "mktemp -d disk.XXXXXX >/dev/null; sleep 20")
    plan.apply(code=1)
    plan.teardown("--yes")
    assert "disk=(never recorded)" in plan.left_behind[0]


@pytest.mark.slow
def test_a_later_attempt_that_never_got_its_id_is_named_too(write):
    plan = write(DISK)
    plan.apply()
    plan.edit("mktemp -d disk.XXXXXX", "mktemp -d disk.XXXXXX >/dev/null; sleep 20")
    plan.apply("--redo", "1", code=1)
    plan.teardown("--yes")
    assert [entry.values for entry in plan.state.left_behind] == [{"disk": "(never recorded)"}]


def test_what_an_undo_missed_is_listed_with_no_warning_until_it_is_gone(write, box):
    plan = write(thing(1, "a"), "## Teardown", "### Remove (undoes §1)", sh("rm -rf elsewhere/a"))
    plan.apply()
    result = plan.teardown("--yes")
    assert (result.stderr, plan.state.status) == ("", "gone")
    assert result.stdout.count("behind: step 1 (Make a): its probe still found it") == 1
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


def removing(path):
    return sh(f"rm -r {path}", "undo")


@pytest.mark.parametrize(
    ("blocks", "undone", "why"),
    [
        ([sh("mkdir -p data")], "data", "no observe block or check"),
        ([observe("test -d data"), observe("test -d b"), sh("mkdir -p data b")], "data b", "a part of it"),
        (["```text write=data/new\nhi\n```"], "data", "a path that was there before"),
        ([observe("test -e data/new"), sh("touch data/new")], "./d*", "a path that was there before"),
        ([observe("test -d tpyo"), sh("mkdir new"), verify("true")], "new", "didn't find it after"),
        ([sh("D=data; mkdir -p $D"), "→ Live State: `d` = `$D`"], "$D", "no observe block or check"),
    ],
)
def test_without_proof_a_claim_is_unsure_and_yes_never_passes_it(write, box, blocks, undone, why):
    box.write("data/theirs", "")
    plan = write("## 1. Make 🟢", *blocks, removing(undone), thing(2, "own"), removing("own"))
    plan.apply()
    assert plan.claims == {"1": "unsure", "2": "made"}
    stopped = plan.teardown("--yes", code=3)
    assert (
        why in stopped.stdout and "teardown,unsure" in stopped.stderr and "forget plan.md 1" in stopped.stderr
    )
    assert (plan.has("own"), plan.state.status) == (True, "live")
    plan.forget("1")
    assert "forgot step 1 (Make)" in plan.state.ledger[-1].outcome
    plan.teardown("--yes")
    assert plan.has("data/theirs") and not plan.has("own")


@pytest.mark.parametrize("there", [True, False])
def test_with_no_observe_block_the_checks_are_the_probe(write, box, there):
    if there:
        box.write("data/theirs", "")
    plan = write("## 1. Make 🟢", sh("mkdir -p data"), verify("test -d data"), removing("data"))
    plan.apply()
    assert plan.claims == {"1": "found" if there else "made"}
    plan.teardown("--yes")
    assert plan.has("data") is there


def test_a_probe_that_fails_oddly_is_asked_twice(write, box):
    box.write("archive/theirs", "")
    box.write("outage", "")
    plan = write(ARCHIVE.replace("then exit 255", "then rm outage; exit 255"))
    plan.apply()
    assert plan.claims == {"1": "found"}


def test_an_outage_at_teardown_is_not_taken_for_gone(write, box):
    plan = write(ARCHIVE.replace("rm -r archive", "find archive -delete"))
    plan.apply()
    box.write("outage", "")
    plan.teardown("--yes")
    assert not plan.has("archive")


def test_a_failed_action_has_made_what_its_probe_then_finds(write, box):
    box.write("broken", "")
    plan = write(ARCHIVE)
    plan.apply(code=1)
    assert plan.claims == {"1": "made"}


def test_what_was_once_found_and_made_again_is_a_question_each(write, box):
    plan = write(thing(1, "a"), removing("a"), thing(2, "b"), removing("b"))
    for name in "ab":
        (box.cwd / name).mkdir()
    plan.apply()
    for name in "ab":
        (box.cwd / name).rmdir()
    plan.apply()
    terminal = plan.terminal("teardown", "--yes")
    for answer in ("no", "go"):
        terminal.expect("(?s)once found.*?no to leave it")
        terminal.sendline(answer)
    assert (exit_code(terminal), plan.has("a"), plan.has("b")) == (0, False, True)
    assert "not approved" in plan.left_behind[0]


SITE = (
    "mkdir -p sites; "
    "case $1 in has) test -d sites/$SITE;; make) mkdir sites/$SITE;; *) rm -r sites/$SITE;; esac"
)
BY_SCRIPT = observe("sh site has"), sh("sh site make"), sh("sh site drop", "undo")
BY_NAME = observe('test -d "sites/$SITE"'), sh('mkdir "sites/$SITE"'), removing('"sites/$SITE"')
LOOKED_UP = [block.replace("$SITE", "$(cat current)") for block in BY_NAME]


@pytest.mark.parametrize("real_is_there", [True, False])
@pytest.mark.parametrize(
    ("head", "blocks", "flags"),
    [
        ([inputs(("SITE", "free-text", "`trial`"))], BY_SCRIPT, ["--set", "SITE=real"]),
        (
            [inputs(("SITE", "free-text", "`trial`"))],
            [*BY_SCRIPT, "## 2. Say so", sh('echo "$SITE"')],
            ["--set", "SITE=real"],
        ),
        (["## 0. V", sh("export SITE=${SITE:-trial}")], BY_NAME, []),
        (["## 0. V", sh("SITE=$(cat current)")], BY_NAME, []),
        ([], BY_NAME, []),
        ([], LOOKED_UP, []),
        (
            ["## 0. V", sh('cd "$(cat current)-home"')],
            (observe("test -d x"), sh("mkdir x"), removing("x")),
            [],
        ),
    ],
    ids=[
        "an input that a script reads",
        "and another step names",
        "a default",
        "a look-up",
        "the environment",
        "inline",
        "the folder",
    ],
)
def test_a_thing_keeps_the_scope_that_it_was_made_in(write, box, head, blocks, flags, real_is_there):
    by_folder = "cd " in "".join(head)
    trial, real = ("trial-home/x", "real-home/x") if by_folder else ("sites/trial", "sites/real")
    for name in ("sites/.keep", "trial-home/.keep", "real-home/.keep", *[f"{real}/db"] * real_is_there):
        box.write(name, "")
    box.write("site", SITE)
    plan = write(*head, "## 1. Make 🟢", *blocks)

    def choose(name):
        box.write("current", name)
        box.env |= {} if flags else {"SITE": name}

    choose("trial")
    plan.apply()
    choose("real")
    if not real_is_there:
        assert "a second thing" in plan.apply(*flags, code=3).stdout
        assert (plan.has(real), plan.state.status) == (False, "live")
    plan.apply(*flags, "--approve", "inputs")
    assert len(plan.left_behind) == (not real_is_there)
    plan.teardown("--approve", "teardown")
    assert (plan.has(trial), plan.has(real), plan.left_behind) == (False, real_is_there, [])


def test_a_function_that_has_changed_is_shown_whole_and_runs_as_it_was(write, box):
    box.write("real/db", "")
    blocks = observe('test -d "$(place)/x"'), sh('mkdir -p "$(place)/x"'), sh("drop", "undo")
    plan = write(
        "## 0. V", sh('place() { echo trial; }\ndrop() { rm -r "$(place)"; }'), "## 1. Make 🟢", *blocks
    )
    plan.apply()
    plan.edit("\nplace() { echo trial", "\nplace() { echo real")
    assert "place() { echo trial; }" in plan.teardown("--yes", code=3).stdout
    plan.teardown("--approve", "teardown,unsure")
    assert plan.has("real/db") and not plan.has("trial")


def test_a_name_with_the_time_in_it_is_kept_by_apply_and_new_in_a_pass(write, box):
    blocks = observe('test -d "$DIR"'), sh('mkdir "$DIR"'), removing('"$DIR"')
    plan = write("## 0. V", sh("DIR=out-$(date +%s)$RANDOM$RANDOM"), "## 1. Make 🟢", *blocks)
    for verb, count in [("apply", 1), ("apply", 1), ("verify", 1), ("run", 2)]:
        getattr(plan, verb)()
        assert len(list(box.cwd.glob("out-*"))) == count
    plan.teardown("--yes")
    assert not list(box.cwd.glob("out-*"))


def test_a_selector_from_the_environment_is_part_of_the_place(write, box):
    box.write("prod/logs/x", "")
    (box.cwd / "dev").mkdir()
    box.write("cloud", 'cd "$AWS_PROFILE"; "$@" logs')
    plan = write(
        "## 1. Make 🟢", observe("sh cloud test -d"), sh("sh cloud mkdir"), sh("sh cloud rm -r", "undo")
    )
    plan.apply(env={"AWS_PROFILE": "dev"})
    assert "AWS_PROFILE=dev" in plan.teardown("--yes", code=3, env={"AWS_PROFILE": "prod"}).stdout
    plan.teardown("--approve", "teardown,unsure", env={"AWS_PROFILE": "prod"})
    assert plan.has("prod/logs/x") and not plan.has("dev/logs")


@pytest.mark.parametrize("copy", ["other/plan.md", "copy.md"])
def test_a_copy_is_another_place_unless_the_plan_is_portable(write, box, copy):
    plan = write(thing(1, box.cwd / "a"), removing(box.cwd / "a"))
    plan.apply()
    twin = write(text=plan.text, name=copy)
    twin.apply()
    assert "it was made by" in twin.teardown("--yes", code=3).stdout
    twin.edit("# A plan\n", "# A plan\n\n> **Portable**\n")
    twin.teardown("--yes")
    assert not plan.has("a")


def test_a_copys_approved_teardown_never_removes_what_is_beside_the_copy(write, box):
    plan = write(thing(1, "data"), removing("./data"), name="a/plan.md")
    plan.apply()
    box.write("b/data/theirs", "")
    twin = write(text=plan.text, name="b/plan.md")
    twin.apply()
    twin.teardown("--approve", "teardown,unsure")
    assert twin.has("data/theirs") and not plan.has("data")


def test_another_machine_is_another_place(write):
    plan = write(thing(1, "a"), removing("a"))
    plan.apply()
    plan.edit(next(iter(plan.state.places.values())).machine, "0123456789")
    assert "on another machine" in plan.teardown("--yes", code=3).stdout


def test_a_probe_edited_to_name_something_else_is_unsure_and_gets_its_old_undo(write, box):
    box.write("shop/orders", "")
    plan = write(thing(1, "blog"), removing("blog"))
    plan.apply()
    for old in ("-d blog\n", "mkdir blog\n", "-r blog\n"):
        plan.edit(old, old.replace("blog", "shop"))
    plan.apply()
    assert "rm -r blog" in plan.teardown("--yes", code=3).stdout
    plan.teardown("--approve", "teardown,unsure")
    assert plan.has("shop/orders") and not plan.has("blog")


def test_what_another_live_record_found_is_unsure(write):
    plan = write(thing(1, "data"), removing("data"))
    for env in ("staging", "prod"):
        plan.apply("--env", env)
    assert "prod/plan.md is up" in plan.teardown("--env", "staging", "--yes", code=3).stdout
    plan.teardown("--env", "prod", "--yes")
    plan.teardown("--env", "staging", "--yes")
    assert not plan.has("data")


@pytest.mark.parametrize(
    ("blocks", "spoil", "code", "did"),
    [
        ([observe("test -e a")], "rm a", 0, []),
        ([observe("grep -q ours a"), sh("rm a", "undo")], "echo theirs >a", 3, []),
        ([observe("grep -q ours a"), verify("test -e did", "undo")], "echo crashed >a", 0, ["undone"]),
    ],
    ids=["gone", "something else in its place", "broken, by its undo's own check"],
)
def test_a_thing_that_is_already_gone_is_not_undone(write, box, blocks, spoil, code, did):
    plan = write("## 1. Make 🟢", sh("echo ours >a"), sh("echo undone >>did", "undo"), *blocks)
    plan.apply()
    box.run("sh", "-c", spoil)
    plan.teardown("--yes", code=code)
    assert (plan.did, plan.left_behind) == (did, [])


def test_a_thing_with_no_undo_stays_named_and_reset_asks(write, box):
    disk = "## 2. Disk 🟢", sh("ID=$(mktemp -d disk.XXXXXX)"), "→ Live State: `id` = `$ID`"
    plan = write(thing(1, "a"), removing("a"), *disk)
    plan.apply()
    name = plan.state.realized["id"]
    assert f"it has no undo (id={name})" in plan.teardown("--yes").stdout
    assert name in plan.reset(code=3).stderr and name in plan.text
    assert name in plan.reset("--force").stderr and name not in plan.text


@pytest.mark.slow
def test_acting_again_adds_a_thing_and_teardown_removes_both(write, box):
    plan = write(DISK)
    box.write("slow", "")
    plan.apply(code=1)
    (box.cwd / "slow").unlink()
    assert "may act twice" in plan.apply(code=3).stdout
    plan.apply("--approve", "1")
    plan.apply("--redo", "1")
    assert (len(list(box.cwd.glob("disk.*"))), len(plan.left_behind)) == (3, 2)
    plan.teardown("--approve", "teardown")
    assert not (list(box.cwd.glob("disk.*")) or plan.left_behind)


def test_each_try_that_got_an_id_is_a_thing(write, box):
    plan = write(
        DISK.replace("timeout=1s", "retry=2").replace(
            "if [ -e slow ]", "echo >>did; test $(wc -l <did) = 3; if false"
        )
    )
    plan.apply()
    plan.teardown("--yes")
    assert not list(box.cwd.glob("disk.*"))


@pytest.mark.parametrize("edited", [False, True], ids=["as it was", "with other commands"])
def test_an_undo_stays_with_its_step_after_a_renumbering(write, box, edited):
    (box.cwd / "mine").mkdir()
    plan = write(thing(1, "mine"), thing(2, "b"), "## Teardown", undo(2, "b"), undo(1, "mine"))
    plan.apply()
    plan.edit("## 2. Make b", "## 3. Make b")
    plan.edit("## 1. Make mine", thing(1, "new") + "\n\n## 2. Make mine")
    if edited:
        plan.edit("rm -r mine", "rm -rf mine")
    for _ in range(2):
        assert "still undoes its own step: step 2" in plan.apply().stdout
        plan.teardown("--yes")
        assert [plan.has(name) for name in ("mine", "new", "b")] == [True, True, False]


def test_an_undo_stays_with_its_step_when_its_number_has_gone(write):
    plan = write("## 1. Say so", sh("true"), thing(2, "b"), "## Teardown", undo(2, "b"))
    plan.apply()
    plan.edit(f"## 1. Say so\n\n{sh('true')}\n\n## 2.", "## 1.")
    plan.teardown("--yes")
    assert not plan.has("b")


def test_prune_removes_what_is_replaced_and_asks_of_a_deleted_step(write):
    blocks = observe('test -d "$DIR"'), sh('mkdir "$DIR"'), removing('"$DIR"')
    plan = write(inputs(("DIR", "free-text", "`a`")), "## 1. Make 🟢", *blocks, thing(2, "x"), removing("x"))
    plan.apply()
    assert "--prune" in plan.apply("--set", "DIR=b", "--yes").stdout
    assert "DIR=a" in plan.status().stdout
    plan.apply("--set", "DIR=a")
    assert "DIR=b" in plan.left_behind[0]
    plan.apply("--prune", "--dry-run", "--exit-code", code=1)
    plan.apply("--prune", code=3)
    plan.apply("--prune", "--approve", "prune")
    assert (plan.has("a"), plan.has("b"), plan.left_behind) == (True, False, [])
    plan.edit(f"{thing(2, 'x')}\n\n{removing('x')}", "")
    assert "rm -r x" in plan.apply("--prune", "--yes", code=3).stdout
    plan.apply("--prune", "--approve", "prune,unsure")
    assert (plan.has("x"), plan.state.status, plan.left_behind) == (False, "live", [])


def test_a_thing_that_is_replaced_in_place_is_one_thing(write):
    blocks = sh('echo "$V" >app'), verify('grep -x "$V" app'), sh("rm app", "undo")
    plan = write(inputs(("V", "free-text", "`1`")), "## 1. Deploy 🟡", *blocks)
    plan.apply()
    assert plan.apply("--set", "V=2").stderr == ""
    assert (plan.claims, plan.left_behind) == ({"1": "made"}, [])
    plan.teardown("--yes")
    assert not plan.has("app")


def test_what_takes_the_place_of_a_found_thing_is_unsure(write, box):
    box.write("app", "1\n")
    blocks = observe('grep -x "$V" app'), sh('echo "$V" >app'), sh("find app -delete", "undo")
    plan = write(inputs(("V", "free-text", "`1`")), "## 1. Deploy 🟡", *blocks)
    plan.apply()
    plan.apply("--set", "V=2")
    plan.teardown("--yes", code=3)


def test_teardown_only_one_step(write):
    plan = write(thing(1, "a"), removing("a"), thing(2, "b"), removing("b"), "## 3. Say so", sh("true"))
    plan.apply()
    assert list(plan.claims) == ["1", "2"]
    plan.teardown("--only", "2", "--yes")
    assert (plan.has("a"), plan.has("b"), plan.state.status) == (True, False, "partial")
    plan.apply()
    assert plan.has("b")


def test_set_that_contradicts_a_thing_is_unsure_but_a_switch_is_not(write):
    blocks = observe('test -d "$DIR"'), sh('mkdir "$DIR"'), sh('[ "$PURGE" = off ] || rmdir "$DIR"', "undo")
    plan = write(inputs(("DIR", "free-text", "`a`")), "## 0. V", sh("PURGE=off"), "## 1. Make 🟢", *blocks)
    plan.apply()
    assert "--set gives DIR" in plan.teardown("--yes", "--set", "DIR=b", code=3).stdout
    plan.teardown("--yes", "--set", "PURGE=on")
    assert not plan.has("a")


@pytest.mark.slow
def test_what_might_be_a_secret_is_bound_but_not_in_the_plan(write, box):
    values = {"auth": "hunter-one", "blob": "hunter-two", "token": "hunter-three"}
    for name, value in values.items():
        box.write(name, value)
    header = ': "$(cat token)"; '
    blocks = observe(f"{header}test -d a"), sh("mkdir a"), sh(f'{header}echo "$HEADER" >did; rmdir a', "undo")
    plan = write("## 0. V", sh("HEADER=$(cat auth); export BLOB=$(cat blob)"), "## 1. Make 🟢", *blocks)
    plan.apply()
    plan.teardown(code=3)
    assert "hunter" not in plan.text
    box.write("blob", "another")
    assert "BLOB has changed" in plan.teardown("--yes", code=3).stdout
    box.write("auth", "another")
    plan.teardown("--approve", "teardown,unsure", "--yes")
    assert plan.did == ["hunter-one"]


def test_a_file_that_lacks_the_last_run_is_refused_until_a_person_picks(write, box):
    plan = write(DISK)
    template = plan.text
    plan.apply()
    applied = plan.text
    box.write(plan.name, template)
    plan.verify(code=None)
    assert "director unlock" in plan.apply(code=4).stderr
    box.write(plan.name, applied)
    plan.apply()
    box.write(plan.name, template)
    plan.unlock(code=3)
    plan.unlock("--yes")
    plan.apply()
    assert len(list(box.cwd.glob("disk.*"))) == 2


@pytest.mark.parametrize("there", [False, True])
def test_a_file_that_the_step_s_own_action_names_is_made_only_if_it_was_not_there(write, box, there):
    if there:
        box.write("real.conf", "theirs")
    named = sh("X=$(echo real.conf)"), "→ Live State: `x` = `$X`", "```text write=$X\nours\n```"
    plan = write("## 1. Write 🟡", *named, sh('rm "$X"', "undo"))
    plan.apply()
    plan.teardown("--yes", code=3 if there else 0)
    assert plan.has("real.conf") == there


@pytest.mark.slow
@pytest.mark.parametrize("there", [False, True])
def test_a_new_id_is_no_proof_of_a_folder_that_holds_older_files(write, box, there):
    if there:
        box.write("real/data", "theirs")
        time.sleep(4)
    made = sh('X=$(echo real); mkdir -p "$X"; touch -t 200001010000 "$X/old"'), "→ Live State: `x` = `$X`"
    plan = write("## 1. Folder 🟢", observe('test -d "$X"'), *made, sh('rm -r "$X"', "undo"))
    plan.apply()
    plan.teardown("--yes", code=3 if there else 0)
    assert plan.has("real") == there


def test_a_step_with_no_other_check_fails_if_its_observe_block_still_does_at_the_end(write):
    plan = write("## 1. Enable 🟡", observe("test -e on"), sh("touch off"), "## 2. Next", sh("touch next"))
    assert "still says that it isn't so" in plan.apply(code=1).output and plan.state.status == "failed"
    plan.edit("touch next", "touch on")
    plan.apply()
    plan.verify()
