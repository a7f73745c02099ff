import pytest

from tests.engine.writing import director, exit_code, inputs, observe, sh, verify
from tests.rigs.sandbox import wait_for


@pytest.fixture
def db(write):
    return write(
        inputs(("PORT", "free-text", "`5432`")),
        *("## 1. Start 🟢", observe('test -e "db$DIRECTOR_ENV"')),
        sh('touch "db$DIRECTOR_ENV"; echo "db:$DIRECTOR_ENV" >>did'),
        *(verify('test -e "db$DIRECTOR_ENV"'), "→ Live State: `db_url` = `pg://localhost:$PORT`"),
        *("## Teardown", "### Stop (undoes §1)", sh('rm "db$DIRECTOR_ENV"')),
        name="plans/db.md",
    )


@pytest.fixture
def app(write, db):
    return write(
        "> **Requires** `db.md` (for `DB_URL`, `PORT`).",
        *("## 1. Configure 🟢", sh('echo "$DB_URL" >>did'), "## 2. Other 🟢", sh("echo other >>did")),
        *("## Teardown", sh('echo "down:$DB_URL" >>did')),
        name="plans/app.md",
    )


@pytest.mark.slow
def test_each_environment_has_a_record_of_its_own(app, db, box):
    texts = app.text, db.text
    app.apply("--env", "staging", "--with-deps", "--set", "PORT=1", env={"DIRECTOR_ENV": "outer"})
    app.apply("--env", "prod", "--with-deps")
    assert app.did == ["db:staging", "pg://localhost:1", "other", "db:prod", "pg://localhost:5432", "other"]
    assert (app.text, db.text) == texts
    assert "> **Instance of** [app.md](../app.md)\n" in box.read("plans/staging/app.md")
    assert "nothing needed doing" in director(box, "apply", "plans/staging/app.md").stdout
    listed = [(entry["env"], entry["plan"]) for entry in director(box, "status", "--json").json()]
    assert listed == [
        (env, f"plans/{env}/{name}.md") for env in ("prod", "staging") for name in ("app", "db")
    ]
    assert "In staging:" in director(box, "status").stdout
    assert "db:staging" not in app.log("--env", "prod").stdout

    director(box, "teardown", "--yes", code=None)
    assert "plans/staging/app.md is up" in db.teardown("--env", "staging", "--yes", code=1).stderr
    director(box, "teardown", "--env", "staging", "--approve", "teardown,unsure")
    assert (app.has("dbstaging"), app.has("dbprod")) == (False, True)
    director(box, "verify", "--env", "prod")


def test_only_applying_makes_an_environments_record(db, box):
    db.apply("--env", "new", "--dry-run")
    db.verify("--env", "new", code=1)
    db.teardown("--env", "new", "--yes")
    assert db.status("--env", "new", "--json").json()[0]["status"] == "not-created"
    assert not db.has("new")


def test_bad_environments_are_refused(db, box):
    box.write("plans/docs/db.md", "# Notes on the database\n")
    assert "no instance" in db.apply("--env", "docs", code=2).stderr
    for name in ("../x", "a_b", ""):
        db.apply("--env", name, code=2)
    db.apply("--env", "one")
    assert "not of two" in director(box, "apply", "plans/one/db.md", "--env", "two", code=2).stderr
    assert (db.did, box.read("plans/docs/db.md")) == (["db:one"], "# Notes on the database\n")


def test_a_secret_input_is_the_environments_own_or_the_unscoped_one(write, box):
    plan = write(inputs(("API_TOKEN", "secret", "—")), "## 1. A 🟡", sh("echo $API_TOKEN >>did"))
    box.run("director", "secret", "set", "api-token", "--stdin", stdin="shared")
    box.run("director", "secret", "set", "api-token", "--stdin", "--env", "prod", stdin="prods")
    plan.apply("--env", "staging")
    plan.apply("--env", "prod")
    assert plan.did == ["shared", "prods"]


def test_a_changed_value_changes_the_steps_that_read_it_and_outlasts_its_plan(app, db):
    app.apply("--with-deps")
    db.apply("--set", "PORT=2")
    app.apply()
    db.teardown("--yes", "--force")
    app.teardown("--approve", "teardown,unsure")
    assert app.did[1:] == ["pg://localhost:5432", "other", "pg://localhost:2", "down:pg://localhost:2"]


def test_a_value_that_the_required_plan_lacks_is_an_error(app):
    app.edit("`PORT`", "`NOPE`")
    assert "db.md has no input or recorded value NOPE" in app.lint(code=2).stdout
    app.apply("--with-deps", code=2)
    assert app.did == []


def test_a_dry_run_says_that_it_depends_on_a_value_still_to_come(app, db):
    db.edit("localhost:$PORT", "$HOST")
    db.edit("touch ", "HOST=db1; touch ")
    assert "depends on DB_URL" in app.apply("--with-deps", "--dry-run").stdout
    app.apply("--with-deps", "--dry-run", "--exit-code", code=1)


@pytest.mark.slow
def test_a_required_plan_can_make_a_secret_and_hand_one_on(write):
    made = "echo made-by-base | director secret set app-token --stdin; ROOT_PASS=$(echo hunter | rev)22"
    write("## 1. A 🟢", sh(made), "→ Live State: `root_pass` = `$ROOT_PASS`", name="base.md")
    top = write(
        "> **Requires** `base.md` (for `ROOT_PASS`).",
        inputs(("APP_TOKEN", "secret", "—")),
        *(
            "## 1. A 🟢",
            sh("echo $APP_TOKEN $ROOT_PASS | tee did"),
            "## Teardown",
            sh("echo $ROOT_PASS >>did"),
        ),
    )
    top.apply("--with-deps")
    top.teardown("--approve", "teardown,unsure")
    assert top.did == ["made-by-base", "retnuh22", "retnuh22"]
    assert "retnuh22" not in top.text + top.journal


def meeting(name, other):
    """A step that ends only once the other plan's has begun."""
    wait = f"touch {name}.here; until [ -e {other}.here ]; do sleep 0.02; done; printf 'from '; echo {name}"
    return "## 1. Meet 🟢", sh(wait, "timeout=30s"), "## Teardown", sh(f"echo down-{name} >>did")


def test_jobs_run_side_by_side_and_a_failure_stops_only_its_dependants(write, box):
    write(*meeting("a", "b"), name="a.md"), write(*meeting("b", "a"), name="b.md")
    write("## 1. Fail 🟢", sh("false"), "## Teardown", sh("true"), name="bad.md")
    step = "## 1. A 🟢", sh("echo $DIRECTOR_PLAN >>did"), "## Teardown", sh("echo down-top >>did")
    top = write("> **Requires** `a.md` and `b.md`.", *step, name="top.md")
    write("> **Requires** `bad.md`.", *step, name="stopped.md")
    shown = director(box, "apply", "stopped.md", "top.md", "--with-deps", "--jobs", "3", code=1).stdout
    assert top.did == [str(top.path)]
    assert "[a.md]    │ from a\n" in shown and "[b.md]    │ from b\n" in shown
    assert all(line.startswith("[") for line in shown.splitlines())
    director(box, "teardown", "--approve", "teardown,unsure", "--jobs", "3")
    assert top.did[1] == "down-top" and sorted(top.did[2:]) == ["down-a", "down-b"]


def test_jobs_ask_one_question_at_a_time_and_ctrl_c_stops_them_all(write, box):
    plans = [write("## 1. A 🔴", sh(f"touch {n}; sleep 100"), name=f"{n}.md") for n in "ab"]
    terminal = box.terminal("director", "apply", "a.md", "b.md", "--jobs", "2")
    for _ in plans:
        terminal.expect("Type go")
        assert terminal.before.count("is a gate") == 1
        terminal.sendline("go")
    wait_for(lambda: plans[0].has("a") and plans[0].has("b"))
    terminal.sendintr()
    assert exit_code(terminal) == 130
    assert [plan.state.ledger[-1].outcome for plan in plans] == ["interrupted at step 1 by SIGINT"] * 2


@pytest.mark.slow
def test_what_is_needed_is_checked_before_any_question_and_defaults_take_one_answer(write, box):
    rows = [(name, "free-text", f"`{name.lower()}`") for name in "ABC"]
    plan = write(
        inputs(*rows),
        "## 0. V",
        "Requires the tool:",
        sh("test -e tool"),
        "## 1. A",
        sh("echo $A $B $C >did"),
    )
    terminal = plan.terminal("apply")
    assert exit_code(terminal) == 1
    assert "Requires the tool." in terminal.before and "Enter" not in terminal.before
    box.write("tool", "")
    terminal = plan.terminal("apply")
    for shown, typed in [("(?s)A=a.*C=c", "x=1"), ("The names are", "b=mine"), ("B=mine", "")]:
        terminal.expect(shown)
        terminal.expect("NAME=value: ")
        terminal.sendline(typed)
    assert (exit_code(terminal), plan.did) == (0, ["a", "mine", "c"])
