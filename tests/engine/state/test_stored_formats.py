import shutil

import pytest

from director.state.journal import read_run
from tests.engine.writing import SAMPLES, PlanOnDisk

SAMPLE, SAMPLE_2, SAMPLE_3 = (SAMPLES / f"live-state-{version}" for version in "123")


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


def unpack(box, sample, name):
    shutil.copytree(sample, box.cwd, dirs_exist_ok=True)
    (box.cwd / ".director").mkdir()
    (box.cwd / "journal").rename(box.cwd / ".director" / f"{name}.runs")
    return PlanOnDisk(box, name)


@pytest.fixture
def plan_2(box):
    plan = unpack(box, SAMPLE_2, "notes.local.md")
    (box.cwd / "walk-journal").rename(box.cwd / ".director" / "guide.md.runs")
    return plan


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


def test_format_3_opens_whole(box):
    plan = unpack(box, SAMPLE_3, "notes.local.md")
    (status,) = plan.status("--json").json()
    assert (status["status"], status["edited"], plan.claims) == ("live", False, {"1": "made", "2": "made"})
    assert status["realized"] == {"root_commit": status["checks"][1]["observed"]}
    assert [run["verb"] for run in plan.log("--json").json()] == ["apply", "apply", "verify", "apply"]
    for path in (SAMPLE_3 / "journal").iterdir():
        assert len(read_run(path)) == len(path.read_text().splitlines())
    assert "it was made" in plan.teardown("--yes", code=3).stdout
    stored = fingerprints(plan)
    plan.apply("--yes")
    assert fingerprints(plan) == stored


def test_format_3_of_an_environment_keeps_both_things_and_its_approval(box):
    plan = unpack(box, SAMPLE_3, "notes.local.md")
    (status,) = plan.status("--json", "--env", "staging").json()
    assert [entry["values"]["NOTES_DIR"] for entry in status["left_behind"]] == ["stage"]
    assert [(gate["step"], gate["kind"]) for gate in status["waiting"]] == [("2", "gate")]
    for folder in ("stage", "stage2"):
        box.write(f"{folder}/note", "")
    plan.teardown("--env", "staging", "--approve", "teardown,unsure")
    assert not list(box.cwd.glob("stage*"))


@pytest.mark.parametrize("version", "123")
def test_a_run_that_was_killed_is_caught_up_from_its_journal(box, version):
    """Each was killed just after step 3 had made a disk, whose name it never recorded."""
    plan = unpack(box, SAMPLES / f"killed-{version}", "plan.md")
    (box.cwd / "a").mkdir()
    assert "step 3 may act twice" in plan.apply("--yes").stderr
    assert (plan.did, plan.claims["1"]) == (["disk"], "made")
    plan.teardown("--approve", "teardown,unsure")
    assert not list(box.cwd.glob("disk.*"))
    named = [entry.values for entry in plan.state.left_behind]
    assert {"disk": "(never recorded)"} in named
    if version != "3":
        assert not plan.has("a")
        # These kept no value with the time in it, so nothing can find what step 2 made.
        assert {"OUT": "(never recorded)"} in named


def test_a_newer_format_is_refused(plan, box):
    journal = next(box.cwd.glob(".director/*.runs/*"))
    journal.write_text(journal.read_text().replace('"format": 1', '"format": 4'))
    assert "Upgrade Director" in plan.log(code=2).stderr
    plan.edit("format: 1", "format: 4")
    before = plan.text
    assert "Live State is in format 4" in plan.apply("--yes", code=2).stderr
    assert plan.text == before


def test_format_3_of_a_runbook_with_calls_goes_on_from_its_question(box):
    plan = unpack(box, SAMPLES / "calls-3", "job.md")
    assert plan.claims == {"1[a@b].1": "made", "1[c.d].1": "made"}
    assert plan.state.realized["1[a@b].place"] == plan.state.realized["place[a@b]"] == "./a@b"
    (path,) = (SAMPLES / "calls-3" / "journal").iterdir()
    assert len(read_run(path)) == len(path.read_text().splitlines())
    plan.apply("--set", "TICKET=7")
    assert (plan.did, plan.state.status) == (["end-7"], "done")
