"""`director report`."""

import re
import shutil

import pytest

from director.state.journal import read_run
from director.web.progress import Progress
from tests.engine.writing import SAMPLES, PlanOnDisk, inputs, sh, text_of, verify
from tests.rigs.clones import IDENTITY
from tests.web.serving import words


@pytest.fixture
def plan(box):
    step = sh('echo "restored $((6 * 7)) rows of $DUMP with $DB_TOKEN"'), verify("echo all there")
    asked = inputs(("DUMP", "free-text", "—"), ("DB_TOKEN", "secret", "—"))
    box.write("plan.md", text_of("Prose for the **auditor**.", asked, "## 1. Restore 💥", *step))
    box.env["DB_TOKEN"] = "hunter2-stored"
    return PlanOnDisk(box, "plan.md")


def test_one_file_has_the_plan_its_checks_its_ledger_and_its_output(plan, box):
    plan.apply("--env", "prod", "--set", "DUMP=monday.sql", "--yes", "--reason", "the quarterly test")
    plan.report("--env", "prod", "-o", "out.html")
    page = box.read("out.html")
    wanted = [
        "Prose for the auditor",
        "Restore ✓ PASS",
        "all there",
        "the quarterly test",
        "approved 1 (--yes)",
    ]
    for part in [*wanted, "restored 42 rows of monday.sql with •••"]:
        assert part in words(page)
    assert not re.search(r'hunter2|<script|<link|src=|url\(|href="[^#]', page)
    assert (box.cwd / "out.html").stat().st_mode & 0o077 == 0

    assert "--env: prod" in plan.log().stderr

    # As in a fresh clone.
    shutil.rmtree(box.cwd / "prod" / ".director")
    plan.report("--env", "prod", "-o", "out.html")
    said = words(box.read("out.html"))
    assert "the quarterly test" in said and "never on this machine" in said and "restored 42" not in said


def test_it_has_the_plans_that_are_used_and_the_ledger_has_their_version(box):
    box.run("git", "init", "-q")
    box.write("plan.md", text_of("## 1. Call", "> **Uses** `lib/used.md`"))
    box.run("git", "add", "plan.md")
    box.run("git", "commit", "-qm", "Add the caller alone", env=IDENTITY)
    plan = PlanOnDisk(box, "plan.md")
    for word in ("one", "two"):
        box.write("lib/used.md", text_of("## 1. Say", f"It says {word}.", sh(f"echo {word}")))
        plan.apply()
    first, second = (row.version for row in plan.state.ledger)
    assert first != second and first.endswith("(dirty)")
    plan.report("-o", "out.html")
    said = words(box.read("out.html"))
    assert (
        "It says two." in said and f"digest {second.split()[1].rstrip(',')}" in said and "edited" not in said
    )


@pytest.mark.parametrize("journal", sorted(SAMPLES.glob("live-state*/journal/*1-apply.jsonl")))
def test_a_journal_of_each_format_gives_its_steps(journal):
    (run,) = Progress(read_run(journal)).runs
    assert run.ended and any(step.state == "done" and step.cells[""].output for step in run.steps.values())


@pytest.mark.slow
def test_a_walk_that_ended_well_has_no_unfinished_step(plan, box):
    plan.walk("--yes", env={"DUMP": "x"})
    plan.report("-o", "out.html")
    runs = words(box.read("out.html")).partition("The runs")[2]
    assert "✓ done" in runs and "unfinished" not in runs


def test_it_replaces_nothing_but_an_html_file(plan, box):
    before = plan.text
    (box.cwd / "link.html").symlink_to("plan.md")
    for name in ("plan.md", "link.html"):
        assert "the report would replace it" in plan.report("-o", name, code=2).stderr
    assert "no such folder" in plan.report("-o", "missing/out.html", code=2).stderr
    assert plan.text == before


@pytest.mark.slow
def test_it_checks_the_signatures_of_a_plan_with_approvers(plan, box):
    for name in ("key", "other"):
        box.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name)
    box.write("approvers", f"signer {box.read('key.pub')}")
    plan.edit("Prose", "> **Approvers** `approvers`\n\nProse")
    plan.apply("--set", "DUMP=x", code=3)
    plan.approve("1", "--yes", "--key", "key")
    plan.apply()
    for key, result in (("key", "✓ PASS"), ("other", "✕ FAIL")):
        box.write("approvers", f"signer {box.read(f'{key}.pub')}")
        plan.report("-o", "out.html")
        assert f"UTC {result} signed by signer" in words(box.read("out.html"))
        assert ("It will run: # DB_TOKEN=••• # DUMP=x" in words(box.read("out.html"))) == (key == "key")
    assert "outcome: signed" in plan.log("--brief").stdout
