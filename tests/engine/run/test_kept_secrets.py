"""Values that are secret by their name or shape alone."""

import json

import pytest

from tests.engine.writing import inputs, observe, sh, verify

KEY = "mrk_" + "a1B2" * 10
FRAME = "-----%s PRIVATE KEY-----"
PEM = f"PRIVATE_KEY=$(printf -- '{FRAME}\\n%s\\n{FRAME}' BEGIN $(seq -s '' 41 70) END)"


def stored(box):
    files = list(box.home.rglob("secrets.json"))
    accounts = json.loads(files[0].read_text())["accounts"].values() if files else []
    return sorted(entry["value"] for names in accounts for entry in names.values())


@pytest.mark.parametrize(
    ("name", "first", "second", "secret"),
    [
        ("DB_PASS", "hunter2", "hunter3", "hunter"),
        ("DB_URL", "postgres://app:hunter2@db/x", "postgres://app:hunter3@db/x", "hunter"),
        ("DSN", "host=db;password=hunter22", "host=db;password=hunter33", "hunter"),
        ("MEMORY_RECORD_KEY", KEY + "1", KEY + "2", KEY),
    ],
)
@pytest.mark.slow
def test_such_an_input_works_and_changes_but_is_in_no_record(write, box, name, first, second, secret):
    plan = write(
        inputs((name, "free-text", "—")),
        *("## 1. Use it 🔴", sh(f'echo "${name}" | tee -a did'), verify(f'echo "${name}"')),
        *("## Teardown", sh(f'echo "${name}" >>did')),
    )
    shown = plan.apply("--set", f"{name}={first}", code=3).output + plan.apply("--approve", "1").output
    plan.apply("--yes")
    shown += plan.apply("--set", f"{name}={second}", "--yes").output
    assert stored(box) == [second]
    shown += plan.teardown("--yes").output + plan.status().output + plan.log().output
    assert plan.did == [first, second, second]
    assert secret not in shown + plan.text + plan.journal


@pytest.mark.slow
def test_two_plans_keep_their_own(write, box):
    plans = [
        write(inputs(("DB_PASS", "free-text", "—")), "## 1. A", sh("echo $DB_PASS >>did"), name=n)
        for n in ("a.md", "b.md")
    ]
    for plan, value in zip(plans, ["first", "second"], strict=True):
        plan.apply("--set", f"DB_PASS={value}")
    plans[0].apply()
    assert plans[0].did == ["first", "second", "first"]


@pytest.mark.slow
def test_a_store_that_lacks_the_value_is_an_error_and_not_the_default(write, box):
    plan = write(inputs(("DB_PASS", "free-text", "`changeme`")), "## 1. A 🟡", sh("echo $DB_PASS >>did"))
    plan.apply("--set", "DB_PASS=hunter2")
    next(box.home.rglob("secrets.json")).unlink()
    assert "this secret store lacks it" in plan.apply(code=2).stderr
    plan.apply(env={"DB_PASS": "hunter2"})
    assert plan.did == ["hunter2", "hunter2"]


def test_such_a_recorded_value_is_restored_and_goes_with_teardown(write, box):
    plan = write(
        *("## 1. Key 🟢", sh(f'{PEM}\necho "$PRIVATE_KEY" >key'), "→ Live State: `key` = `$PRIVATE_KEY`"),
        *(
            verify('grep -Fx -e "$PRIVATE_KEY" key'),
            "## Teardown",
            sh('echo "$PRIVATE_KEY" | cmp - key; rm key'),
        ),
    )
    plan.apply()
    plan.verify()
    assert "414243444546" not in plan.text + plan.journal
    assert len(stored(box)) == 1
    plan.teardown("--yes")
    assert stored(box) == []


def test_ids_paths_and_what_the_plan_spells_out_stay_readable(write):
    rows = (
        ("SECRET_ARN", "free-text", "—"),
        ("SECRET_DIR", "free-text", "—"),
        ("USE_SECRETS", "`on` / `off`", "—"),
    )
    plan = write(inputs(*rows), "## 1. A", verify("echo $SECRET_ARN $SECRET_DIR $USE_SECRETS"))
    plan.apply(env={"SECRET_ARN": "arn:aws:x:1234567", "SECRET_DIR": "/run/secrets", "USE_SECRETS": "on"})
    assert plan.state.checks[0].observed == " ".join(plan.state.resolved_inputs.values())


def database(write, marker):
    return write(
        inputs(("DB_URL", "free-text", "—")),
        *("## 0. Variables", sh('CONN="$DB_URL?ssl=1"')),
        *(f"## 1. Make the table {marker}", sh('echo "make $CONN" >>did')),
        *("## Teardown", "### Drop it (undoes §1)", sh('echo "drop $CONN" >>did')),
    )


@pytest.mark.slow
def test_an_approval_is_not_for_another_masked_value(write):
    plan = database(write, "🔴")
    plan.apply("--set", "DB_URL=pg://app:hunter2@staging/x", code=3)
    result = plan.apply("--set", "DB_URL=pg://app:hunter2@production/x", "--approve", "1", code=3)
    assert "needs approval anew" in result.output and not plan.did
    plan.apply("--approve", "1")


@pytest.mark.slow
def test_an_undo_follows_a_new_password_but_not_a_new_host(write, box):
    plan = database(write, "🟢")
    plan.apply("--set", "DB_URL=pg://app:hunter2@staging/x")
    shown = plan.apply("--set", "DB_URL=pg://app:hunter3@staging/x", "--approve", "inputs").output
    shown += plan.apply("--set", "DB_URL=pg://app:hunter3@production/x", code=3).output
    shown += plan.teardown("--approve", "teardown,unsure").output
    assert plan.did[-2:] == ["drop", "pg://app:hunter3@staging/x?ssl=1"]
    assert (plan.did.count("drop"), stored(box)) == (1, ["pg://app:hunter3@staging/x"])
    assert "hunter" not in shown + plan.text + plan.journal


def test_a_key_may_name_a_thing_or_a_file(write, box):
    plan = write(
        inputs(("OBJECT_KEY", "free-text", "—"), ("SSH_KEY", "free-text", "—")),
        "## 1. Upload 🟢",
        observe('test -e "$OBJECT_KEY"'),
        sh('echo "$SSH_KEY" > "$OBJECT_KEY"'),
        sh('rm "$OBJECT_KEY"', "undo"),
    )
    plan.apply("--set", "OBJECT_KEY=report-one", "--set", "SSH_KEY=/keys/deploy")
    assert stored(box) == ["report-one"]
    (box.cwd / "report-two").write_text("theirs")
    plan.apply("--set", "OBJECT_KEY=report-two", "--yes")
    plan.teardown("--yes")
    assert (plan.has("report-one"), plan.has("report-two")) == (False, True)


def test_a_secret_that_step_0_encodes_is_not_shown_at_a_gate(write):
    encoded = sh('BASIC=$(printf %s "$DB_PASSWORD" | base64)')
    plan = write(
        inputs(("DB_PASSWORD", "secret", "—")), "## 0. Variables", encoded, "## 1. Go 💥", sh(': "$BASIC"')
    )
    said = plan.apply(code=3, env={"DB_PASSWORD": "hunter2hunter2hunter2"}).output
    assert "BASIC=•••" in said and "aHVudGVyMmh1" not in said + plan.text + plan.journal
