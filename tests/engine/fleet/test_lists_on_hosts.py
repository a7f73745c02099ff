"""Lists and calls on real sshd."""

import pytest

from tests.engine.writing import inputs, observe, sh, verify

pytestmark = pytest.mark.real

LISTS = inputs(("WEB", "free-text", "`h1 h2`"), ("SITES", "free-text", "`a b`"))
FOLDER = (
    observe('test -d "$N"'),
    sh('mkdir "$N"; ID=$(echo "$N-on-$DIRECTOR_HOST")'),
    "> → Live State: `id` = `$ID`.",
    verify('test -d "$N"'),
    sh('test "$ID" = "$N-on-$DIRECTOR_HOST"; rmdir "$N"', "undo rollback"),
)
EVERYWHERE = "(hosts: $WEB, each: N in $SITES)"
TELL = f"## 2. Tell {EVERYWHERE}", sh('echo "$ID" >> did', "local")
SMOKE = "## 3. Smoke", verify("test ! -e broken")


def folders(fleet):
    found = {host: " ".join(sorted(it.name for it in fleet.home(host).glob("[!.]*"))) for host in fleet.hosts}
    return {host: names for host, names in found.items() if names}


@pytest.fixture(params=["step", "call"])
def plan(request, write, fleet):
    """The same folders, by a step of its own or by a call."""
    write(inputs(("N", "free-text", "—")), "## 1. Folder 🟢", *FOLDER, name="used.md")
    own = f"## 1. Folder 🟢 {EVERYWHERE}", *FOLDER
    call = f"## 1. Sites {EVERYWHERE}", "> **Uses** `used.md` (with `N=$N`; for `ID`)."
    return write(LISTS, *(own if request.param == "step" else call), *TELL, *SMOKE)


def test_each_host_has_each_item_and_what_leaves_either_list_is_pruned(plan, fleet):
    assert plan.apply().stderr == ""
    assert folders(fleet) == {"h1": "a b", "h2": "a b"} and plan.state.checks[0].observed == "4 of 4 PASS"
    assert sorted(plan.did) == ["a-on-h1", "a-on-h2", "b-on-h1", "b-on-h2"]
    (fleet.home("h2") / "b").rmdir()
    plan.verify(code=1)
    assert plan.state.checks[0].observed == "3 of 4 PASS; failed: h2 [b]"

    plan.apply("--set", "WEB=h1 h3", "--set", "SITES=a c")
    assert folders(fleet) == {"h1": "a b c", "h2": "a", "h3": "a c"} and len(plan.left_behind) == 3
    assert plan.state.checks[0].observed == "4 of 4 PASS"
    assert plan.apply("--prune", "--yes").stderr == ""
    assert folders(fleet) == {"h1": "a c", "h3": "a c"} and not plan.left_behind
    assert sorted(set(plan.state.realized.values())) == ["a-on-h1", "a-on-h3", "c-on-h1", "c-on-h3"]
    assert plan.teardown("--yes").stderr == ""
    assert not folders(fleet) and not plan.left_behind and not any(map(fleet.files, fleet.hosts))


def test_a_limit_keeps_every_verb_to_its_hosts(plan, fleet):
    plan.apply("--limit", "h4", code=2)
    assert "not checked: h2" in plan.apply("--limit", "h1").stdout
    assert (folders(fleet), plan.state.status) == ({"h1": "a b"}, "partial")
    assert plan.state.checks[0].observed == "2 of 4 PASS; not checked: h2 [a], h2 [b]"
    plan.apply("--limit", "h2")
    assert plan.state.status == "live"
    plan.apply("--set", "SITES=a", "--prune", "--limit", "h2", "--yes")
    assert folders(fleet) == {"h1": "a b", "h2": "a"} and len(plan.left_behind) == 1
    plan.apply("--set", "WEB=h2", "--prune", "--limit", "h2", "--yes")
    plan.teardown("--limit", "h1", "--yes")
    assert (folders(fleet), plan.left_behind, plan.state.status) == ({"h2": "a"}, [], "live")
    assert set(plan.state.realized.values()) == {"a-on-h2"}


def test_a_rollback_takes_back_the_new_host_and_the_new_item(plan, fleet, box):
    plan.apply("--set", "WEB=h1", "--set", "SITES=a")
    before = plan.state.realized
    box.write("broken", "")
    plan.apply("--set", "WEB=h1 h2", "--set", "SITES=a b", code=1)
    assert folders(fleet) == {"h1": "a b", "h2": "a b"}
    assert plan.rollback("--yes").stderr == ""
    assert (folders(fleet), plan.state.realized, plan.left_behind) == ({"h1": "a"}, before, [])


def test_a_host_that_is_down_keeps_its_claims_until_it_answers(plan, fleet):
    plan.apply("--set", "SITES=a")
    fleet.stop("h2")
    plan.apply("--set", "WEB=h1", "--prune", "--yes", code=1)
    assert len(plan.left_behind) == 1
    fleet.start("h2")
    plan.teardown("--yes")
    assert not folders(fleet) and not plan.left_behind


def test_a_column_goes_into_a_call_and_a_result_comes_out_for_each_host(write, fleet):
    zero = "## 0. Variables", sh("SUFFIX=x")
    write(inputs(("N", "/[a-z-]+/", "—")), *zero, "## 1. Folder 🟢", *FOLDER, name="used.md")
    plan = write(
        "## Hosts\n\n| Host | Groups | DIR |\n|-|-|-|\n| h1 | web | one |\n| h2 | web | two |",
        *("## 1. Site (hosts: $WEB)", "> **Uses** `used.md` (with `N=site-$DIR`; for `ID`, `N`)."),
        *("## 2. Tell (hosts: $WEB)", sh('echo "$ID:$N" >> did', "local")),
    )
    assert plan.apply().stderr == ""
    assert sorted(plan.did) == ["site-one-on-h1:site-one", "site-two-on-h2:site-two"]
    plan.edit("| two |", "| Two |")
    assert "N can't be 'site-Two'" in plan.apply(code=2).output
    plan.edit("| Two |", "| three |")
    assert "N on h2 from 'site-two' to 'site-three'" in plan.apply(code=3).stdout
    plan.apply("--approve", "inputs")
    assert folders(fleet) == {"h1": "site-one", "h2": "site-three site-two"}
    plan.edit("| h1 | web | one |\n", "")
    plan.teardown("--yes")
    assert not folders(fleet) and not plan.left_behind


def test_a_used_plan_s_step_0_cannot_follow_from_a_column(write, fleet):
    """It runs once, here, so every host would get one value."""
    zero = "## 0. Variables", sh('N="site-$NAME"')
    write(inputs(("NAME", "free-text", "—")), *zero, "## 1. Folder 🟢", *FOLDER, name="used.md")
    plan = write(
        "## Hosts\n\n| Host | Groups | DIR |\n|-|-|-|\n| h1 | web | one |\n| h2 | web | two |",
        *("## 1. Site (hosts: $WEB)", "> **Uses** `used.md` (with `NAME=$DIR`)."),
    )
    assert "can't follow" in plan.apply(code=2).output and not folders(fleet)
