import shutil

import pytest

from director.state.journal import read_run
from tests.engine.writing import SAMPLES

SAMPLE = SAMPLES / "live-state-1"


@pytest.fixture
def plan(write, box):
    shutil.copytree(SAMPLE / "journal", box.cwd / ".director" / "notes.local.md.runs")
    return write(text=(SAMPLE / "notes.local.md").read_text(), name="notes.local.md")


def test_format_1_opens_whole(plan):
    state = plan.state
    assert (state.status, state.resolved_inputs) == ("live", {"notes_dir": "notes", "backup": "on"})
    assert state.realized == {"root_commit": state.checks[1].observed}
    assert set(plan.results.values()) == {"PASS"}
    assert [(name, record.acted, record.finished) for name, record in state.steps.items()] == [
        ("1", True, True),
        ("2", True, True),
    ]
    assert [row.verb for row in state.ledger] == ["apply", "apply", "verify", "apply"]
    for path in (SAMPLE / "journal").iterdir():
        assert len(read_run(path)) == len(path.read_text().splitlines())
    runs = plan.log("--json").json()
    assert [run["outcome"] for run in runs] == [row.outcome for row in state.ledger]
    assert all(run["events"] for run in runs)


def test_format_1_fingerprints_still_mean_unchanged(plan, box):
    """A different fingerprint would make every finished step act again after an upgrade."""
    stored = plan.state.steps
    plan.apply("--yes")
    assert [plan.state.step(step).fingerprint for step in "12"] == [stored[step].fingerprint for step in "12"]


def test_a_newer_format_is_refused(plan, box):
    journal = next(box.cwd.glob(".director/*.runs/*"))
    journal.write_text(journal.read_text().replace('"format": 1', '"format": 3'))
    assert "Upgrade Director" in plan.log(code=2).stderr
    plan.edit("format: 1", "format: 3")
    before = plan.text
    assert "Live State is in format 3" in plan.apply("--yes", code=2).stderr
    assert plan.text == before
