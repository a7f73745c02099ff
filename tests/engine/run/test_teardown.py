import shutil

import pytest

from tests.engine.writing import NOTES, inputs, observe, sh, verify

FOLDER = (
    inputs(("DIR", "free-text", "`a`"), ("OTHER", "free-text", "`x`")),
    *("## 0. V", sh('TARGET="$DIR.d"\nUNRELATED="$OTHER"')),
    *("## 1. Make 🟢", observe('test -d "$TARGET"'), sh('mkdir "$TARGET"')),
    *("## Teardown", "### Remove (undoes §1)", sh('rmdir "$TARGET"')),
)


def test_what_was_already_there_is_never_removed(write, box):
    (box.cwd / "a.d").mkdir()
    plan = write(*FOLDER)
    plan.apply()
    plan.edit('mkdir "', 'mkdir -p "')
    plan.apply("--redo", "1")
    assert "step 1 found its thing already there" in plan.teardown("--yes").stdout
    assert (plan.state.status, (box.cwd / "a.d").exists()) == ("gone", True)


def test_teardown_is_gated_and_until_then_the_plan_stays_live(write, box):
    plan = write(*FOLDER)
    plan.apply()
    assert 'rmdir "$TARGET"' in plan.teardown(code=3).stdout
    assert (plan.state.status, plan.state.ledger[-1].outcome) == (
        "live",
        "waiting at step teardown for approval",
    )
    plan.teardown("--approve", "teardown")
    (box.cwd / "a.d").mkdir()
    plan.teardown("--yes")
    assert (box.cwd / "a.d").exists()


def test_a_half_made_thing_is_found_and_removed_from_the_plan_file_alone(write, box):
    plan = write(
        *("## 0. V", sh("test ! -e upstream-dead", "requires")),
        *("## 1. Make 🟢", sh("ID=$(echo 007); touch thing-$ID; false"), "→ Live State: `id` = `$ID`"),
        *("## Teardown", "### Remove (undoes §1)", sh("rm thing-$ID")),
    )
    plan.apply(code=1)
    shutil.rmtree(box.cwd / ".director")
    box.write("upstream-dead", "")
    box.run("director", "teardown", "--yes")
    assert not (box.cwd / "thing-007").exists()


def test_a_failed_teardown_resumes(write, box):
    plan = write(
        *(*made(1, "A", "a"), *made(2, "B", "b"), "## Teardown"),
        *(
            "### B (undoes §2)",
            sh("echo b >>did"),
            "### A (undoes §1)",
            sh("echo a >>did"),
            verify("test -e fixed"),
        ),
        *("### Tell them", "Say that it is gone."),
    )
    plan.apply()
    plan.teardown("--yes", code=1)
    assert (plan.state.status, plan.state.up) == ("failed", True)
    box.write("fixed", "")
    plan.teardown("--yes", code=3)
    plan.teardown("--yes", "--confirm", "teardown.3")
    assert (plan.state.status, plan.did) == ("gone", ["b", "a"])


def test_another_tools_record_needs_force(write, box):
    plan = write(text=NOTES.replace("status: not-created", "status: running"))
    (box.cwd / "notes").mkdir()
    assert plan.status("--json").json()[0]["status"] == "live"
    for _ in range(2):
        assert "--force" in plan.teardown("--yes", code=3).stderr
    assert (box.cwd / "notes").exists()
    plan.teardown("--yes", "--force")
    assert (plan.state.status, (box.cwd / "notes").exists()) == ("gone", False)


def made(number, title, folder):
    return f"## {number}. {title} 🟢", observe(f"test -d {folder}"), sh(f"mkdir {folder}")


def folders(box):
    return sorted(path.name for path in box.cwd.iterdir() if path.is_dir() and path.name != ".director")


@pytest.mark.parametrize(
    ("old", "new", "env"),
    [
        ('"$DIR.d"', "mine.d", {}),
        ('dir: "a"', 'dir: "mine"', {}),
        ('"$DIR.d"', "${WHERE:-a.d}", {"WHERE": "mine.d"}),
    ],
    ids=["step 0 edited", "resolved_inputs edited", "the environment"],
)
def test_an_undo_removes_what_was_made_whatever_the_plan_now_says(write, box, old, new, env):
    (box.cwd / "mine.d").mkdir()
    plan = write(*FOLDER)
    plan.apply()
    plan.edit(old, new)
    assert "TARGET=a.d" in plan.teardown("--approve", "teardown", env=env).stdout
    assert folders(box) == ["mine.d"]


def test_a_plan_moved_with_its_folder_still_owns_what_it_made(write, box):
    plan = write(*FOLDER, name="here/plan.md")
    plan.edit('"$DIR.d"', '"$PWD/$DIR.d"')
    plan.apply()
    (box.cwd / "here").rename(box.cwd / "there")
    box.run("director", "teardown", "there/plan.md", "--approve", "teardown")
    assert not (box.cwd / "there/a.d").exists()


@pytest.mark.parametrize(
    ("kept", "left"), [(made(2, "New title", "a"), ["mine"]), ((), ["a", "mine"])], ids=["swapped", "deleted"]
)
def test_renumbering_never_hands_a_step_anothers_record(write, box, kept, left):
    (box.cwd / "mine").mkdir()
    plan = write(*made(1, "A", "a"), *made(2, "Mine", "mine"), "## Live State")
    plan.apply()
    undos = [
        "### Mine (undoes §1)",
        sh("rmdir mine"),
        *(["### A (undoes §2)", sh("rmdir a")] if kept else []),
    ]
    write(
        *made(1, "Mine", "mine"), *kept, "## Teardown", *undos, plan.text[plan.text.index("## Live State") :]
    )
    plan.teardown("--yes")
    assert folders(box) == left


BY_LOOKUP = (
    inputs(("NAME", "free-text", "`w1`")),
    *("## 1. Make 🟢", observe('test -d "$NAME"'), sh('mkdir "$NAME"')),
    *(verify('DIR=$(ls -d "${NAME%1}"* | head -1); test "$DIR" = "$NAME"'), "→ Live State: `dir` = `$DIR`"),
    *("## Teardown", "### Remove (undoes §1)", sh('rmdir "$DIR"')),
)


def test_a_failing_check_does_not_redirect_teardown(write, box):
    plan = write(*BY_LOOKUP)
    plan.apply()
    (box.cwd / "w0").mkdir()
    plan.verify(code=1)
    plan.teardown("--yes")
    assert folders(box) == ["w0"]


def test_a_looked_up_id_of_something_found_is_not_removed(write, box):
    (box.cwd / "mine").mkdir()
    plan = write(*BY_LOOKUP)
    plan.apply()
    plan.apply("--set", "NAME=mine")
    plan.teardown("--yes")
    assert folders(box) == ["mine"]


@pytest.mark.parametrize(
    ("zero", "undo"), [("true", 'SUB=${SUB%/}\necho "x/$SUB" >did'), ('SUB=""', 'echo "x/$SUB" >did')]
)
def test_an_undo_never_runs_with_a_lost_variable(write, zero, undo):
    plan = write("## 0. V", sh(zero), "## 1. A 🟢", sh("SUB=made"), "## Teardown", sh(undo))
    assert "teardown needs SUB" in plan.lint().stdout
    plan.apply()
    assert "needs $SUB" in plan.teardown("--approve", "teardown,unsure", code=1).stderr
    assert plan.did == []


def test_apply_after_half_a_teardown_makes_things_again(write):
    plan = write(
        "## 1. A 🟢",
        sh("echo made | tee -a did"),
        "Expected: `made`.",
        "## Teardown",
        "### A",
        sh("true"),
        "### B",
        sh("false"),
    )
    plan.apply()
    plan.teardown("--approve", "teardown,unsure", code=1)
    assert plan.results == {"A": "—"}
    plan.apply()
    assert plan.did == ["made", "made"]


def test_a_failed_apply_keeps_another_tools_record(write, box):
    plan = write(text=NOTES.replace("not-created", "running").replace("git --version", "false"))
    (box.cwd / "notes").mkdir()
    plan.apply(code=1)
    plan.teardown("--yes", code=3)
    plan.teardown("--yes", "--force")
    assert folders(box) == []


def test_a_looked_up_variable_and_an_unrelated_input_are_no_gate(write, box):
    zero = 'ID=$(cat id 2>/dev/null || true)\nif true; then D=out; fi\necho "$MSG"'
    plan = write(
        inputs(("MSG", "free-text", "`a`")),
        *("## 0. V", sh(zero), "## 1. Make 🟢", observe('test -n "$ID"'), sh("echo made >id; mkdir made $D")),
        *("## Teardown", "### Remove (undoes §1)", sh('rmdir "$ID"'), "### And (undoes §1)", sh("rmdir $D")),
    )
    plan.apply()
    plan.apply("--set", "MSG=b")
    plan.teardown("--approve", "teardown")
    assert folders(box) == []


def test_a_step_can_be_edited_and_still_own_what_it_made(write, box):
    plan = write(*FOLDER)
    plan.apply()
    for edits in [
        [("1. Make", "1. Create")],
        [("mkdir", "mkdir -p"), ("rmdir", "rm -r")],
        [("Create", "Add"), ("mkdir -p", "mkdir -pv")],
    ]:
        for old, new in edits:
            plan.edit(old, new)
        plan.apply()
    plan.teardown("--approve", "teardown")
    assert folders(box) == []
