"""What counts as a change, and what `verify` and a repair make of it."""

import pytest

from tests.engine.writing import inputs, observe, sh, verify

ASKED = inputs(("V", "free-text", "`1`"), ("API_TOKEN", "secret", "—"))


@pytest.fixture(autouse=True)
def token(box):
    box.env["API_TOKEN"] = "first-secret"
    box.write("deploy", "echo $1 >>did")


@pytest.mark.parametrize(
    ("named", "change", "acted"),
    [
        ("", {"V": "2"}, ["yellow", "green"]),
        ("$V", {"V": "2"}, ["yellow", "names"]),
        ("", {"API_TOKEN": "second-secret"}, ["yellow", "green"]),
        ("$API_TOKEN", {"API_TOKEN": "second-secret"}, ["yellow", "names"]),
    ],
)
@pytest.mark.slow
def test_any_program_can_read_an_input(write, box, named, change, acted):
    plan = write(
        ASKED,
        *("## 1. A 🟡", sh("sh deploy yellow"), verify("true")),
        *("## 2. B 🟡", sh("echo builtin >>did"), verify("true")),
        *("## 3. C 🟢", sh("sh deploy green"), "## 4. D 🟢", sh(f"echo names >>did; : {named}")),
    )
    plan.apply()
    box.write("did", "")
    box.env |= change
    flags = ["--set", "V=2"] if "V" in change else []
    if not flags:
        assert "API_TOKEN has changed" in plan.apply(code=3).stdout
    plan.apply(*flags, "--approve", "inputs")
    plan.apply()
    assert plan.did == acted and "-secret" not in plan.text


@pytest.mark.parametrize("way", ["--redo", "--confirm"])
@pytest.mark.slow
def test_a_change_that_an_observe_block_hides_is_said_until_it_is_settled(write, box, way):
    plan = write(ASKED, "## 1. Disk 🟢", observe("test -e disk"), sh('echo "$V" >disk'))
    plan.apply()
    for flags in (["--set", "V=500"], []):
        assert "has not acted since V changed" in plan.apply(*flags).stderr
    assert "--redo" in plan.status("--exit-code", code=1).stdout
    plan.apply(way, "1")
    plan.status("--exit-code")
    assert (box.read("disk"), plan.apply().stderr) == ("500\n" if way == "--redo" else "1\n", "")


def test_a_change_that_the_observe_block_reads_is_not_hidden(write, box):
    box.write("disk-2", "")
    plan = write(ASKED, "## 1. Disk 🟢", observe("test -e disk-$V"), sh("touch disk-$V"))
    plan.apply()
    assert plan.apply("--set", "V=2").stderr == ""
    plan.status("--exit-code")


@pytest.mark.parametrize("other", [{"flags": ["--set", "V=2"]}, {"env": {"KUBECONFIG": "production"}}])
def test_an_approval_is_for_the_whole_scope(write, other):
    plan = write(ASKED, "## 1. Ship 🔴", sh("sh deploy shipped"))
    plan.apply(code=3)
    plan.approve("1", "--yes")
    assert "approval anew" in plan.apply(*other.get("flags", ()), env=other.get("env"), code=3).stdout
    assert plan.did == []


@pytest.mark.slow
def test_the_time_is_no_change_and_new_work_never_overwrites_the_last(write, box):
    zero = "## 0. V", sh("LOG=log-$RANDOM$RANDOM; COPY=copy-$RANDOM$RANDOM; NOW=$RANDOM$RANDOM")
    steps = "## 1. Credit 🟢", sh("echo credit >>did; touch $LOG"), verify("test -e $LOG; echo $NOW >>seen")
    plan = write(ASKED, *zero, *steps, "## 2. Copy 🟡", sh("echo $V >$COPY"), verify("test -e $COPY"))
    for flags in ([], [], ["--set", "V=2"], []):
        plan.apply(*flags)
    plan.verify()
    assert (plan.did, len(list(box.cwd.glob("copy-*")))) == (["credit"], 2)
    assert len(set(box.read("seen").split())) == 5


def test_verify_uses_the_observe_block_of_a_step_with_no_check(write, box):
    plan = write("## 1. Disk 🟢", observe("test -e disk"), sh("touch disk"))
    plan.apply()
    plan.verify()
    (box.cwd / "disk").unlink()
    plan.verify(code=1)
    assert (plan.state.status, plan.results) == ("drifted", {"Disk": "FAIL"})
    plan.apply()
    assert "FAIL" not in plan.results.values()


def test_verify_finds_a_changed_value_from_a_required_plan(write):
    db = write(inputs(("PORT", "free-text", "`1`")), "## 1. A", verify("true"), name="db.md")
    app = write("> **Requires** `db.md` (for `PORT`).", "## 1. A 🟢", sh("echo $PORT >did"))
    app.apply("--with-deps")
    app.verify()
    db.apply("--set", "PORT=2")
    assert "another PORT" in app.verify(code=1).stderr
    app.apply()
    app.verify()


def test_a_row_shows_todays_expected_but_keeps_a_persons_words_until_then(write):
    table = (
        "## Live State\n\n| check | expected | observed | result |\n|-|-|-|-|\n| A | the version | — | — |"
    )
    plan = write("## 1. A ✔", verify("echo v1 v2"), "Expected: `v1`.", table)
    plan.apply()
    assert plan.state.checks[0].expected == "the version"
    plan.edit("`v1`", "`v2`")
    plan.verify()
    assert plan.state.checks[0].expected == "v2"


def test_a_check_that_could_not_be_run_never_reads_as_live(write):
    plan = write("## 1. A", sh("X=1"), "## 2. B", verify("test $X = 1"))
    plan.apply()
    assert "is live" not in plan.verify(code=1).stdout


def test_a_repair_acts_only_on_what_fails_and_never_repeats_a_one_off(write, box):
    plan = write(
        *("## 1. Every time", sh("echo always >>did")),
        *("## 2. Page 🟢", observe("test -e page"), sh("touch page; echo page >>did")),
        *("## 3. Database 🟢", sh("touch db; echo wiped >>did"), verify("test -e db -a ! -e outage")),
    )
    plan.apply()
    box.write("did", "")
    box.write("outage", "")
    (box.cwd / "page").unlink()
    plan.watch("--once", "--repair", code=1)
    assert plan.did == ["page"]


def test_a_changed_watch_file_is_an_edit_and_dot_files_count(write, box):
    box.write("m/1.sql", "")
    migrate = "## 1. Migrate 🟢", sh("echo migrate >>did", "watch=m")
    plan = write(*migrate, "## 2. Page 🟢", observe("test -e page"), sh("touch page"))
    plan.apply()
    box.write("m/.env", "")
    assert "edited" in plan.status("--exit-code", code=1).stdout
    (box.cwd / "page").unlink()
    assert "won't repair" in plan.watch("--once", "--repair", code=1).stdout
    plan.apply()
    assert plan.did == ["migrate"] * 2
