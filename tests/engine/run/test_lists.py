"""`(each: NAME in $LIST)`: a step for each item, with records by the item's name."""

import re

import pytest

from tests.engine.writing import director, inputs, observe, sh, text_of, verify

LIST = inputs(("TENANTS", "free-text", "`crm shop`"))
FOLDERS = (
    "## 1. Folder 🟢 (each: NAME in $TENANTS)",
    observe('test -d "$NAME"'),
    sh('mkdir "$NAME"; ID=$(echo "id-$NAME"); echo "make-$NAME" >> did'),
    "> → Live State: `id` = `$ID`.",
    verify('test -d "$NAME"'),
    sh('rmdir "$NAME"; echo "remove-$NAME-$ID" >> did', "undo"),
)


def row(plan, name):
    return next(check for check in plan.state.checks if check.name == name)


def test_items_go_by_name_and_one_that_left_is_named_until_it_is_pruned(write):
    plan = write(LIST, *FOLDERS)
    plan.apply()
    assert row(plan, "Folder")[2:] == ("2 of 2 PASS", "PASS")
    assert plan.state.realized == {"id[crm]": "id-crm", "id[shop]": "id-shop"}
    plan.apply("--set", "TENANTS=blog shop crm")
    assert plan.did == ["make-crm", "make-shop", "make-blog"]
    said = plan.apply("--set", "TENANTS=blog crm").output
    assert "step 1[shop] (Folder): the step no longer runs there" in said and plan.has("shop")
    plan.apply("--prune", code=3)
    plan.apply("--prune", "--approve", "prune")
    assert plan.did[3:] == ["remove-shop-id-shop"] and not plan.left_behind
    assert "id[shop]" not in plan.state.realized
    plan.verify()
    plan.teardown("--yes")
    assert sorted(plan.did[4:]) == ["remove-blog-id-blog", "remove-crm-id-crm"]


def test_an_item_that_returns_is_wanted_again_and_one_that_was_pruned_starts_anew(write):
    step = (
        "## 1. Note 🟢 (each: N in $TENANTS)",
        sh('ID=$(echo $N); echo "$N" >> did'),
        "→ Live State: `id` = `$ID`",
    )
    plan = write(LIST, *step, sh('echo "undo-$ID" >> did', "undo"))
    plan.apply()
    plan.apply("--set", "TENANTS=crm")
    plan.apply("--set", "TENANTS=crm shop", "--prune", "--yes")
    assert plan.did == ["crm", "shop"] and not plan.left_behind
    plan.apply("--set", "TENANTS=crm", "--prune", "--yes")
    plan.apply("--set", "TENANTS=crm shop")
    assert plan.did[2:] == ["undo-shop", "shop"]
    assert plan.state.ledger[-2].outcome == "live"


def test_an_item_that_was_found_is_never_removed(write, box):
    (box.cwd / "shop").mkdir()
    plan = write(LIST, *FOLDERS)
    plan.apply()
    plan.apply("--set", "TENANTS=crm", "--prune", "--yes")
    plan.teardown("--yes")
    assert plan.has("shop") and not plan.has("crm")


def test_an_item_whose_name_the_secret_store_has_lost_is_named_and_not_taken_for_gone(write, box):
    folder = observe('test -d "$N$SALT"'), sh('mkdir "$N$SALT"'), sh('rmdir "$N$SALT"', "undo")
    plan = write("## 0. Variables", sh("SALT=$RANDOM$RANDOM"), "## 1. Folder 🟢 (each: N in crm)", *folder)
    plan.apply()
    for name in set(re.findall(r"secret:(plan-[\w-]+)", plan.text)):
        director(box, "secret", "rm", name)
    plan.teardown("--approve", "teardown,unsure")
    (entry,) = plan.left_behind
    assert "without the SALT that it was made with" in entry and list(box.cwd.glob("crm*"))
    # With its step and step 0 gone too, the undo on record can't run, and holds nothing back.
    box.write(plan.name, text_of("## 2. Other", sh("true")) + "".join(plan.text.partition("## Live")[1:]))
    assert "its undo needs the SALT" in plan.teardown("--approve", "teardown,unsure").stdout
    assert len(plan.left_behind) == 1


def test_a_later_step_sees_each_item_s_own_values_and_others_see_none(write):
    later = "## 2. Tell (each: T in $TENANTS)", sh('echo "$T:$ID:$SEEN" >> did')
    first = "## 1. Look (each: N in $TENANTS)", verify('SEEN="saw-$N"; ID="id-$N"')
    plan = write(LIST, *first, *later, "## 3. After", sh('echo "after:${SEEN:-}:${N:-}" >> did'))
    plan.apply()
    assert plan.did == ["crm:id-crm:saw-crm", "shop:id-shop:saw-shop", "after::"]


def test_the_command_can_name_one_item(write):
    plan = write(LIST, *FOLDERS)
    assert "has no item 'nope'" in plan.apply("--only", "1[nope]", code=2).output
    plan.apply("--only", "1[shop]")
    assert plan.did == ["make-shop"] and plan.state.status == "partial"
    assert row(plan, "Folder").observed == "1 of 2 PASS; not checked: [crm]"
    plan.apply("--skip", "1[shop]")
    assert plan.state.status == "live"
    plan.teardown("--only", "1[crm]", "--yes")
    plan.forget("1[shop]")
    plan.teardown("--yes")
    assert plan.has("shop") and not plan.has("crm")


def test_a_failure_stops_the_list_and_the_rollback_takes_back_each_item(write):
    act = sh('echo "$N" >> did; test "$N" != shop'), sh('echo "back-$N" >> did', "rollback")
    plan = write("## 1. Switch (each: N in crm shop blog)", *act)
    assert "failed at step 1[shop]" in plan.apply(code=1).output
    plan.rollback("--yes")
    assert plan.did == ["crm", "shop", "back-crm", "back-shop"]


def test_one_gate_shows_every_item_and_is_for_just_those(write):
    plan = write(LIST, "## 1. Wipe 💥 (each: N in $TENANTS)", "It wipes `$N`.", sh('echo "$N" >> did'))
    said = plan.apply(code=3).output
    assert "It wipes `crm`." in said and "It wipes `shop`." in said
    plan.apply("--approve", "1", "--set", "TENANTS=crm shop blog", code=3)
    plan.apply("--approve", "1")
    assert plan.did == ["crm", "shop", "blog"]


def test_an_array_keeps_its_elements_whole(write):
    names = sh("""NAMES=("a b" 'x@y.z' '#c,d' '$(touch no)')""")
    plan = write("## 0. Variables", names, *(part.replace("$TENANTS", "$NAMES") for part in FOLDERS))
    plan.apply()
    assert all(map(plan.has, ("a b", "x@y.z", "#c,d", "$(touch no)"))) and not plan.has("no")
    assert "nothing needed doing" in plan.apply().output
    plan.teardown("--only", "1[#c,d]", "--yes")
    assert not plan.has("#c,d") and plan.has("a b")
    plan.teardown("--yes")
    assert not plan.has("x@y.z") and not plan.left_behind


def test_a_deleted_step_s_undo_still_knows_its_item(write):
    plan = write(LIST, *FOLDERS, "## 2. Other", sh("true"))
    plan.apply()
    plan.edit("\n\n".join(FOLDERS), "")
    plan.apply("--prune", "--approve", "prune,unsure")
    assert sorted(plan.did[2:]) == ["remove-crm-id-crm", "remove-shop-id-shop"]


def test_a_step_follows_its_own_item_alone(write):
    follower = "## 2. Reload (each: N in $TENANTS, when §1 acts)", sh('echo "reload-$N" >> did')
    plan = write(LIST, *FOLDERS, *follower, "## 3. All (when §1 acts)", sh("echo all >> did"))
    plan.apply()
    plan.apply("--set", "TENANTS=crm shop blog")
    assert plan.did[5:] == ["make-blog", "reload-blog", "all"]


def test_an_empty_list_does_nothing_and_says_so(write):
    plan = write(LIST, *FOLDERS)
    assert "skipped: its list is empty" in plan.apply("--set", "TENANTS=").output
    assert not plan.did and plan.state.status == "live"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('L="a b a"', "its list has 'a' twice"),
        ('L="a[1]"', "can't be an item's name"),
        ('L=(a "")', "can't be an item's name"),
        ('L="a $API_TOKEN"', "its list holds a secret"),
        ("L=$(seq 10001)", "over the limit of 10,000 items"),
    ],
)
def test_a_bad_list_is_refused_before_anything_acts(write, value, message):
    steps = "## 1. First", sh("echo first >> did"), "## 2. Each (each: N in $L)", sh('echo "$N" >> did')
    plan = write(inputs(("API_TOKEN", "secret", "—")), "## 0. Variables", sh(value), *steps)
    result = plan.apply(code=2, env={"API_TOKEN": "hunter2hunter2"})
    assert message in result.output and not plan.did
    assert "hunter2" not in result.output + plan.text + plan.journal


def test_what_a_step_made_before_it_had_a_list_is_undone_too(write):
    plan = write(inputs(("NAME", "free-text", "`old`")), "## 1. Folder 🟢", *FOLDERS[1:])
    plan.apply()
    plan.edit("`NAME` |", "`OTHER` |")
    plan.edit("🟢", "🟢 (each: NAME in new)")
    plan.apply()
    plan.teardown("--approve", "teardown")
    assert plan.did[2:] == ["remove-new-id-new", "remove-old-id-old"] and not plan.left_behind


@pytest.mark.slow
def test_a_recorded_list_keeps_its_elements_and_can_become_empty(write, box):
    box.write("names", "'a b' c")
    find = sh('eval "set -- $(cat names)"; ALL=("$@"); TENANTS=$(tr -cd c < names)')
    plan = write(
        *("## 1. Find", find, "> → Live State: `all` = `$ALL`, `tenants` = `$TENANTS`."),
        *("## 2. Each (each: IT in $ALL)", verify('test "$IT" = "a b" -o "$IT" = c')),
        *(FOLDERS[0].replace("1.", "3."), *FOLDERS[1:]),
    )
    plan.apply()
    plan.verify()
    assert row(plan, "Each").observed == "2 of 2 PASS"
    box.write("names", "'a b'")
    plan.apply("--skip", "2", "--prune", "--approve", "prune")
    assert not plan.has("c") and plan.results["Folder"] != "PASS"
    plan.verify()
