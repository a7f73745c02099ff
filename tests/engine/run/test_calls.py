"""A step that uses a plan."""

import pytest

from tests.engine.writing import inputs, observe, sh, verify

TENANT = (
    inputs(("TENANT", "/[a-z]+/", "—"), ("SIZE", "number", "`1`")),
    "## 0. Variables",
    sh('DIR="db-$TENANT"'),
    "## 1. Database 🟢",
    observe('test -d "$DIR"'),
    sh('mkdir "$DIR"; echo "db-$TENANT" >> did'),
    verify('test -d "$DIR"'),
    sh('rmdir "$DIR"; echo "drop-$TENANT" >> did', "undo rollback"),
    "## 2. User 🟢",
    observe('test -e "$DIR/user"'),
    sh('echo "$SIZE" > "$DIR/user"; DB_URL=$(echo "pg://$TENANT"); echo "user-$TENANT" >> did'),
    "> → Live State: `url` = `$DB_URL`.",
    verify('test -e "$DIR/user"'),
    sh('rm "$DIR/user"; echo "unuser-$TENANT" >> did', "undo rollback"),
)
LIST = inputs(("TENANTS", "free-text", "`crm shop`"))
EACH = (
    "## 2. Databases (each: NAME in $TENANTS)",
    "> **Uses** `lib/tenant.md` (with `TENANT=$NAME`; for `DB_URL`).",
)
ONE = "## 2. Database", "> **Uses** `lib/tenant.md` (with `TENANT=crm`, `SIZE=2`; for `DB_URL`)."
BEFORE = (
    "## 1. Base 🟢",
    observe("test -d base"),
    sh("mkdir base"),
    sh("rmdir base; echo base >> did", "undo"),
)
AFTER = "## 3. App 🟢 (each: NAME in $TENANTS)", observe('test -e "$NAME.conf"')
AFTER += sh('echo "$DB_URL" > "$NAME.conf"'), sh('rm "$NAME.conf"; echo "unconf-$DB_URL" >> did', "undo")


@pytest.fixture
def used(write):
    return write(*TENANT, name="lib/tenant.md")


@pytest.mark.slow
def test_each_call_has_its_own_record_and_one_teardown_takes_them_in_order(write, used):
    plan, text = write(LIST, *BEFORE, *EACH, *AFTER), used.text
    assert "2[crm].1. Databases: Database" in plan.apply().output
    assert plan.path.with_name("shop.conf").read_text() == "pg://shop\n"
    assert plan.state.realized["2[crm].url"] == plan.state.realized["db_url[crm]"] == "pg://crm"
    assert [check[2:] for check in plan.state.checks] == [("2 of 2 PASS", "PASS")] * 2
    assert "nothing needed doing" in plan.apply().output
    plan.verify()
    shown = plan.teardown(code=3).output
    assert "# DIR=db-crm" in shown and "step 2[shop].2 (Databases: User): made" in shown
    plan.teardown("--approve", "teardown")
    undone = "unconf-pg://crm unconf-pg://shop unuser-shop drop-shop unuser-crm drop-crm base"
    assert plan.did[4:] == undone.split()
    assert plan.state.status == "gone" and not plan.left_behind and used.text == text


def test_a_new_item_acts_alone_and_one_that_left_goes_only_by_pruning(write, used):
    plan = write(LIST, *EACH, *AFTER)
    plan.apply()
    plan.apply("--set", "TENANTS=blog crm")
    assert plan.did[4:] == ["db-blog", "user-blog"] and len(plan.left_behind) == 3
    assert "would act" in plan.apply("--prune", "--dry-run").output and plan.has("db-shop")
    plan.apply("--prune", "--approve", "prune")
    assert plan.did[6:] == ["unconf-pg://shop", "unuser-shop", "drop-shop"]
    assert "shop" not in str((plan.state.realized, plan.state.resolved_inputs, plan.state.steps))
    assert set(plan.results.values()) == {"PASS"} and not plan.left_behind


def test_an_item_that_returns_before_pruning_keeps_its_things(write, used):
    plan = write(LIST, *EACH)
    plan.apply()
    plan.apply("--set", "TENANTS=crm")
    plan.apply("--set", "TENANTS=crm shop", "--prune", "--yes")
    assert len(plan.did) == 4 and not plan.left_behind


def test_verify_names_the_call_that_drifted_and_apply_mends_only_that(write, used):
    plan = write(LIST, *EACH)
    plan.apply()
    plan.path.with_name("db-shop").joinpath("user").unlink()
    assert "checks failed at step 2[shop].2" in plan.verify(code=1).output
    assert plan.state.checks[1][2:] == ("1 of 2 PASS; failed: [shop]", "FAIL")
    plan.apply()
    assert plan.did[4:] == ["user-shop"]


def test_no_variable_leaks_either_way(write):
    write(
        inputs(("A", "free-text", "—")),
        "## 0. Variables",
        sh("OUT=out; INNER=inner"),
        "## 1. Look",
        sh('echo "$A:${OWN:-}:${STEP0:-}:${PASS_TOKEN:-}" >> did; type helper 2>/dev/null && exit 1; true'),
        name="u.md",
    )
    plan = write(
        inputs(("OWN", "free-text", "—"), ("PASS_TOKEN", "secret", "—")),
        *("## 0. Variables", sh("export STEP0=zero; helper() { :; }")),
        *("## 1. Call", "> **Uses** `u.md` (with `A=$OWN-a`; for `OUT`)."),
        *("## 2. After", sh('echo "$OUT:${INNER:-}:${A:-}" >> did')),
    )
    plan.apply(env={"OWN": "own", "PASS_TOKEN": "hunter2hunter2"})
    assert plan.did == ["own-a:::", "out::"]


def test_a_secret_goes_through_a_call_and_never_into_the_record(write):
    step = "## 1. Use", sh('echo "$PASSWORD $OTHER"; echo "$PASSWORD$OTHER" > got')
    write(inputs(("PASSWORD", "secret", "—"), ("OTHER", "free-text", "—")), *step, name="u.md")
    plan = write(
        inputs(("DB_PASSWORD", "secret", "—")),
        *("## 0. Variables", sh("KEY=$(cat key)")),
        *("## 1. Call", "> **Uses** `u.md` (with `PASSWORD=$DB_PASSWORD`, `OTHER=$KEY`)."),
    )
    plan.box.write("key", "swordfish99")
    said = plan.apply(env={"DB_PASSWORD": "hunter2hunter2"}).output
    assert plan.path.with_name("got").read_text() == "hunter2hunter2swordfish99\n"
    assert not any(secret in said + plan.text + plan.journal for secret in ("hunter2", "swordfish"))


def test_a_used_plan_s_gate_waits_and_is_approved_by_its_id(write):
    write(inputs(("N", "free-text", "—")), "## 1. Wipe 💥", sh('echo "$N" >> did'), name="u.md")
    plan = write(LIST, EACH[0], "> **Uses** `u.md` (with `N=$NAME`).")
    assert "--approve '2[crm].1'" in plan.apply(code=3).output
    plan.approve("2[crm].1", "--yes")
    plan.apply(code=3)
    assert plan.did == ["crm"]
    plan.apply("--approve", "2.1")
    assert plan.did == ["crm", "shop"]


def test_a_call_s_changed_input_waits_at_the_inputs_gate(write, used):
    plan = write(
        inputs(("T", "free-text", "`crm`")), ONE[0], "> **Uses** `lib/tenant.md` (with `TENANT=$T`)."
    )
    plan.apply()
    assert "have step 2 give TENANT=crm again" in plan.apply("--set", "T=shop", code=3).stderr
    assert plan.state.status == "waiting" and not plan.has("db-shop")


def test_a_result_that_has_become_empty_leaves_the_record(write):
    write(inputs(("V", "free-text", "—")), "## 1. Look", verify("true"), name="u.md")
    plan = write(inputs(("W", "free-text", "`x`")), "## 1. Call", "> **Uses** `u.md` (with `V=$W`; for `V`).")
    plan.apply()
    assert plan.state.realized == {"v": "x"}
    plan.apply("--set", "W=")
    assert not plan.state.realized


def test_a_used_plan_that_asks_for_more_signatures_than_its_caller_gets_them(write, box):
    people = {name: box.home / name for name in ("ann", "bob")}
    for key in people.values():
        box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    box.write(
        "approvers", "".join(f"{it} {key.with_suffix('.pub').read_text()}" for it, key in people.items())
    )
    write("> **Approvers** `approvers` (approvals: 2)", *BEFORE, "## 2. Wipe 💥", sh("true"), name="u.md")
    plan = write("> **Approvers** `approvers`", "## 1. Call", "> **Uses** `u.md`.")
    plan.apply(code=3)
    plan.teardown(code=3)
    assert {at.step: it.needed for at, it in plan.state.pending.items()} == {"1.2": 2, "teardown": 2}


def test_a_rollback_takes_back_only_the_calls_of_the_run_that_failed(write, used):
    plan = write(LIST, *EACH, "## 3. Check", verify("test ! -e db-blog"))
    plan.apply()
    plan.apply("--set", "TENANTS=crm shop blog", "--rollback", "--yes", code=1)
    assert plan.did[4:] == ["db-blog", "user-blog", "unuser-blog", "drop-blog"]
    assert plan.state.status == "rolled-back" and "2[blog].url" not in plan.state.realized
    assert "nothing needed doing" in plan.apply().output


def test_the_command_can_name_a_call_or_a_step_in_it(write, used):
    plan = write(LIST, *EACH)
    plan.apply("--only", "2[shop].1")
    plan.apply("--only", "2[crm]")
    assert plan.did == ["db-shop", "db-crm", "user-crm"] and plan.state.status == "partial"
    plan.apply("--from", "2.2")
    assert plan.state.status == "live"
    plan.apply("--only", "2.9", code=2)
    plan.teardown("--only", "2[crm]", "--yes")
    assert plan.did[4:] == ["unuser-crm", "drop-crm"] and "db_url[crm]" not in plan.state.realized


def test_a_renumbered_call_keeps_its_records_and_values(write, used):
    plan = write(LIST, *EACH)
    plan.apply()
    plan.edit("## 2. Databases", "## 5. Databases")
    used.edit("## 2. User", "## 3. User")
    assert "nothing needed doing" in plan.apply().output
    assert plan.claims.keys() == {"5[crm].1", "5[crm].3", "5[shop].1", "5[shop].3"}
    assert plan.state.realized["5[crm].url"] == "pg://crm" and "2[crm].url" not in plan.state.realized
    plan.teardown("--yes")
    assert not plan.has("db-crm") and not plan.left_behind


def test_what_a_deleted_call_made_is_named_and_undone_only_when_a_person_says_so(write, used):
    plan = write(*BEFORE, *ONE)
    plan.apply()
    plan.edit("\n\n".join(ONE), "")
    assert "step 2.1 (Database: Database): the step was deleted" in plan.apply().output
    plan.apply("--prune", "--yes", code=3)
    plan.apply("--prune", "--approve", "prune,unsure")
    assert plan.did[2:] == ["unuser-crm", "drop-crm"]


def test_an_edit_to_the_used_plan_is_an_edit_to_the_caller_but_its_own_record_is_not(write, used):
    plan = write(*ONE)
    plan.apply()
    used.apply("--set", "TENANT=alone")
    plan.status("--exit-code")
    used.edit('echo "$SIZE"', 'echo "size $SIZE"')
    assert "edited" in plan.status("--exit-code", code=1).output


@pytest.mark.slow
def test_calls_nest_and_lists_with_them(write, used):
    inner = "## 1. Copies (each: C in a b)", "> **Uses** `tenant.md` (with `TENANT=$T$C`)."
    write(inputs(("T", "free-text", "—")), *inner, name="lib/pair.md")
    plan = write(LIST, EACH[0], "> **Uses** `lib/pair.md` (with `T=$NAME`).")
    plan.apply()
    assert plan.claims["2[shop].1[b].2"] == "made" and plan.state.checks[0].observed == "4 of 4 PASS"
    plan.apply("--set", "TENANTS=crm", "--prune", "--yes")
    assert plan.has("db-crmb") and not plan.has("db-shopa") and plan.state.checks[0].observed == "2 of 2 PASS"
    plan.teardown("--yes")
    assert not plan.has("db-crma")


def test_an_item_of_a_used_plan_s_own_list_is_off_its_row_and_starts_anew_once_pruned(write):
    act = sh('echo "$T$C" >> did; ID=$(echo "$C")'), "→ Live State: `id` = `$ID`"
    steps = "## 1. Copy 🟢 (each: C in $COPIES)", *act, sh('echo "un-$T$ID" >> did', "undo")
    steps += "## 2. Look (each: C in $COPIES)", verify('test "$ID" = "$C"')
    write(inputs(("T", "free-text", "—"), ("COPIES", "free-text", "—")), *steps, name="u.md")
    asked = inputs(("TENANTS", "free-text", "`x`"), ("COPIES", "free-text", "`a b`"))
    plan = write(asked, EACH[0], "> **Uses** `u.md` (with `T=$NAME`, `COPIES=$COPIES`).")
    plan.apply()
    plan.apply("--set", "COPIES=a", "--prune", "--yes")
    assert plan.state.checks[0].observed == "1 of 1 PASS" and list(plan.state.realized) == ["2[x].id[a]"]
    plan.apply("--set", "COPIES=a b")
    assert plan.did == ["xa", "xb", "un-xb", "xb"]


def test_calls_whose_probe_is_one_function_are_told_apart_by_what_it_reads(write):
    step = "## 1. Make 🟢", observe("has"), sh('mkdir "$N"'), sh('rmdir "$N"', "undo")
    write(
        inputs(("N", "free-text", "—")), "## 0. Variables", sh('has() { test -d "$N"; }'), *step, name="u.md"
    )
    plan = write(LIST, EACH[0], "> **Uses** `u.md` (with `N=$NAME`).")
    plan.apply()
    plan.apply("--set", "TENANTS=crm", "--prune", "--yes")
    assert plan.has("crm") and not plan.has("shop")


def test_a_used_plan_s_plain_teardown_runs_for_each_call_that_goes(write):
    step = "## 1. Make 🟢", observe('test -d "$N"'), sh('mkdir "$N"')
    write(inputs(("N", "free-text", "—")), *step, "## Teardown", sh('rmdir "$N"'), name="u.md")
    plan = write(LIST, EACH[0], "> **Uses** `u.md` (with `N=$NAME`).")
    plan.apply()
    plan.apply("--set", "TENANTS=crm", "--prune", "--yes")
    assert plan.has("crm") and not plan.has("shop") and not plan.left_behind
    plan.teardown("--yes")
    assert not plan.has("crm") and not plan.left_behind


def test_a_wrong_value_for_any_item_is_refused_before_anything_acts(write, used):
    plan = write(LIST, *BEFORE, *EACH)
    said = plan.apply("--set", "TENANTS=crm Shop", code=2).output
    assert "2[Shop] can't use lib/tenant.md: TENANT can't be 'Shop'" in said and not plan.has("base")


def test_each_environment_has_its_own_calls(write, used):
    plan = write(LIST, *EACH)
    plan.apply("--env", "one", "--set", "TENANTS=crm")
    plan.apply("--env", "two", "--set", "TENANTS=shop")
    plan.teardown("--env", "one", "--yes")
    assert plan.has("db-shop") and not plan.has("db-crm")


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("> **Uses** `lib/tenant.md`.", "input TENANT has no value and no default"),
        ("> **Uses** `lib/tenant.md` (with `TENANT=a`, `TENNANT=b`).", "has no input TENNANT"),
        ("> **Uses** `lib/tenant.md` (with `TENANT=a`; for `NOPE`).", "doesn't give NOPE"),
        ("> **Uses** `lib/tenant.md` (with `TENANT=$NOPE`).", "nothing sets $NOPE"),
        ("> **Uses** `lib/tenant.md` (with `TENANT=a`, `SIZE=big`).", "SIZE can't be 'big'"),
        ("> **Uses** `lib/tenant.md` (with `TENANT=$(id)`).", "can't be read"),
        ("> **Uses** `lib/tenant.md` (given TENANT=a).", "can't be read"),
        ("> **Uses** `gone.md`.", "the used plan gone.md is missing"),
        ("> **Uses** `plan.md`.", "these plans use each other: plan.md → plan.md"),
        (f"{ONE[1]}\n\n{sh('true')}", "has no blocks or questions of its own"),
        (f"{ONE[1]}\n\n## 1.1 Clash\n\n{sh('true')}", "this id is kept for the steps of"),
        (f"{ONE[1]}\n\n## Teardown (undoes §1)\n\n{sh('true')}", "is undone by the undos of"),
    ],
)
def test_a_call_that_cannot_work_is_an_error_in_lint_too(write, used, step, message):
    plan = write("## 1. Call", step)
    assert message in plan.lint(code=None).output
    assert message in plan.apply(code=2).output


def test_calls_nest_only_so_deep(write):
    for depth in range(9):
        write("## 1. On", f"> **Uses** `{depth + 1}.md`.", name=f"{depth}.md")
    write("## 1. End", sh("echo end >> did"), name="9.md")
    assert (
        "nested more than 8 deep" in write(text="# P\n\n## 1. A\n\n> **Uses** `1.md`\n").apply(code=2).output
    )
    plan = write("## 1. A", "> **Uses** `2.md`")
    plan.apply()
    assert plan.did == ["end"]


@pytest.mark.slow
def test_a_call_s_records_go_with_it_when_it_takes_the_number_of_a_deleted_one(write, used):
    first = "## 1. First\n\n> **Uses** `lib/tenant.md` (with `TENANT=old`)."
    plan = write(first, *ONE)
    plan.apply()
    plan.edit(first, "")
    plan.edit("2. Database", "1. Renamed")
    plan.apply("--prune", "--approve", "prune,unsure")
    assert plan.did[4:] == ["unuser-old", "drop-old"]
    assert plan.claims == {"1.1": "made", "1.2": "made"}


@pytest.mark.slow
def test_forget_takes_a_call_s_name_for_its_steps_and_no_item_for_all(write, used):
    plan = write(LIST, *EACH)
    plan.apply()
    plan.forget("2.2")
    assert list(plan.claims) == ["2[crm].1", "2[shop].1"]
    plan.forget("2")
    assert not plan.claims


@pytest.mark.slow
def test_set_answers_a_used_plan_s_question(write):
    write("## 1. Link ✉", "Ask: Which link? → `LINK`", "## 2. Use", sh('echo "$LINK" >> did'), name="ask.md")
    plan = write("## 1. Tell", "> **Uses** `ask.md`.")
    assert "--set LINK=VALUE" in plan.apply(code=3).output
    plan.apply("--set", "LINK=here")
    assert plan.did == ["here"]


@pytest.mark.slow
def test_a_recorded_secret_may_go_to_a_plain_input_and_stays_out_of_the_record(write):
    write(inputs(("URL", "free-text", "—")), "## 1. Use", sh('echo "$URL" | tee did'), name="app.md")
    plan = write(
        *(
            "## 1. Make 🟢",
            sh("PASSWORD=$(echo hunter-$((6 * 7))xyz)"),
            "> → Live State: `pw` = `$PASSWORD`.",
        ),
        *("## 2. App", "> **Uses** `app.md` (with `URL=db/$PASSWORD`)."),
    )
    assert "42xyz" not in plan.apply().output + plan.text + plan.journal
    assert plan.did == ["db/hunter-42xyz"]
