"""`--push`, against real git."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from director.git.records import with_record_of
from tests.engine.writing import PlanOnDisk, director, observe, read, sh, text_of, verify
from tests.rigs.clones import two_clones

PLAN = text_of(
    "Intro.",
    "## 1. Ship 💥",
    observe('test -e "../up$DIRECTOR_ENV"'),
    sh('touch "../up$DIRECTOR_ENV"'),
    verify('echo "at $RANDOM$$"; test -e "../up$DIRECTOR_ENV"'),
)


def remote(box, *args):
    return box.run("git", "-C", "remote.git", *args).stdout


def pushed(box, name="plan.md"):
    return read(remote(box, "show", f"main:{name}"))[2].state


def commits(box):
    return remote(box, "log", "--format=%s", "main").splitlines()


def status(clone):
    return clone.git("status", "--short", "--branch").stdout.splitlines()


@pytest.mark.parametrize(
    ("other", "text", "expected"),
    [
        ("# B\n\n## Live State\nnew\n", "# A\n", "# A\n\n## Live State\nnew\n"),
        ("# B\n\n## Live State\nnew\n", "# A", "# A\n\n## Live State\nnew\n"),
        ("## Live State\nnew", "## Live State\nold\n## End\n", "## Live State\nnew\n## End\n"),
        (
            "## Live State\r\nnew\r\n## B\r\n",
            "\ufeff# A\r\n## Live State\r\n",
            "\ufeff# A\r\n## Live State\r\nnew\r\n",
        ),
    ],
)
def test_only_live_state_is_taken(other, text, expected):
    assert with_record_of(other.encode(), text.encode()).decode() == expected


@pytest.mark.slow
def test_ci_pushes_every_outcome_from_a_shallow_detached_clone_with_no_identity(box):
    first, _ = two_clones(box, PLAN)
    first.push()
    box.run("git", "clone", "-q", "--depth=1", f"file://{box.cwd}/remote.git", "ci")
    box.run("git", "-C", "ci", "switch", "-q", "--detach")
    plan, flags = PlanOnDisk(box, "ci/plan.md"), ("--env", "prod", "--push")
    first.plan.edit("Intro.", "A better intro.")
    first.push()
    plan.apply(*flags, code=3)
    assert commits(box)[0] == "Record apply of prod/plan.md [skip ci]"
    first.pull()
    first.plan.approve("1", "--yes", *flags)
    box.run("git", "-C", "ci", "pull", "-q", "--ff-only", "origin", "main")
    plan.apply(*flags)
    assert [row.outcome[:4] for row in pushed(box, "prod/plan.md").ledger] == ["wait", "wait", "live"]
    assert remote(box, "log", "-2", "--format=%an", "main").split() == ["Director", "Tester"]
    assert (box.run("git", "-C", "ci", "status", "--short").stdout, "better" in plan.text) == ("", True)
    before = commits(box)
    plan.verify(*flags)
    plan.apply(*flags)
    assert commits(box) == before


@pytest.mark.slow
def test_nothing_but_the_record_is_committed_or_pushed(box):
    first, second = two_clones(box, PLAN)
    first.box.write("unpushed", "")
    first.commit()
    first.plan.edit("Intro.", "Staged.")
    first.box.write("staged", "")
    first.git("add", "-A")
    first.plan.edit("Staged.", "Staged. Edited.")
    first.plan.apply("--push", code=3)
    assert "left to you" in first.plan.apply("--push", "--yes").stdout
    (box.cwd / "up").unlink()
    first.plan.apply("--push", "--yes")
    assert (pushed(box).ledger, len(commits(box))) == (first.plan.state.ledger, 4)
    assert remote(box, "ls-tree", "--name-only", "main") == "plan.md\n"
    assert remote(box, "show", "main:plan.md").startswith(PLAN)
    assert status(first)[1:] == ["MM plan.md", "A  staged"]
    for cached, lines in ((["--cached"], ["-Intro.", "+Staged."]), ([], ["-Staged.", "+Staged. Edited."])):
        assert first.git("diff", "-U0", *cached, "plan.md").stdout.splitlines()[5:] == lines
    first.commit()
    first.pull("--rebase")
    second.pull()
    assert second.plan.state == first.plan.state


@pytest.mark.slow
def test_it_rebases_over_anothers_run_with_no_merge_driver_and_stops_if_both_acted(box):
    first, second = two_clones(box, PLAN)
    for clone in (first, second):
        clone.git("config", "--remove-section", "merge.director")
    first.plan.apply("--yes", "--push")
    second.pull()
    second.box.write("notes", "mine")
    (box.cwd / "up").unlink()
    first.plan.verify("--push", code=1)
    second.plan.apply("--yes", "--push")
    state = pushed(box)
    assert (state.status, sorted(row.verb for row in state.ledger)) == ("live", ["apply", "apply", "verify"])
    assert (second.plan.state, status(second)) == (state, ["## main...origin/main", "?? notes"])

    (box.cwd / "up").unlink()
    assert "only you can merge" in first.plan.apply("--yes", "--push", code=1).stderr
    assert (pushed(box), status(first)) == (state, ["## main...origin/main [ahead 1, behind 1]"])


@pytest.mark.slow
def test_a_push_that_fails_is_exit_1_and_the_next_one_makes_up_for_it(box, receiver):
    first, _ = two_clones(box, PLAN)
    hook = box.write("remote.git/hooks/pre-receive", "#!/bin/sh\necho main is protected >&2; exit 1\n")
    hook.chmod(0o755)
    flags = "--push", "--notify", receiver.url, "--junit", "../report.xml"
    error = first.plan.apply("--yes", *flags, code=1).stderr
    assert "main is protected" in error and "git push origin HEAD:main" in error
    assert "isn't pushed" in receiver.heard[0][1] and "isn't pushed" in box.read("report.xml")
    assert "isn't pushed" in first.director("watch", "--once", "--push", code=1).stderr
    hook.unlink()
    first.director("verify", "--push")
    assert pushed(box).status == "live"
    (box.cwd / "up").unlink()
    first.director("watch", "--once", "--push", code=1)
    assert (pushed(box).status, commits(box)[0]) == ("drifted", "Record watch of plan.md [skip ci]")


@pytest.mark.slow
def test_a_record_commit_that_a_person_has_amended_is_neither_pushed_nor_dropped(box):
    first, _ = two_clones(box, PLAN)
    hook = box.write("remote.git/hooks/pre-receive", "#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    first.plan.apply("--push", code=1)
    hook.unlink()
    first.plan.edit("Intro.", "Not for others yet.")
    first.git("commit", "-qa", "--amend", "--no-edit")
    first.plan.apply("--push", "--yes")
    assert (pushed(box).status, "Not for others" in first.plan.text) == ("live", True)
    assert remote(box, "show", "main:plan.md").startswith(PLAN)


@pytest.mark.slow
def test_what_cannot_be_pushed_is_refused_before_anything_runs(box, write):
    assert "no git repository" in write(text=PLAN).apply("--yes", "--push", code=2).stderr
    first, _ = two_clones(box, PLAN)
    first.box.write("new.md", PLAN)
    assert "push the plan first" in first.director("apply", "new.md", "--yes", "--push", code=2).stderr
    first.box.write(".gitignore", "dev/\n")
    assert "git ignores" in first.plan.apply("--yes", "--push", "--env", "dev", code=2).stderr
    first.git("switch", "-q", "-c", "idea", "origin/main")
    assert "idea is not on origin" in first.plan.apply("--yes", "--push", code=2).stderr
    first.git("push", "-q", "origin", "idea")
    first.git("switch", "-q", "--detach")
    assert "detached" in first.plan.apply("--yes", "--push", code=2).stderr
    first.plan.apply("--push", "--dry-run")
    assert not [*box.cwd.glob("up*"), *box.root.glob("up*")]


@pytest.mark.slow
def test_required_plans_go_too_and_two_pushes_at_once_both_land(box):
    first, second = two_clones(box, PLAN)
    first.box.write("app.md", text_of("> **Requires** `plan.md`", "## 1. Run", sh("true")))
    first.push()
    second.pull()
    second.git("config", "core.autocrlf", "true")
    (second.box.cwd / "app.md").unlink()
    second.git("checkout", "app.md")

    def deploy(clone):
        flags = "--yes", "--with-deps", "--push", "--env", clone.box.cwd.name
        clone.box.run("director", "apply", "app.md", *flags)

    with ThreadPoolExecutor() as pool:
        list(pool.map(deploy, (first, second)))
    names = (f"{env}/{name}.md" for env in ("first", "second") for name in ("app", "plan"))
    assert [pushed(box, name).status for name in names] == ["live"] * 4
    director(second.box, "apply", "app.md", "--yes", "--with-deps", "--push")
    assert "\r" not in remote(box, "show", "main:app.md") and pushed(box, "app.md").status == "live"
    assert status(second) == ["## main...origin/main"]
