"""What `director test` touches, what it leaves, and what it won't call a pass."""

import re
import signal
from xml.etree import ElementTree

import pytest

from tests.engine.writing import director, exit_code, inputs, observe, sh, verify
from tests.rigs.sandbox import wait_for


def make(number, name, *, undo=None, act=None, probe=None):
    path = f'"{name}-$DIRECTOR_ENV"'
    return (
        f"## {number}. Make {name} 🟢",
        observe(probe or f"test -e {path}"),
        sh(act or f"touch {path}"),
        verify(f"test -f {path}"),
        sh(undo or f"rm {path}", "undo"),
    )


def proof_of(plan, *flags, code=0):
    proof = plan.test("--yes", "--json", *flags, code=code).json_lines()[-1]
    proof["table"] = {step["step"]: step["results"] for step in proof["steps"]}
    return proof


def cells(proof, result):
    return [(step, name) for step, row in proof["table"].items() for name in row if row[name] == result]


def files(box):
    return sorted(path.name for path in box.cwd.iterdir())


@pytest.mark.slow
def test_a_new_plan_passes_beside_its_real_self_which_stays_as_it_was(box):
    director(box, "new", "mine")
    director(box, "apply", "plans/mine.md")

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in box.cwd.rglob("*")}

    before = everything()
    shown = director(box, "test", "plans/mine.md", "--yes").stdout
    assert "1. Make the folder  PASS     PASS   PASS   PASS     PASS  PASS" in shown
    assert everything() == before


def test_it_is_a_gate_that_shows_what_will_run(write, box):
    plan = write(*make(1, "a"))
    shown = plan.test(code=3).stdout
    assert "Only $DIRECTOR_ENV" in shown and 'touch "a-' in shown and 'rm "a-' in shown
    assert files(box) == ["plan.md"]


@pytest.mark.slow
def test_at_a_terminal_each_input_is_asked_for_once(write):
    step = make(1, "a", act='touch "a-$DIRECTOR_ENV"; echo "$WORD" >>did')
    plan = write(inputs(("WORD", "free-text", "—")), *step)
    terminal = plan.terminal("test")
    for prompt, answer in (("WORD: ", "typed"), ("Type go", "go")):
        terminal.expect(prompt)
        terminal.sendline(answer)
    assert (exit_code(terminal), plan.did) == (0, ["typed", "typed"])


@pytest.mark.parametrize(
    "step",
    [
        ("## 2. Make 🟢", observe("test -e real"), sh("touch real"), sh("rm real", "undo")),
        ("## 2. Write 🟡", "```text write=real\nthe test's\n```"),
        ("## 2. Set 🟡", observe("grep -q test real"), sh("echo test >real"), sh("rm real", "undo")),
    ],
)
def test_nothing_acts_if_a_thing_is_already_there(write, box, step):
    box.write("real", "mine")
    plan = write("## 1. First", sh("echo first >>did"), *step)
    assert re.search("step 2's .* is already there", plan.test("--yes", code=1).stdout)
    assert (files(box), box.read("real")) == (["plan.md", "real"], "mine")


@pytest.mark.slow
def test_a_probe_that_needs_a_required_plans_value_is_asked_before_its_plan_acts(write, box):
    box.write("real", "mine")
    write(inputs(("NAME", "free-text", "`real`")), *make(1, "db"), name="db.md")
    step = "## 2. Make 🟢", observe('test -e "$NAME"'), sh('touch "$NAME"')
    plan = write("> **Requires** `db.md` (for `NAME`).", "## 1. First", sh("echo first >>did"), *step)
    assert cells(proof_of(plan, code=1), "FAIL") == [("2", "probe")]
    assert files(box) == ["db.md", "plan.md", "real"]


def test_a_required_plan_that_is_really_up_is_not_taken_for_the_tests_own(write, box):
    box.write("db", "mine")
    write("## 1. Make 🟢", observe("test -e db"), sh("touch db"), sh("rm db", "undo"), name="db.md")
    plan = write("> **Requires** `db.md`.", "## 1. Migrate 🟡", sh("echo migrated >db"))
    assert "already there" in proof_of(plan, code=1)["summary"]
    assert (files(box), box.read("db")) == (["db", "db.md", "plan.md"], "mine")


@pytest.mark.parametrize(("head", "sweep"), [("> **Runbook**", "## Finally"), ("Prose.", "## Teardown")])
def test_a_real_file_that_is_met_midway_is_neither_rewritten_nor_swept_up(write, box, head, sweep):
    box.write("real", "mine")
    name = *make(1, "a", act='touch "a-$DIRECTOR_ENV"; FILE=real'), "> → Live State: `file` = `$FILE`."
    page = "## 2. Write 🟡", "```text write=$FILE\nthe test's\n```"
    plan = write(head, *name, *page, sweep, sh("rm -f real"))
    assert cells(proof_of(plan, code=1), "FAIL") == [("2", "probe")]
    assert (files(box), box.read("real")) == (["plan.md", "real"], "mine")


@pytest.mark.slow
def test_a_check_that_follows_a_step_or_needs_a_new_id_must_be_able_to_fail_too(write):
    def disk(number, check):
        name, record = f"ID{number}", f"> → Live State: `id{number}` = `$ID{number}`."
        blocks = (
            observe(f'test -e "${name}"'),
            sh(f"{name}=$(mktemp disk.XXXX)"),
            verify(f'{check} "${name}"'),
        )
        return f"## {number}. Disk {number} 🟢", *blocks, record, sh(f'rm "${name}"', "undo")

    plan = write(
        *make(1, "a"),
        *("## 2. Reload 🟡 (when §1 acts)", sh("true"), verify('test -e "a-$DIRECTOR_ENV"')),
        *("## 3. Restart 🟡 (when §1 acts)", sh("true"), verify("test -d .")),
        *disk(4, "test -f"),
        *disk(5, "test -n"),
    )
    table = proof_of(plan, code=1)["table"]
    assert [row["check"] for row in table.values()] == ["PASS", "PASS", "FAIL", "PASS", "FAIL"]


def test_a_plan_that_is_edited_meanwhile_is_not_applied_again(write, box):
    plan = write(*make(1, "a"), "## 2. Edit", sh("sed -i.old 's/^true$/touch real/' plan.md"), sh("true"))
    assert "edited during the test" in proof_of(plan, code=1)["summary"]
    assert files(box) == ["plan.md", "plan.md.old"]


def test_a_pass_names_what_it_does_not_cover(write):
    plan = write(
        *("## 0. Variables", sh("NONE=; MODE=off"), "## 1. Look ✔", sh("test -d .")),
        *("## 2. Each (each: NAME in $NONE)", sh("false"), "## 3. Maybe (when MODE=on)", sh("false")),
        *("## Update", sh("false")),
    )
    untried = [line.split(" (")[0] for line in proof_of(plan)["untried"]]
    assert untried == ["step 2", "step 3", "the Update section"]


def test_always_and_keeps_excuse_what_they_mark(write, box):
    box.write("tool", "")
    borrowed = "## 1. Get 🟢", sh("test -e tool", "observe always"), sh("touch tool"), sh("rm tool", "undo")
    kept = "## 2. Fetch 🟢", observe("test -e cache"), sh("touch cache"), verify("test -e tool", "always")
    plan = write(*borrowed, *kept, sh("true", "undo keeps"), "## 3. Look ✔", sh("test -d ."))
    assert proof_of(plan)["left"] == ["plan.md, step 2 (Fetch): it is marked `keeps`"]
    assert files(box) == ["cache", "plan.md", "tool"]


@pytest.mark.slow
def test_a_step_that_needs_a_person_is_not_tested_and_that_is_no_pass(write, box):
    plan = write(*make(1, "a"), "## 2. Ring the bell ✉", "Ring it.", *make(3, "c"))
    proof = proof_of(plan, "--junit", "out.xml", code=1)
    assert set(proof["table"]["1"].values()) == {"PASS"}
    assert (cells(proof, "FAIL"), cells(proof, "not tested")) == ([], [("2", "applies"), ("3", "applies")])
    report = ElementTree.parse(box.cwd / "out.xml").getroot()
    assert [report.get(name) for name in ("tests", "skipped", "failures")] == ["9", "2", "1"]
    assert proof_of(plan, "--confirm", "2")["passed"]


@pytest.mark.slow
def test_a_failed_undo_holds_back_no_other_and_the_next_test_uses_the_mended_one(write, box):
    plan = write(*make(1, "a"), *make(2, "b", undo='rm "typo-$DIRECTOR_ENV"'))
    shown = plan.test("--yes", code=1).stdout
    assert "No such file" in shown and "Left behind: plan.md, step 2" in shown
    assert [name[:2] for name in files(box)] == ["b-", "pl", "te"]
    plan.edit("typo-", "b-")
    assert "An earlier test" in plan.test("--yes").stdout
    assert files(box) == ["plan.md"]


def test_an_undo_that_does_nothing_is_caught_though_its_folder_goes(write, box):
    folder = "## 1. Folder 🟢", observe("test -d site"), sh("mkdir site"), sh("rm -r site", "undo")
    page = "## 2. Page 🟢", observe("test -e site/a"), sh("touch site/a"), sh("rm -f site/b", "undo")
    assert cells(proof_of(write(*folder, *page), code=1), "FAIL") == [("2", "undo")]
    assert files(box) == ["plan.md"]


@pytest.mark.slow
def test_what_is_unsure_is_named_and_never_undone(write, box):
    step = "## 2. Fill 🟢", observe("test -e data/new"), sh("touch data/new"), sh("rm -r data", "undo")
    # The folder turns up only once the test has begun.
    plan = write(*make(1, "a", act='touch "a-$DIRECTOR_ENV"; mkdir data; touch data/mine'), *step)
    for _ in range(2):
        proof = proof_of(plan, code=1)
        assert "step 2 (Fill)" in proof["left"][0]
        assert plan.has("data/mine") and not list(box.cwd.glob("a-*"))


@pytest.mark.slow
def test_required_plans_services_and_secrets_go_with_it(write, box):
    box.env["DIRECTOR_SERVICE_SETTLE"] = "0"
    box.run("director", "secret", "set", "token", "--stdin", stdin="the-real-one")
    leak = (
        "echo the-tests-own | director secret set token --stdin\ndirector service install idle -- sleep 600"
    )
    write(*make(1, "db"), "## 2. Start 🟡", sh(leak), name="db.md")
    plan = write("> **Requires** `db.md`.", *make(1, "a", act='cp "db-$DIRECTOR_ENV" "a-$DIRECTOR_ENV"'))
    assert proof_of(plan)["left"] == []
    assert (files(box), box.processes()) == (["db.md", "plan.md"], [])
    assert [*box.home.glob("**/environments/*"), *box.home.glob("**/locks/*")] == []
    assert box.run("director", "secret", "get", "token").stdout.strip() == "the-real-one"


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_it_cleans_up_after_ctrl_c_and_the_next_one_after_a_kill(write, box, number):
    hold = box.write("hold", "")
    plan = write(*make(1, "a"), "## 2. Wait ✔", sh("touch reached; while [ -e hold ]; do sleep 0.05; done"))
    running = plan.start("test", "--yes")
    wait_for(lambda: plan.has("reached"))
    assert "An earlier test" not in plan.test(code=3).stdout
    running.send_signal(number)
    running.wait()
    hold.unlink()
    if number == signal.SIGKILL:
        wait_for(lambda: not box.processes())
        assert "An earlier test" in plan.test(code=3).stdout and list(box.cwd.glob("a-*"))
        plan.test("--yes")
    else:
        assert running.returncode == 130
    assert files(box) == ["plan.md", "reached"]


@pytest.mark.slow
def test_a_sound_plan_passes_the_drills(write, box):
    rollback = sh('rm "a-$DIRECTOR_ENV"', "rollback")
    by_id = (
        "## 2. Disk 🟢",
        sh("ID=$(mktemp disk.XXXX)"),
        verify('test -e "$ID"'),
        "> → Live State: `id` = `$ID`.",
    )
    plan = write(*make(1, "a"), rollback, *by_id, sh('rm "$ID"', "undo rollback"))
    for row in proof_of(plan, "--drill")["table"].values():
        assert [row[name] for name in ("drift", "kill", "rollback")] == ["PASS"] * 3
    assert files(box) == ["plan.md"]


DRILLED = {
    # Its check reads what the undo leaves.
    "drift": (
        *("## 2. Make 🟢", observe("test -e b"), sh("touch b stamp")),
        *(verify("test -e stamp"), sh("rm b", "undo")),
    ),
    # What it sets is in memory alone, so step 3 lacks it after a kill, and in a repair.
    "kill": (
        *("## 2. Log in 🟢", observe("test -e b"), sh("touch b; WHO=me"), sh("rm b", "undo")),
        *("## 3. Greet 🟢", observe("test -e c"), sh('echo "$WHO" >c'), sh("rm c", "undo")),
    ),
    "rollback": (
        *("## 2. Make 🟢", observe("test -e b"), sh("touch b")),
        *(sh("rm b", "undo"), sh("rm -f typo", "rollback")),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("about", DRILLED)
def test_a_drill_catches_what_the_plain_test_cannot(write, about):
    first = make(1, "a") + ((sh('rm "a-$DIRECTOR_ENV"', "rollback"),) if about == "rollback" else ())
    failed = cells(proof_of(write(*first, *DRILLED[about]), "--drill", code=1), "FAIL")
    assert failed == [("2", about), *([("3", "drift")] if about == "kill" else [])]


def test_a_plain_teardown_that_is_unsure_is_not_run_and_fails_no_step(write, box):
    first, last = make(1, "a")[:-1], make(3, "c")[:-1]
    plan = write(*first, "## 2. Ring ✉", "Ring it.", *last, "## Teardown", sh("echo swept >>did"))
    proof = proof_of(plan, code=1)
    assert (cells(proof, "FAIL"), proof["table"]["1"]["undo"], plan.did) == ([], "not tested", [])
    assert "step 1 (Make a)" in proof["left"][0]


def test_a_plan_whose_gates_need_signatures_is_refused(write, box):
    box.write("approvers", "")
    plan = write("> **Approvers** `approvers`", *make(1, "a"))
    assert "only on signatures" in plan.test("--yes", code=2).stderr
