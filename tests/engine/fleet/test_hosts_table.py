"""The Hosts table, and defaults by environment. `local` blocks see a host's variables, and need no server."""

import pytest

from director.plan.parse import parse
from director.plan.sections import read_sections
from director.plan.source import Source
from tests.engine.writing import inputs, read, sh, text_of

pytestmark = pytest.mark.usefixtures("no_ssh")
STEP = ("## 1. A 🟡 (hosts: $WEB)", sh('echo "$DIRECTOR_HOST:$PORT" >>did', "local"))


def table(header, *rows):
    return "\n".join(
        ["## Hosts\n", f"| {header} |", "|-" * (header.count("|") + 1) + "|", *(f"| {it} |" for it in rows)]
    )


def plan_in(env, *parts):
    source = Source("plan.md", text_of(*parts).encode())
    plan, _, problems = parse(source, read_sections(source), env=env)
    assert not problems
    return plan


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([table("Host | Groups", "a | web", "a | db")], "a is listed twice"),
        ([table("Host | Groups", "-oProxyCommand=x | web")], "can't be a host's name"),
        ([table("Host | Groups", "a b | web")], "can't be a host's name"),
        ([table("Host | Groups", "a | web | 80")], "more cells"),
        ([table("Host | Groups", "a | web, path")], "can't be the variable $PATH"),
        ([table("Host | Groups", "a | web $(x)")], "can't be the variable"),
        ([table("Host | Groups | USER", "a | web | me")], "the host's own $USER"),
        ([table("Host | Groups | API_TOKEN", "a | web | x")], "would keep a secret"),
        ([table("Host | Groups | PORT | Port", "a | web | 1 | 2")], "there twice"),
        ([table("Host | Groups", "a | web"), inputs(("WEB", "free-text", "b"))], "also sets it elsewhere"),
        (
            [table("Host | Groups | PORT", "a | web | 1"), "## 0. Variables", sh("URL=x:$PORT")],
            "can't follow",
        ),
    ],
)
def test_a_table_that_would_mislead_is_refused(parts, message):
    (problem,) = read(text_of(*parts, *STEP))[1]
    assert message in problem.message


def test_a_table_or_a_column_that_the_plan_has_no_use_for_is_prose():
    assert not plan_in("", table("Host | IP | Path", "the old one | 10.0.0.1 | /x"), *STEP).host_values
    plan = plan_in("", table("Host | Groups | Port | Notes | PGHOST", "`a` | web | `8 0` | old | —"), *STEP)
    assert plan.host_values == {"a": {"PORT": "8 0"}}


@pytest.mark.parametrize(("env", "defaults"), [("", ["1", "2", "3"]), ("production", ["9", "2", None])])
def test_an_environment_may_have_its_own_defaults(env, defaults):
    rows = "| Sets | Default (production) | Default |\n|-|-|-|\n"
    rows += "| A | `9` | 1 |\n| B | | 2 |\n| C | required | 3 |"
    assert [it.default for it in plan_in(env, "## Provisioning Inputs", rows, *STEP).inputs] == defaults


def test_an_environment_picks_its_rows_and_a_blank_cell_takes_the_plans_value(write):
    rows = "a | web db | production | $(false)", "b | web | production, staging |", "c | web | | 3"
    plan = write(
        table("Host | Groups | Environment | PORT", *rows), inputs(("PORT", "free-text", "80")), *STEP
    )
    assert plan.apply("--env", "production", "--forks", "1").stderr == ""
    plan.apply()
    assert plan.did == ["a:$(false)", "b:80", "c:3"]
    assert "is empty" in plan.apply("--env", "other", code=2).stderr
    assert "names no host" in plan.apply("--limit", "", code=2).stderr


@pytest.mark.slow
def test_a_thing_is_undone_with_the_values_that_its_host_had(write, box):
    plan = write(
        table("Host | Groups | DIR", "a | web | one", "b | web | two", "c | web | three"),
        "## 1. Make 🟢 (hosts: $WEB)",
        sh('test -d "$DIR"', "observe local"),
        sh('mkdir "$DIR"; echo "$DIRECTOR_HOST" >>did', "local"),
        sh('rmdir "$DIR"', "undo local"),
    )
    plan.apply()
    plan.edit("| a | web | one |", "| a | web | four |")
    plan.edit("| c | web | three |", "")
    box.write("theirs/file", "")
    assert "DIR on a from 'one' to 'four'" in plan.apply(code=3).stdout
    plan.apply("--approve", "inputs")
    assert (sorted(plan.did), len(plan.left_behind)) == (["a", "a", "b", "c"], 2)
    plan.edit("| b | web | two |", "| b | web | theirs |")
    plan.teardown("--yes")
    assert [path.name for path in box.cwd.glob("[!.]*") if path.is_dir()] == ["theirs"]


def test_a_local_block_may_read_this_machines_environment(write):
    plan = write("## 1. A 🟡 (hosts: a)", sh('echo "$HERE" >>did', "local"))
    assert (plan.apply(env={"HERE": "yes"}).stderr, plan.did) == ("", ["yes"])
