"""`director test` on runbooks, calls and lists."""

import pytest

from tests.engine.prove.test_command import cells, files, make, proof_of
from tests.engine.writing import inputs, observe, sh, verify

SCRATCH = "## 1. Scratch 🟢", observe("test -d scratch"), sh("mkdir scratch"), verify("test -w scratch")
DUMP = "## 2. Dump", sh("date >scratch/dump; echo dump >>did"), verify("test -s scratch/dump")


def runbook(write, final, *more):
    return write("> **Runbook**", *SCRATCH, *DUMP, *more, "## Finally", sh(final))


def test_a_runbook_is_judged_on_two_passes_and_its_finally(write, box):
    plan = runbook(write, "rm -rf scratch")
    proof = proof_of(plan)
    assert proof["properties"] == ["applies", "check", "probe", "again", "finally"]
    assert (plan.did, proof["left"], files(box)) == (["dump", "dump"], [], ["did", "plan.md"])


@pytest.mark.slow
def test_a_step_that_trips_over_the_last_pass_is_caught(write):
    plan = runbook(write, "rm -rf scratch", "## 3. Lock", sh("mkdir lock"))
    assert cells(proof_of(plan, code=1), "FAIL") == [("3", "again")]


def test_a_pass_that_waits_for_a_person_still_gets_its_finally(write):
    plan = runbook(write, "rm -rf scratch", "## 3. Ring the bell ✉", "Ring it.")
    proof = proof_of(plan, code=1)
    assert (cells(proof, "FAIL"), cells(proof, "not tested")) == ([], [("3", "applies")])
    assert not plan.has("scratch")


@pytest.mark.slow
def test_the_drill_catches_a_finally_that_needs_the_whole_pass(write):
    plan = runbook(write, 'rm scratch/dump || FAILED=1; rmdir scratch; test -z "${FAILED:-}"')
    assert cells(proof_of(plan, "--drill", code=1), "FAIL") == [("finally", "finally")]


def tenants(write, undo):
    write(inputs(("TENANT", "free-text", "—")), *make(1, "$TENANT", undo=undo), name="tenant.md")
    call = "## 1. Tenants (each: NAME in $ALL)", "> **Uses** `tenant.md` (with `TENANT=$NAME`)."
    _, *notes = make(2, "note-$NAME")
    return write(
        "## 0. Variables", sh("ALL='crm shop'"), *call, "## 2. Notes 🟢 (each: NAME in $ALL)", *notes
    )


@pytest.mark.slow
def test_a_call_and_a_list_pass_the_drills(write, box):
    proof = proof_of(tenants(write, None), "--drill")
    assert list(proof["table"]) == ["1[crm].1", "1[shop].1", "2"]
    assert [len(row) for row in proof["table"].values()] == [8] * 3
    assert files(box) == ["plan.md", "tenant.md"]


@pytest.mark.slow
def test_a_flaw_in_a_used_plan_is_shown_in_its_own_file(write):
    proof = proof_of(tenants(write, 'rm -f "crm-$DIRECTOR_ENV"'), code=1)
    assert cells(proof, "FAIL") == [("1[shop].1", "undo")]
    assert [it["file"] for it in proof["findings"]] == ["tenant.md"]


def test_a_plan_that_is_not_required_this_time_is_neither_shown_nor_asked_about(write):
    write(inputs(("SERVER", "free-text", "—")), *make(1, "$SERVER"), name="mail.md")
    requires = "> **Requires** `mail.md` (only when `MAIL=on`)."
    plan = write(requires, inputs(("MAIL", "`on` / `off`", "`off`")), *make(1, "a"))
    assert "mail.md" not in plan.test(code=3).stdout
    assert "SERVER has no value" in plan.test("--set", "MAIL=on", code=2).stderr


def test_what_a_runbook_leaves_is_named(write):
    backup = "## 3. Back up 🟢", observe("test -e backup"), sh("touch backup")
    assert proof_of(runbook(write, "rm -rf scratch", *backup))["left"] == [
        "plan.md, step 3 (Back up): it has no undo"
    ]
