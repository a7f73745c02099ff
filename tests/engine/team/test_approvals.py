import re
import shutil

import pytest

from director.state.ledger import id_list
from tests.engine.writing import exit_code, inputs, sh, text_of, verify
from tests.rigs.clones import two_clones

VERSION = inputs(("VERSION", "free-text", "`1.0`"))
SHIP = "## 1. Ship 💥", sh('echo "ship-$VERSION" >>did')


@pytest.mark.parametrize("env", [(), ("--env", "staging")])
def test_an_approval_is_recorded_runs_nothing_and_is_used_once(write, env):
    plan = write(VERSION, *SHIP)
    assert "not waiting" in plan.approve("1", "--yes", *env, code=2).stderr
    plan.run(*env, code=3)
    assert "ship-$VERSION" in plan.approve("1", *env, code=3).stdout
    plan.run(*env, code=3)
    plan.approve("1", "--yes", *env, env={"DIRECTOR_ACTOR": "lead"})
    assert plan.did == []
    plan.run(*env)
    plan.run(*env, code=3)
    assert plan.did == ["ship-1.0"]
    (used,) = (run for run in plan.log("--json", *env).json() if run["acted"] == "1")
    assert "director approve by lead as tester@" in used["approvals"]


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "flags", "shown"),
    [
        ('"ship-$VERSION"', '"sink-$VERSION"', (), '+echo "sink-'),
        ("", "", ("--set", "VERSION=2.0"), "+# VERSION=2.0"),
    ],
)
def test_what_has_changed_since_the_gate_was_shown_waits_again(write, recorded, old, new, flags, shown):
    plan = write(VERSION, *SHIP)
    plan.apply(code=3)
    if recorded:
        plan.approve("1", "--yes")
    plan.edit(old, new)
    assert shown in plan.apply(*flags, *() if recorded else ("--approve", "1"), code=3).stdout
    assert plan.did == []
    plan.apply(code=3)
    plan.apply("--approve", "1")
    assert len(plan.did) == 1


def test_the_gate_of_a_changed_input_is_bound_to_the_new_value(write):
    make, remove = sh('touch "$VERSION"'), sh('rm "$VERSION"')
    plan = write(VERSION, "## 1. Make 🟢", make, "## Teardown", "### Remove (undoes §1)", remove)
    plan.apply()
    plan.apply("--set", "VERSION=2.0", code=3)
    flags = "--set", "VERSION=3.0", "--approve", "inputs"
    assert "has changed since" in plan.apply(*flags, code=3).stdout
    plan.apply(*flags)
    assert (plan.has("2.0"), plan.has("3.0")) == (False, True)


def test_a_volatile_value_does_not_void_an_approval(write):
    plan = write("## 0. V", sh("NOW=$(date +%s)-$RANDOM$$"), "## 1. Ship 💥", sh('echo "$NOW" >>did'))
    plan.apply(code=3)
    plan.apply("--approve", "1")
    assert len(plan.did) == 1


def test_an_approval_is_spent_by_an_action_that_fails(write):
    plan = write("## 1. Ship 💥", sh("echo tried >>did; false"))
    plan.apply(code=3)
    plan.approve("1", "--yes")
    plan.apply(code=1)
    plan.apply(code=3)
    assert plan.did == ["tried"]


LOOK = "## 1. Look ✉", "Look at the lamp.", "> → Live State: `lamp is lit` = what you saw."


@pytest.mark.slow
def test_a_person_is_written_only_for_an_answer_at_a_terminal(write):
    scripted, flagged, typed = (write(*LOOK, name=name) for name in ("a.md", "b.md", "c.md"))
    scripted.apply("--confirm", "1", env={"DIRECTOR_ACTOR": "ci"})
    assert scripted.state.ledger[-1].who.startswith("ci as tester@")
    flagged.apply(code=3)
    flagged.approve("1", "--yes", env={"DIRECTOR_ACTOR": "someone at the terminal"})
    flagged.apply()
    assert "by a person" not in scripted.text + flagged.text

    typed.apply(code=3)
    terminal = typed.terminal("approve", "1")
    terminal.expect("Type go")
    terminal.sendline("go")
    assert exit_code(terminal) == 0
    typed.apply()
    assert typed.state.checks[0].observed == "confirmed by a person"


@pytest.mark.slow
def test_the_ledger_tells_two_releases_apart_and_log_has_the_blocks(write, box):
    first, _ = two_clones(box, write(VERSION, *SHIP, verify("test -s did")).text)
    plan, head = first.plan, first.git("rev-parse", "HEAD").stdout[:10]
    plan.run("--yes")
    plan.run("--yes", "--set", "VERSION=2.0")
    plan.edit("ship-", "send-")
    plan.run("--yes", "--env", "staging")
    plan.run("--yes")
    one, two, edited = plan.state.ledger
    assert (one.details, two.details) == ("VERSION=1.0; 1. Ship", "VERSION=2.0; 1. Ship")
    # The first run's Live State, and the untracked file that it made, are no change to what runs.
    assert one.version == two.version and one.version.endswith(f", commit {head}")
    assert edited.version.endswith(f"commit {head} (dirty)") and edited.version[:15] != one.version[:15]
    assert edited.version in first.box.read("staging/plan.md")
    assert '$ echo "ship-$VERSION" >>did' in plan.log().stdout

    first.box.write("script.sh", "one")
    first.commit()
    first.box.write("script.sh", "two")
    plan.run("--yes")
    assert "(dirty)" in plan.state.ledger[-1].version
    first.commit()
    first.box.write("new.md", write(VERSION, *SHIP).text)
    first.director("apply", "new.md", "--yes")
    assert "(dirty)" in first.box.read("new.md")


def test_a_row_keeps_its_runs_values_and_reason_for_a_clone_with_no_journal(write, box):
    code = 'DUMP="db|$VERSION.sql"; DB_PASSWORD="pw-$RANDOM-$RANDOM-$$"; echo "$DB_PASSWORD" >>did'
    record = "> → Live State: `dump` = `$DUMP`, `db_password` = `$DB_PASSWORD`"
    plan = write(VERSION, "## 1. Dump", sh(code), verify("true"), record)
    plan.run("--reason", "CHG-1 | <b>\nhttps://me:hunter2hunter2@example.org")
    plan.run("--set", "VERSION=2.0")
    plan.verify("--reason", "the audit")
    shutil.rmtree(box.cwd / ".director")
    assert [(run["recorded"], run["reason"]) for run in plan.log("--json").json()] == [
        ("dump=db|1.0.sql; db_password=•••", "CHG-1 | <b> ⏎ https://me:•••@example.org"),
        ("dump=db|2.0.sql; db_password=•••", "—"),
        ("—", "the audit"),
    ]
    assert not any(password in plan.text for password in plan.did)

    plan.path.write_text(re.sub(r"\| \d{4}-\S+Z", "| 2020-06-01T12:00:00Z", plan.text, count=1))
    for since, runs in (("2020-06-01", 3), ("2020-06-01T13:00+01:00", 3), ("2020-06-01T12:01", 2), ("1d", 2)):
        assert len(plan.log("--json", "--since", since).json()) == runs
    plan.log("--since", "lately", code=2)


def test_a_row_names_a_few_items_and_counts_many(write):
    plan = write(inputs(("ALL", "free-text", "`a,b c`")), "## 1. Greet (each: N in $ALL)", sh("true"))
    plan.apply("--only", "1[a,b]")
    plan.apply("--set", "ALL=1 2 3 4 5 6 7")
    assert [(row.acted, row.details.partition("; ")[2]) for row in plan.state.ledger] == [
        ("1[a,b]", "1[a,b]. Greet"),
        ("1 (7 items)", "1 (7 items). Greet"),
    ]


@pytest.mark.parametrize(
    ("ids", "cell"),
    [
        (["1", "2[a,b]", "2[c d].1"], "1, 2[a,b], 2[c d].1"),
        (["1", *(f"2[t.{n}]" for n in range(1000)), "3"], "1, 2 (1,000 items), 3"),
        ([f"2[{n}].{step}" for n in range(7) for step in (1, 2)], "2 (7 items)"),
    ],
)
def test_a_long_list_is_folded(ids, cell):
    assert id_list(ids) == cell


@pytest.mark.slow
def test_an_approval_travels_in_a_commit(write, box):
    first, second = two_clones(box, write(VERSION, *SHIP).text)
    first.plan.apply("--env", "prod", code=3)
    first.push()
    second.pull()
    second.plan.approve("1", "--yes", "--env", "prod")
    second.push()
    first.pull()
    assert "warning" not in first.plan.apply("--env", "prod").stderr
    assert (first.plan.did, second.plan.did) == (["ship-1.0"], [])
    first.git("checkout", "prod")
    assert "lacks the apply that acted here" in first.plan.apply("--env", "prod", code=4).stderr
    assert first.plan.did == ["ship-1.0"]


@pytest.mark.slow
def test_an_answer_is_recorded_for_its_item_and_outlasts_the_steps_gate(write, box):
    asking = "## 1. Ship 💥", "Ask: Which link? → `LINK`", sh('echo "$LINK" >>did'), verify("true")
    box.write("used.md", text_of(*asking))
    plan = write("> **Runbook**", "## 1. Each (each: NAME in a b)", "> **Uses** `used.md`")
    plan.run("--yes", code=3)
    assert "waits for an answer" in plan.approve("1[a].1", "--set", "OTHER=x", code=2).stderr
    plan.approve(
        "1[a].1", "--set", "LINK=first", "--reason", "by swordfish99", env={"A_TOKEN": "swordfish99"}
    )
    assert "# LINK=first" in plan.run(code=3).stdout and plan.did == []
    assert "asking no question" in plan.approve("1[a].1", "--set", "LINK=x", code=2).stderr
    plan.run("--yes", code=3)
    plan.approve("1[b].1", "--set", "LINK=https://me:hunter2x@host/")
    plan.run("--yes")
    assert plan.did == ["first", "https://me:hunter2x@host/"]
    assert not re.search("hunter2x|swordfish99", plan.text + plan.journal)
