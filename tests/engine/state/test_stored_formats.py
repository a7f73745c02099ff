import shutil

import pytest

from director.state.journal import read_run
from tests.engine.writing import SAMPLES, PlanOnDisk

SAMPLE, SAMPLE_2 = SAMPLES / "live-state-1", SAMPLES / "live-state-2"


@pytest.fixture
def plan(write, box):
    shutil.copytree(SAMPLE / "journal", box.cwd / ".director" / "notes.local.md.runs")
    return write(text=(SAMPLE / "notes.local.md").read_text(), name="notes.local.md")


def fingerprints(plan):
    return [record.done.fingerprint for _, record in plan.state.records()]


def test_format_1_opens_whole(plan):
    state = plan.state
    assert (state.status, state.resolved_inputs) == ("live", {"notes_dir": "notes", "backup": "on"})
    assert state.realized == {"root_commit": state.checks[1].observed}
    assert set(plan.results.values()) == {"PASS"}
    assert [(at.step, record.acted, record.finished) for at, record in state.records()] == [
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
    stored = fingerprints(plan)
    plan.apply("--yes")
    assert fingerprints(plan) == stored


@pytest.fixture
def plan_2(box):
    shutil.copytree(SAMPLE_2, box.cwd, dirs_exist_ok=True)
    (box.cwd / ".director").mkdir()
    (box.cwd / "journal").rename(box.cwd / ".director" / "notes.local.md.runs")
    (box.cwd / "walk-journal").rename(box.cwd / ".director" / "guide.md.runs")
    return PlanOnDisk(box, "notes.local.md")


def test_format_2_opens_whole(plan_2):
    (status,) = plan_2.status("--json").json()
    assert (status["status"], status["edited"], plan_2.claims) == ("live", False, {"1": "made", "2": "made"})
    assert status["realized"] == {"root_commit": status["checks"][1]["observed"]}
    runs = plan_2.log("--json").json()
    assert [run["verb"] for run in runs] == ["apply", "apply", "verify", "apply"]
    lines = [len(path.read_text().splitlines()) for path in sorted((SAMPLE_2 / "journal").iterdir())]
    assert [len(read_run(path)) for path in sorted((SAMPLE_2 / "journal").iterdir())] == lines
    stored = fingerprints(plan_2)
    plan_2.apply("--yes")
    assert fingerprints(plan_2) == stored


def test_format_2_of_an_environment_keeps_its_approval_and_what_it_left(plan_2):
    (status,) = plan_2.status("--json", "--env", "staging").json()
    assert [entry["values"]["NOTES_DIR"] for entry in status["left_behind"]] == ["stage"]
    assert [(gate["step"], gate["kind"]) for gate in status["waiting"]] == [("2", "gate")]
    assert "director approve by tester@workstation" in plan_2.apply("--env", "staging").stdout


def test_format_2_of_a_walk_gives_its_variables_to_the_next(plan_2, box):
    guide = PlanOnDisk(box, "guide.md")
    guide.edit("test -e ../ready\n", "")
    guide.walk("--yes", "--from", "13")
    assert box.read("name") == "first\n"


def test_a_newer_format_is_refused(plan, box):
    journal = next(box.cwd.glob(".director/*.runs/*"))
    journal.write_text(journal.read_text().replace('"format": 1', '"format": 4'))
    assert "Upgrade Director" in plan.log(code=2).stderr
    plan.edit("format: 1", "format: 4")
    before = plan.text
    assert "Live State is in format 4" in plan.apply("--yes", code=2).stderr
    assert plan.text == before
