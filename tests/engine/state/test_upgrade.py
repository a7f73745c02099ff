"""Plans that the first release applied, in tests/samples/applied-1."""

import pytest
from markdown_it import MarkdownIt

from tests.engine.writing import SAMPLES, sh, verify


@pytest.fixture
def plan(write, box):
    for folder in ("a", "theirs"):
        (box.cwd / folder).mkdir()
    return write(text=(SAMPLES / "applied-1" / "misread.md").read_text())


@pytest.mark.parametrize("first", ["apply", "verify"])
@pytest.mark.slow
def test_no_finished_step_acts_again_and_no_result_is_lost(plan, first):
    results = plan.results
    assert getattr(plan, first)().stderr == ""
    assert "nothing needed doing" in plan.apply().stdout
    assert (plan.did, plan.results) == ([], results)
    assert "not-a-real-one" not in plan.text and "format: 3" in plan.text
    plan.apply("--set", "I=1", "--yes")
    assert plan.did[0] == "blue"


def test_an_array_that_bash_3_2_printed_is_unchanged_on_any_bash(write, box):
    plan = write(text=(SAMPLES / "applied-1" / "old-bash.md").read_text())
    for name in ("red", "it's"):
        box.write(name, "")
    assert "nothing needed doing" in plan.apply().stdout
    assert (plan.teardown("--approve", "teardown").stderr, plan.has("red")) == ("", False)


def test_an_input_that_format_1_did_not_see_counts_in_the_very_first_run(plan):
    plan.apply("--set", "I=1", "--skip", "3")
    assert plan.did == ["blue"]


@pytest.mark.slow
def test_what_was_found_stays_found_though_format_1_kept_no_record_of_it(plan, box):
    box.write("outage", "")
    plan.apply(code=1)
    assert "once found" in plan.teardown("--yes", code=3).stdout
    plan.forget("5")
    plan.teardown("--yes")
    assert plan.has("theirs") and not plan.has("a")


def test_an_undo_that_would_remove_something_else_is_still_a_gate(plan):
    plan.edit("A=a", "A=theirs")
    plan.teardown("--approve", "teardown", code=3)
    assert plan.has("theirs")


def tables_of(plan):
    """The first cell of each row of each table in Live State, as another Markdown reader sees them."""
    tokens = MarkdownIt().enable("table").parse(plan.text.partition("## Live State")[2])
    tables = []
    for index, token in enumerate(tokens):
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append(tokens[index + 2].content)
    return tables


def test_a_ledger_row_in_the_check_table_is_moved_to_the_ledger(write, box):
    plan = write(text=(SAMPLES / "applied-1" / "ledger.md").read_text())
    box.write("made", "")
    outcomes = ["waiting at step 1 for approval", "live", "live"]
    assert [row.outcome for row in plan.state.ledger] == outcomes
    assert (plan.verify().stderr, plan.results) == ("", {"Make it": "PASS"})
    ledger, checks = tables_of(plan)
    assert (len(ledger), ledger[1:], checks) == (4, sorted(ledger[1:]), ["✔ check", "Make it"])
    assert [row.outcome for row in plan.state.ledger] == outcomes


def test_a_check_table_that_comes_late_goes_above_the_ledger(write):
    plan = write("## 1. Make it 🔴", sh("touch made"), verify("test -e made"))
    plan.apply(code=3)
    plan.apply("--approve", "1")
    assert list(map(len, tables_of(plan))) == [2, 3]


def test_the_same_drift_gets_one_row(write, box):
    plan = write("## 1. A", verify("test ! -e one"), "## 2. B", verify("test ! -e two"))
    plan.apply()
    for name in ("one", "one", "two", "two"):
        box.write(name, "")
        plan.verify(code=1)
    assert [row.outcome.rpartition("step ")[2] for row in plan.state.ledger] == ["live", "1", "1, 2"]


@pytest.mark.parametrize("damage", [('"steps": {', '"steps": ['), ('"number": 1', '"number": "yes"')])
def test_damaged_bookkeeping_is_refused_with_its_line(write, damage):
    plan = write("## 1. A 🟢", sh("echo a >>did"))
    plan.apply()
    plan.edit(*damage)
    assert "bookkeeping in Live State can't be read" in plan.apply(code=2).stderr
    assert plan.did == ["a"]
