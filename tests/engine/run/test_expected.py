import pytest

from director.plan.expected import read_expected
from director.plan.matching import match
from tests.engine.writing import sh, verify

VALUES = {"ID": "a.c…", "EMPTY": ""}


@pytest.mark.parametrize(
    ("sentence", "output", "passes"),
    [
        ("`active`.", "is active.", True),
        ("`active`.", "inactive not-active active-ish", False),
        ("`active`.", "inactive active", True),
        ("`a` and `b`", "b\na", True),
        ("`a` and `b`", "a", False),
        ("`a`. Then `b`.", "a", True),
        ("`a` (e.g. now) and `b`", "a", False),
        ("`v1.2` and `b`", "v1.2", False),
        ("`HTTP…200`", "HTTP/2 200", True),
        ("`HTTP ... 200`", "HTTP \n 200", False),
        ("`id $ID`", "id a.c…", True),
        ("`id ${ID}`", "id abcd", False),
        ("`x$EMPTY`", "x", False),
        ("no `$EMPTY`", "x", False),
        ("`a` or `b`", "b", True),
        ("`a` at first, or else `b`", "b", True),
        ("`a` in a second or two, with `b`", "b", False),
        ("`a`, `b` or `c`", "a", True),
        ("`a` or `b`, and `c`", "a", False),
        ("`ok`, never `error`", "ok error", False),
        ("`ok` and **no** `error`", "ok errors", True),
        ("no `a` or `b`", "b", False),
        ("no `a`, `b` or `c`", "x", True),
        ("`a` or no `b`", "x", True),
        ('`"ok": true`', '{"ok": true}', True),
        ("`✅ up`", "✔ up", False),
        ("``a `b` c``", "a `b` c", True),
    ],
)
def test_matching(sentence, output, passes):
    assert (not match(read_expected(1, f"Expected: {sentence}"), output, VALUES).failure) is passes


@pytest.mark.parametrize(
    ("sentence", "needed"),
    [
        ("a green page.", True),
        ("`ok`, and a human looks", True),
        ("`ok`; confirm it", True),
        ("`confirm`. A human may look.", False),
    ],
)
def test_when_a_person_must_confirm(sentence, needed):
    assert read_expected(1, f"Expected: {sentence}").needs_person is needed


def test_both_streams_count_without_colour_and_the_exit_code_still_matters(write):
    plan = write(
        "## 1. Colour",
        verify(r"echo before; printf 'is \033[32mact\033[0mive\n' >&2; echo after"),
        "Expected: `is active`.",
        "## 2. Exit",
        verify("echo ok; exit 4"),
        "Expected: `ok`.",
    )
    assert "exit 4" in plan.verify(code=1).stderr
    assert [check[2:] for check in plan.state.checks] == [("is active", "PASS"), ("ok", "FAIL")]


def test_an_action_with_expected_has_not_finished_until_it_matches(write, box):
    plan = write("## 1. A 🟢", sh("echo a >>did; cat answer"), "Expected: `yes`.")
    box.write("answer", "no")
    plan.apply(code=1)
    box.write("answer", "yes")
    plan.apply()
    plan.apply()
    assert (plan.did, plan.results) == (["a", "a"], {"A": "PASS"})
