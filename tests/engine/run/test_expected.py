import pytest

from director.plan.expected import read_expected
from director.plan.matching import match
from tests.engine.writing import read, sh, text_of, verify

VALUES = {"ID": "a.c…", "EMPTY": ""}


@pytest.mark.parametrize(
    ("sentence", "output", "passes"),
    [
        ("`active`.", "is active.", True),
        ("`active`.", "inactive not-active active-ish", False),
        ("`active`.", "inactive active", True),
        ("`a` and `b`", "b\na", True),
        ("`a` and `b`", "a", False),
        ("`a`. Then `b`.", "a", False),
        ("`ok`. No `ERROR`.", "ok ERROR", False),
        ("`v1.2` and `b`", "v1.2", False),
        ("`HTTP…200`", "HTTP/2 200", True),
        ("`HTTP ... 200`", "HTTP \n 200", False),
        ("`id $ID`", "id a.c…", True),
        ("`id ${ID}`", "id abcd", False),
        ("`x$EMPTY`", "x", False),
        ("no `$EMPTY`", "x", False),
        ("`a` or `b`", "b", True),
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
        ("`75`", "0.75", False),
        ("`0`", "0.75", False),
        ("`200`", "1,200", False),
        ("`1`", "1,200", False),
        ("`200 rows`", "1,200 rows", False),
        ("`200`", "It is 200.", True),
        ("`2`", "1,2,3", True),
        ("`1.2`", "1.2.3", False),
        ("`2.3`", "1.2.3", False),
        ("`v1`", "v1.2", False),
        ("`version 1.2`", "It is version 1.2.", True),
        ("`1.2…`", "1.2.3", True),
        ("`app.conf`", "app.conf.bak", False),
        ("`nginx`", "nginx.service", True),
        ("`running`", "app is not running", False),
        ("`running`", "It isn't yet running", False),
        ("`app … running`", "app is NOT running", False),
        ("`leader`", "no leader", False),
        ("`running`", "not running\nrunning", True),
        ("`running`", "casino running", True),
        ("`not running`", "is not running", True),
        ("no `ERROR`", "no ERROR", False),
        ("`ready` with no errors", "ready\nerror: disk full", False),
        ("`ready` with no errors", "ready, 0 errors", True),
    ],
)
def test_matching(sentence, output, passes):
    assert (not match(read_expected(1, f"Expected: {sentence}"), output, VALUES).failure) is passes


def reading(*parts):
    """`+` for a span that must be there, `-` for one that must not, and `?` if a person is needed."""
    expected = read(text_of("## 1. A", sh("a"), *parts))[0].steps[0].blocks[0].expected
    groups = ["|".join("+-"[span.absent] + span.text for span in group) for group in expected.groups]
    return " ".join([*groups, *expected.lines, *"?" * expected.needs_person])


@pytest.mark.parametrize(
    ("sentence", "meaning"),
    [
        ("the output does not contain `E`", "-E"),
        ("it doesn't print `E` or `W`", "-E -W"),
        ("no lines with `E`", "-E"),
        ("exit 0, with `ok`", "+ok"),
        ("neither `E` nor `W`", "-E -W"),
        ("none of `E`, `W`", "-E -W"),
        ("`E` is absent", "-E"),
        ("`E` does **not** appear in the output", "-E"),
        ("`E`, `W`, and `X` are absent", "-E -W -X"),
        ("`ok` and `E` is absent", "+ok -E"),
        ("`ok`, and `E` and `W` are gone", "+ok -E -W"),
        ("`ready` (not `failed`)", "+ready -failed"),
        ("`ready` without `E`", "+ready -E"),
        ("`running` on `port 80`", "+running +port 80"),
        ("no errors — `ready`", "-ERROR -Error: -error: +ready"),
        ("no `E` but `ok`", "-E +ok"),
        ("no `E`, and `ok`", "-E +ok"),
        ("`ok`, and a human sees the page", "+ok ?"),
        ("`ok`. No `E`. It takes a minute.", "+ok -E"),
        ("`ok`. It is written to `log`.", "+ok ?"),
        ("`ok`. And none of these:\n- `E`", "+ok -E"),
        ("the log is clean of `E`", "?"),
        ("`E` has vanished", "?"),
        ("`E` is unacceptable", "?"),
        ("`E`, which is bad", "?"),
        ("`E` ❌", "?"),
        ("~~`E`~~", "?"),
        ("nothing except `ok`", "?"),
        ("anything but `E`", "?"),
        ("not only `a`", "?"),
        ("never without `a`", "?"),
        ("no more than `3`", "?"),
        ("no `a` is missing", "?"),
        ("no `a` is absent", "?"),
        ("`ok`, unless `E`", "?"),
        ("`a` is not empty", "?"),
        ("`E` (absent)", "?"),
        ("`E` count is 0", "?"),
        ("`E` does not appear in `app.log`", "?"),
        ("does not contain `E` and `W`", "?"),
        ("no `E`, `W`", "?"),
        ("`E` on `stderr` is absent", "?"),
        ("`E` or `W` is absent", "?"),
        ("`ok` and `E` must not appear", "?"),
        ("a log that is clean of:\n- `E`", "?"),
        ("no `E`, and:\n- `W`", "-E ?"),
        ("\n- `a`, or\n- `b`", "+a|+b"),
        ("none of these:\n```text\none\n```", "?"),
        ("gone from the list:\n```text\none\n```", "?"),
        ("these lines, in order:\n```text\none\n```", "one"),
        ("\n- `a`\n- no `E`", "+a -E"),
        ("the output has:\n\n1. `a`,\n2. `b`.", "+a +b"),
        ("`a`, and:\n- `b`\n- a green light", "+a +b ?"),
        ("none of these:\n- `E`\n- `W`", "-E -W"),
        ("it does not contain:\n- `E`", "-E"),
        ("one of:\n- `a`\n- `b`", "+a|+b"),
        ("these, with no errors:\n- `a`", "?"),
        ("`a`.\n- Then edit `b`", "+a"),
        ("\n```text\none\n…\n  two\n```", "one two"),
        ("something like:\n```text\none\n```", "?"),
        ("`a`.\n```text\none\n```", "+a"),
    ],
)
def test_what_a_sentence_asks_for(sentence, meaning):
    assert reading(f"Expected: {sentence}") == meaning


def test_the_next_item_of_the_same_list_is_no_continuation():
    assert reading("- Expected: all is well\n- Edit `b`") == "?"


@pytest.mark.parametrize(
    ("lines", "output", "failure"),
    [
        (["a  1", "c"], "a 1\nb\n  c\n", ""),
        (["took … ms", "id $ID", "$host"], "took 12 ms\nid a.c…\n$host", ""),
        (["a", "b"], "b\na", "the output has `b` out of order"),
        (["a", "a"], "a", "the output has `a` out of order"),
        (["active"], "not active", "the output lacks the line `active`"),
        (["ab…bc"], "abc", "the output lacks the line `ab…bc`"),
        (["x$EMPTY"], "x", "Expected uses $EMPTY, which is empty"),
    ],
)
def test_lines_in_order(lines, output, failure):
    assert match(read_expected(1, "Expected:", lines=lines), output, VALUES).failure == failure


def test_a_missing_line_comes_with_a_diff():
    found = match(read_expected(1, "Expected:", lines=["v…", "ok"]), "v2\nbad\n", {})
    assert found.diff.split("\n")[3:] == [" v2", "-ok", "+bad"]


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
