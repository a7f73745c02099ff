import pytest

from director.schedule.review import review
from tests.engine.writing import NOTES, inputs, observe, sh, text_of, verify

GOOD = ("## 1. A", sh("touch a"), verify("test -e a"))
DOWN = ("## Teardown", sh("rm a"))


def problems(tmp_path, *parts):
    (tmp_path / "plan.md").write_text(text_of(*parts))
    return [(found.severity, found.message) for found in review(tmp_path / "plan.md")]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([*GOOD, verify("ls a ||\n  true"), *DOWN], "cannot fail"),
        ([*GOOD, sh('DB_PASSWORD="correct horse battery"'), *DOWN], "literal secret"),
        ([inputs(("M", "`a` / `b`", "**c**")), *GOOD, *DOWN], "not one of its options"),
        ([*GOOD, verify("grep a b | head -1"), *DOWN], "whether or not"),
        ([*GOOD, verify('echo "$(date)"'), *DOWN], "cannot fail"),
        ([*GOOD, "## 2. B", sh("touch b"), *DOWN], "step 2 has no check"),
        ([*GOOD, *DOWN, "## Live State", "| check | observed | result |\n|-|-|-|\n| x |"], "row `x`"),
        ([*GOOD, sh("ID=1"), "## Teardown", sh("rm $ID")], "teardown needs ID"),
        (["## 1. A 🟢", sh("echo a"), "Expected: `a`.", sh("rm a", "undo")], "no observe block"),
        (["## Notes", sh("ls"), *GOOD, *DOWN], "outside any step"),
        ([*GOOD, sh("DB_PASSWORD=hunter2hunter2"), *DOWN], "literal secret"),
        ([*GOOD, "Use xoxb-" + "1234567890-abc", *DOWN], "literal secret"),
        (["## 1. A 🟢", sh("touch a"), verify("test -e a")], "no Teardown"),
        (["## 1. A (hosts: a)", verify("cat <<E\n$DB_PASS\nE"), *DOWN], "could reach the host's disk"),
        (["> **Requires** `other.md`", *GOOD, *DOWN], "other.md is missing"),
    ],
)
def test_each_warning(tmp_path, parts, message):
    ((severity, found),) = problems(tmp_path, *parts)
    assert severity == "warning" and message in found


@pytest.mark.parametrize(
    "parts",
    [
        [verify("ls a || echo GONE"), "Expected: `GONE`."],
        [verify("ls | LC_ALL=C /bin/grep -q a")],
        [verify("cat a | jq -e .ok")],
        [verify("test -e a\nrm -f tmp || true")],
        [verify('echo "${X:?}"')],
        [verify("if ls a; then exit 1; else echo GONE; fi")],
        [sh("cli --secret=my-secret-name; MY_TOKEN=/run/secrets/tok"), "Paste xoxb-your-token-here."],
        [verify("ls a | head -1")],
        [verify('export X=$(cat a); echo "$(ls a)"')],
        [verify("ls a && echo ok\nfor f in $(ls a); do test -s $f; done")],
        [verify('test "$(ls | wc -l)" = 1')],
        [verify("test -e a\necho 'a | b || true'")],
        [sh("(cd b && make)")],
        [verify('export D=$(date); for f in a $(seq 2); do test -e "$f"; done')],
        [verify("for n in 1 2; do ls a && break; done\nls a")],
        [verify('[ "$A" = 1 ] && echo one\ntest -e a && echo ok')],
        [verify("ls a | head -1"), "Expected: `ready`."],
        [verify("cat <<E\n$DB_PASS\nE")],
        [sh('API_TOKEN="$(cat token)"')],
        [
            observe("test -e a"),
            sh("ID=1"),
            "→ Live State: `id` = `$ID`",
            "## Teardown",
            "### A (undoes §1)",
            sh("rm $ID"),
            "## Notes",
        ],
    ],
)
def test_sound_plans_get_no_warning(tmp_path, parts):
    assert problems(tmp_path, *GOOD, *parts, *([] if "## Teardown" in parts else DOWN)) == []


def test_every_problem_at_once_and_nothing_runs(write):
    plan = write(
        "## 1. A", sh("echo ran >did\nif true; then"), "## 1. B", sh('X="<your-id>"', "verfy"), sh("cat <<E")
    )
    found = plan.lint("--json", code=2).json()
    errors = [(it["line"], it["message"]) for it in found if it["severity"] == "error"]
    assert [line for line, _ in errors] == [5, 10, 12, 13, 16]
    assert "here-document is never closed" in errors[-1][1]
    assert plan.did == []


def test_warnings_fail_only_under_strict(write):
    plan = write(*GOOD, sh("X_TOKEN=xoxb-" + "1234567890-abc"))
    assert "1234567890" not in plan.lint().output
    plan.lint("--strict", code=2)
    assert write(text=NOTES).lint("--strict").stdout == "1 plan: no problems\n"


@pytest.mark.parametrize(
    "parts",
    [
        GOOD,
        [*GOOD, "## 2. Reload (when §1 acts)", sh("nginx -s reload")],
        ["## 1. Enable", sh("test -e on", "observe"), sh("touch on")],
        ["> **Runbook**", "## 1. Tell", sh("mail ops"), "## 2. Dump 🟢", sh("dump > d"), verify("test -s d")],
    ],
)
def test_what_does_not_matter_for_that_kind_of_plan_is_not_said(tmp_path, parts):
    assert problems(tmp_path, *parts) == []
