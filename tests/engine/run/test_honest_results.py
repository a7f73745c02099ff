"""Never claims what it didn't check."""

import pytest

from tests.engine.writing import director, inputs, observe, sh, verify

VERSION = inputs(("VERSION", "free-text", "—"))


def test_a_pass_goes_when_a_value_that_its_check_read_changes(write):
    plan = write(
        VERSION,
        *("## 1. Deploy 🟡", sh('[ "$VERSION" = 1.0 ]; echo "$VERSION" >deployed')),
        *("## 2. Smoke test ✔", sh('grep -qx "$VERSION" deployed'), "## 3. Other ✔", sh("true")),
    )
    plan.apply("--set", "VERSION=1.0")
    plan.apply("--set", "VERSION=2.0", code=1)
    assert plan.results == {"Smoke test": "—", "Other": "PASS"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("echo fine", "echo fine too"),
        ("`fine`", "`finer`"),
        ("## 2. B", "## 2. Renamed"),
        ("## 2. B\n\n```bash verify", "## Notes\n\n```bash norun"),
    ],
    ids=["its text", "its Expected", "its title", "its step is deleted"],
)
def test_a_pass_goes_when_its_check_changes(write, box, old, new):
    plan = write("## 1. A", sh("test ! -e broken"), "## 2. B", verify("echo fine"), "Expected: `fine`.")
    plan.apply()
    plan.edit(old, new)
    box.write("broken", "")
    plan.apply(code=1)
    assert plan.results == {"B": "—"}


def test_a_pass_goes_when_a_recorded_value_changes_in_the_run(write, box):
    plan = write(
        *("## 1. A 🟢", sh("ID=$RANDOM$RANDOM"), "→ Live State: `id` = `$ID`"),
        *("## 2. B", sh("test ! -e broken"), "## 3. C", verify('test -n "$ID"')),
    )
    plan.apply()
    box.write("broken", "")
    plan.apply("--redo", "1", code=1)
    assert plan.results == {"C": "—"}


def test_an_unchanged_actions_pass_stands(write):
    plan = write("## 0. V", sh("T=$(date +%N)"), "## 1. A 🟢", sh("ID=7; echo made"), "Expected: `made`.")
    plan.apply()
    plan.apply()
    assert plan.results == {"A": "PASS"}


def test_a_subscript_is_a_read(write, box):
    step = "## 1. Paint 🟢", sh('echo "${NAMES[$I]}" >colour')
    plan = write(inputs(("I", "free-text", "`0`")), "## 0. V", sh("NAMES=(red blue)"), *step)
    plan.apply()
    plan.apply("--set", "I=1")
    assert box.read("colour") == "blue\n"


def test_a_required_plan_that_stopped_at_a_gate_is_not_in_place(write, box):
    base = write(
        *(
            "## 1. Database 🟢",
            sh("mkdir -p db"),
            verify("test -d db"),
            "## 2. Migrate 🔴",
            sh("touch migrated"),
        ),
        name="base.md",
    )
    top = write("> **Requires** `base.md`.", "## 1. App 🟢", sh("mkdir app"))
    for _ in range(2):
        top.apply("--with-deps", code=3)
    assert "step 2 has yet to finish" in top.apply(code=1).stderr
    assert "never finished" in base.verify(code=3).stdout
    base.edit("```bash\ntouch migrated", f"{observe('test -e migrated')}\n\n```bash\ntouch migrated")
    box.write("migrated", "")
    top.apply()
    assert top.has("app")


def test_an_unfinished_plan_with_no_check_does_not_verify(write):
    plan = write("## 1. A 🟢", sh("false"))
    plan.apply(code=1)
    plan.verify(code=1)


def test_a_variable_that_nothing_sets(write, box):
    box.write("tenants/real/orders", "")
    plan = write("## 1. Say 🟡", sh('echo "for $WHO"'), "## 2. Clear", sh('rm -rf "./tenants/$TENANT"'))
    error = plan.apply(code=1).stderr
    assert "nothing sets $WHO, so it is empty" in error and "nothing sets $TENANT" in error
    assert plan.has("tenants/real/orders") and not plan.state.step("2").acted
    assert plan.apply(env={"TENANT": "trial", "WHO": ""}).stderr == ""


def test_a_fence_that_will_not_run_is_warned_of_before_anything_acts(write):
    plan = write("## Notes", sh("cp ledger ledger.saved"), "## Step 2 Clear 🟡", sh("true"))
    events = [event["event"] for event in plan.apply("--json").json_lines()]
    assert events.index("problem") < events.index("step_acting")


@pytest.mark.slow
def test_a_chain_of_required_plans_may_be_of_any_length(write, box):
    """Each waits with no frame on the stack and no descriptor open, so low limits stand for a long chain."""
    for number in range(40):
        requires = f"> **Requires** `p{number + 1}.md`." if number < 39 else ""
        write(
            requires,
            "## 1. A 🟢",
            sh(f"echo {number} >>did"),
            "## Teardown",
            sh("true"),
            name=f"p{number}.md",
        )
    start = (
        "import sys, director.cli.running, director.cli.main as cli; sys.setrecursionlimit(100); cli.main()"
    )
    box.run("bash", "-c", f"ulimit -n 260; exec python -c '{start}' apply p0.md --with-deps")
    assert box.read("did").split() == [str(number) for number in reversed(range(40))]
    assert director(box, "teardown", "--approve", "teardown,unsure").stdout.count("is gone") == 40


def test_variables_that_bash_sets_are_not_taken_for_unset(write):
    plan = write(
        *("## 1. Read 🟢", sh("read -r first _ <<<'a b'")),
        *("## 2. Use 🟡", sh('mkdir -p d && cd "$_" && ls')),
        *("## 3. Lock 🟡", sh('[ "${BASH_VERSINFO[0]}" -gt 3 ] || exit 0\nexec {fd}>lock\nls "/dev/fd/$fd"')),
    )
    plan.apply()
    assert "warning" not in plan.apply().output
