"""What `show`, `lint` and `status` say of calls, lists, conditions and questions."""

import pytest

from director.run.deployment import Deployment
from director.schedule.documents import plan_json
from director.schedule.review import review
from tests.engine.writing import inputs, sh, verify


@pytest.fixture
def plan(write):
    used = (
        inputs(("NAME", "free-text", "—")),
        "## 1. Make",
        sh("true"),
        verify("true"),
        "## 2. Guess",
        sh("true"),
    )
    write(*used, name="used.md")
    return write(
        "> **Runbook**",
        inputs(("ITEMS", "free-text", "`crm`"), ("SIZE", "number", "`1`")),
        *("## 1. Each (each: ITEM in $ITEMS)", "> **Uses** `used.md` (with `NAME=$ITEM`)."),
        *("## 2. Again (when SIZE=2)", "> **Uses** `used.md` (with `NAME=x`; for `NAME`)."),
        *("## 3. Post ✉", "Ask: Which link? → `LINK`"),
    )


def test_show_has_them_all(plan):
    document = plan_json(Deployment(plan.path).plan)
    each, again, post = document["steps"]
    assert document["runbook"] and ["pattern" in it for it in document["inputs"]] == [False, True]
    assert (each["each"], again["branch"]) == ({"name": "ITEM", "in": "$ITEMS"}, "SIZE=2")
    assert [step["id"] for step in each["uses"]["steps"]] == ["1[].1", "1[].2"]
    assert post["asks"] == [{"name": "LINK", "question": "Which link?"}]
    said = plan.show().stdout
    for line in (
        "1. Each  [each ITEM in $ITEMS]",
        "uses used.md (with NAME=x; for NAME)",
        "   2.1. Again: Make",
    ):
        assert line in said


def test_lint_warns_of_a_used_file_once_and_status_names_items(plan):
    plan.apply("--set", "LINK=x")
    found = [(it.file.rpartition("/")[2], it.message) for it in review(plan.path)]
    assert found == [("used.md", "this check cannot fail: it ends with exit 0 whatever it finds")]
    check = plan.status("--json").json()[0]["checks"][0]
    assert (check["name"], check["host"], check["item"]) == ("Each: Make", None, "crm")
