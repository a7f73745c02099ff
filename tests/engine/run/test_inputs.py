from tests.engine.writing import inputs, sh, verify

ECHO = ("## 1. A", sh('printf %s "$V" >value'))


def test_the_order_of_sources(write, box):
    plan = write(inputs(("V", "free-text", "`default`")), *ECHO)
    seen = []
    for flags, env, fresh in [
        ([], {}, True),
        ([], {"V": "env"}, True),
        ([], {"V": "later"}, False),
        (["--set", "V="], {"V": "x"}, False),
        ([], {}, False),
    ]:
        if fresh:
            plan.reset("--force")
        plan.apply(*flags, env=env)
        seen.append(box.read("value"))
    assert seen == ["default", "env", "env", "", ""]


def test_values_are_data(write, box):
    hostile = "$(touch owned) `touch owned` '; touch owned; ' \"\\ é\n## 9. Step\n```"
    plan = write(inputs(("V", "free-text", "—")), "## 0. V", sh('V="${V}"'), *ECHO)
    plan.apply("--set", f"V={hostile}")
    plan.apply()
    assert (box.read("value"), plan.state.resolved_inputs["v"]) == (hostile, hostile)
    assert not (box.cwd / "owned").exists()


def test_every_bad_input_is_listed_before_anything_runs(write):
    rows = (
        ("A", "free-text", "—"),
        ("B", "`x` / `y`", "—"),
        ("K", "secret", "—"),
        ("UNUSED", "free-text", "—"),
    )
    plan = write(inputs(*rows), "## 0. V", sh("echo zero >>did"), "## 1. A", sh("echo $A $B $K"))
    before = plan.text
    error = plan.apply(code=2, env={"B": "z"}).stderr
    assert all(part in error for part in ("A has no value", "B can't be 'z'", "director secret set k"))
    assert "UNUSED" not in error
    error = plan.apply("--set", "K=hush-hush", "--set", "a=1", "--redo", "9", code=2).stderr
    assert all(
        part in error for part in ("K is a secret", "Did you mean A?", "--redo 9: there is no such step")
    )
    assert (plan.did, plan.text, "hush" in error) == ([], before, False)


def test_a_step_zero_variable_that_was_set_stays_set_for_teardown(write):
    plan = write(
        "## 0. V",
        sh('DIR=usual; FILE="$DIR/x"'),
        "## 1. A",
        sh("echo $FILE >>did"),
        "## Teardown",
        sh("echo $FILE >>did"),
    )
    plan.apply("--set", "DIR=other")
    plan.teardown("--yes")
    assert plan.did == ["other/x", "other/x"]


def test_a_recorded_step_zero_value_is_kept_but_follows_its_input(write):
    zero = sh('echo x >>runs; STAMP=$(wc -l <runs | tr -d " ")\nNAME="$V-site"')
    plan = write(
        inputs(("V", "free-text", "`a`")),
        "## 0. V",
        zero,
        "→ Live State: `stamp` = `$STAMP`; `name` = `$NAME`",
        "## 1. A",
        sh("echo $STAMP $NAME >>did"),
    )
    plan.apply()
    plan.apply("--set", "V=b")
    assert plan.did == ["1", "a-site", "1", "b-site"]


def test_secrets_come_from_the_store_and_reach_no_record(write, box):
    box.run("director", "secret", "set", "api-token", "--stdin", stdin="from-the-store")
    plan = write(
        inputs(("API_TOKEN", "secret", "—")),
        "## 1. A",
        sh('echo "$API_TOKEN" >did; NEW_SECRET=$(echo made-just-now | tr a-z A-Z); echo "$NEW_SECRET"'),
        verify('echo "$API_TOKEN $NEW_SECRET $OUTER_PASSWORD xoxb-$((12345*12345))-abc deadbeef0123456789"'),
        "Expected: `$API_TOKEN`.",
    )
    screen = plan.apply(env={"OUTER_PASSWORD": "from-outside"}).output
    assert plan.did == ["from-the-store"]
    assert plan.state.checks[0].observed == "••• ••• ••• ••• deadbeef0123456789"
    kept = plan.text + plan.journal + plan.log().output
    assert not any(
        secret in kept for secret in ("from-the-store", "MADE-JUST-NOW", "from-outside", "152399025")
    )
    assert not any(secret in screen for secret in ("from-the-store", "from-outside", "152399025"))


def test_output_is_withheld_when_its_secrets_are_unknown(write):
    plan = write("## 1. A", verify('X_TOKEN=$(echo unknowable | tr a-z A-Z); exec echo "$X_TOKEN"'))
    plan.apply()
    assert "withheld" in plan.state.checks[0].observed
    assert "UNKNOWABLE" not in plan.text + plan.journal


def test_a_value_with_a_secret_in_it_is_recorded_into_the_secret_store(write):
    plan = write(
        "## 1. A",
        sh("X_TOKEN=$(echo abcdefgh | tr a-z A-Z); ID=5"),
        "→ Live State: `url` = `x/$X_TOKEN`; `id` = `$ID`",
    )
    plan.apply()
    assert plan.state.realized["url"].startswith("secret:") and plan.state.realized["id"] == "5"
    assert "ABCDEFGH" not in plan.text + plan.journal
