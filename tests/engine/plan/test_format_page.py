"""The examples in docs/plan-format.md mean what the page says."""

import re

import pytest

from director.plan.expected import read_expected
from director.plan.matching import match
from tests.engine.writing import read, sh, text_of
from tests.rigs.sandbox import ROOT

PAGE = (ROOT / "docs" / "plan-format.md").read_text()
ROWS = re.findall(r"(?m)^\| `` (.*?) `` \| `([^`]*)` \| `([^`]*)` \|", PAGE)
EXAMPLES = [text for _, text in re.findall(r"(?ms)^(`{3,4})markdown\n(.*?)^\1$", PAGE)]


def test_the_expected_table():
    assert len(ROWS) > 5
    for sentence, passing, failing in ROWS:
        expected = read_expected(1, f"Expected: {sentence}")
        outcomes = [bool(match(expected, output, {}).failure) for output in (passing, failing)]
        assert (outcomes, expected.needs_person) == ([False, True], False), sentence


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda text: text[:20])
def test_each_example_is_read_and_is_no_prose(example):
    if example.startswith("> **Requires**"):
        assert [required.values for required in read(example)[0].requires] == [("DB_URL", "DB_PORT"), ()]
    elif "Ask:" in example:
        assert [ask.name for ask in read(example)[0].steps[0].asks] == ["LINK"]
    elif example.startswith("|"):
        assert len(read(f"## Provisioning Inputs\n{example}")[0].inputs) == 5
    else:
        plan, problems, _ = read(
            example if example[0] == "#" else text_of("## 1. A", sh("a", "tty"), example)
        )
        assert (problems, plan.warnings) == ([], ())
        assert not any(block.needs_person for _, block in plan.blocks())
        assert not plan.steps[0].prose or plan.steps[0].blocks[0].expected.lines
