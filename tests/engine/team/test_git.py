import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from director.git.merge import merge
from tests.engine.writing import SAMPLES, inputs, observe, read, sh, text_of, verify
from tests.rigs.clones import two_clones
from tests.rigs.sandbox import wait_for

pytestmark = pytest.mark.slow

# What the clones act on is in the folder that holds them.
PLAN = text_of(
    "Intro.",
    "## 1. Ship 💥",
    sh('echo shipped >>../did; while [ -e ../hold ]; do sleep 0.02; done; touch "../up$DIRECTOR_ENV"'),
    verify('test -e "../up$DIRECTOR_ENV"'),
    "## 2. Announce",
    sh("echo announced >>../told"),
    verify("test -e ../told"),
    "## Teardown",
    sh('rm "../up$DIRECTOR_ENV"'),
)
LOCK = "--lock", "origin"


def shipped(box):
    return len(box.read("did").split()) if (box.cwd / "did").exists() else 0


def rows(clone):
    return [(row.who.split()[0], row.verb) for row in clone.plan.state.ledger]


@pytest.fixture
def live(box):
    first, second = two_clones(box, PLAN)
    first.plan.apply("--yes")
    first.push()
    second.pull()
    return first, second


def test_verify_can_write_nothing_and_say_nothing(live, box):
    first, _ = live
    journal = first.plan.journal
    assert first.plan.verify("--no-write", "--quiet").output == ""
    (box.cwd / "up").unlink()
    assert "FAIL" in first.plan.verify("--no-write", "--quiet", code=1).stdout
    first.plan.verify("--no-write", "--env", "other", code=1)
    assert (first.git("status", "--porcelain").stdout, first.plan.journal) == ("", journal)


@pytest.mark.parametrize("how", ["--no-rebase", "--rebase"])
def test_a_merge_keeps_both_ledgers_both_edits_and_the_state_that_acted(live, box, how):
    first, second = live
    (box.cwd / "up").unlink()
    first.plan.apply("--yes")
    first.plan.edit("Intro.", "A better intro.")
    first.push()
    (box.cwd / "up").unlink()
    second.plan.verify(code=1)
    second.plan.edit("## Live State\n", "## Live State\n\nA note.\n")
    second.commit()
    second.pull(how)
    assert sorted(rows(second)) == [("first", "apply"), ("first", "apply"), ("second", "verify")]
    merged, acted = second.plan.state, first.plan.state
    assert (merged.status, merged.acted_run, merged.checks) == ("live", acted.acted_run, acted.checks)
    assert "A better intro." in second.plan.text and "A note." in second.plan.text


def test_of_two_that_only_verified_the_later_wins_whichever_side_it_is(live, box):
    first, second = live
    base = first.plan.text.encode()
    first.plan.verify()
    (box.cwd / "up").unlink()
    second.plan.verify(code=1)
    drifted = re.sub(r"\| \d{4}(?=\S+ \| second)", "| 2500", second.plan.text).encode()
    for year, status in (("2499", "drifted"), ("2501", "live")):
        passed = re.sub(r"(last_verified: \D?)\d{4}", rf"\g<1>{year}", first.plan.text).encode()
        for sides in ((passed, drifted), (drifted, passed)):
            merged = merge(base, *sides)
            state = read(merged.data)[2].state
            assert (merged.clean, state.status, len(state.ledger)) == (True, status, 2)


def test_an_approval_outlasts_the_other_sides_later_verify(box):
    first, second = two_clones(box, PLAN)
    first.plan.apply(code=3)
    first.push()
    second.pull()
    first.plan.approve("1", "--yes")
    first.push()
    second.plan.verify(code=1)
    second.plan.edit("last_verified: —", "last_verified: 2999-01-01T00:00:00Z")
    second.commit()
    second.pull()
    second.plan.apply()
    assert shipped(box) == 1


@pytest.mark.parametrize(("env", "record"), [((), "plan.md"), (("--env", "prod"), "prod/plan.md")])
def test_when_both_acted_there_is_one_conflict_and_either_side_resolves_it(box, env, record):
    first, second = two_clones(box, PLAN)
    first.plan.apply("--yes", *env)
    first.push()
    second.plan.apply("--yes", *env)
    second.commit()
    assert "both sides acted" in second.pull(code=1).output
    assert "merge-conflict" in second.plan.apply("--yes", *env, code=2).stderr
    head, _, rest = second.box.read(record).partition("<<<<<<< ours\n")
    sides, _, tail = rest.partition(">>>>>>> theirs\n")
    states = [read(head + side + tail)[2].state for side in sides.split("=======\n")]
    assert states[1].acted_run == read(first.box.read(record))[2].state.acted_run != states[0].acted_run
    assert [len(state.ledger) for state in states] == [2, 2]


def test_old_ledger_rows_and_line_endings_come_through_a_merge(write, box):
    base = (SAMPLES / "live-state-1" / "notes.local.md").read_text().replace("\n", "\r\n")
    sides = [write(text=base, name=name) for name in ("a.md", "b.md")]
    for side in sides:
        side.verify(code=1, env={"DIRECTOR_ACTOR": side.name})
    merged = merge(base.encode(), *(side.text.encode() for side in sides))
    text = merged.data.decode()
    assert merged.clean and "\n" not in text.replace("\r\n", "")
    assert all(row in text for row in base.splitlines(True) if row.startswith("| 20"))
    assert len(read(text)[2].state.ledger) == len(read(base)[2].state.ledger) + 2


def test_the_driver_takes_only_plans_and_their_records(box):
    first, _ = two_clones(box, PLAN)
    first.box.write(".gitattributes", "CHANGES*.md merge=union\n")
    guide = text_of("## 1. Install", sh("make"))
    for name in ("README.md", "plans/README.md", "plans/CHANGES é.md"):
        first.box.write(name, guide)
    first.box.write("ops/a [b].md", PLAN)
    first.box.write(".git/info/attributes", "*.md merge=director\n*.png -diff\n")
    first.director("git-setup")
    first.director("git-setup")
    drivers = {
        "director": ["plan.md", "prod/plan.md", "ops/a [b].md", "plans/later.md", "plans/prod/later.md"],
        "unspecified": ["README.md", "plans/README.md", "docs/later.md"],
        "union": ["plans/CHANGES é.md"],
    }
    for driver, names in drivers.items():
        assert first.git("check-attr", "-z", "merge", *names).stdout.split("\0")[2::3] == [driver] * len(
            names
        )
    assert first.box.read(".git/info/attributes").endswith("plans.\n*.png -diff\n")


def test_the_lock_needs_no_force_push_and_a_distrusted_worktree_is_refused(box):
    first, second = two_clones(box, PLAN, *LOCK)
    # receive.denyNonFastForwards guards only branches.
    rule = 'case $2 in *[!0]*) git merge-base --is-ancestor "$2" "$3" ;; esac'
    box.write("remote.git/hooks/update", f"#!/bin/sh\n{rule}\n").chmod(0o755)
    first.plan.apply(code=3)
    assert "warning" not in second.plan.apply("--yes").stderr
    first.git("worktree", "add", "-q", "../tree")
    distrust = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"}
    assert "won't say" in first.director("apply", "../tree/plan.md", "--yes", env=distrust, code=1).stderr
    assert shipped(box) == 1


def test_a_banner_does_not_hide_why_git_failed(box):
    first, _ = two_clones(box, PLAN, *LOCK)
    said = "Authorised use only.\\nAll is logged.\\ngit@forge: Permission denied (publickey).\\n"
    ssh = box.write("ssh", f"#!/bin/sh\nprintf '{said}' >&2; exit 255\n")
    ssh.chmod(0o755)
    first.git("remote", "set-url", "origin", "git@forge.invalid:ops.git")
    error = first.plan.apply("--yes", env={"GIT_SSH_COMMAND": str(ssh)}, code=1).stderr
    assert "(publickey). Could not read from remote" in error and "Authorised" not in error


def test_a_second_clone_is_refused_while_a_run_lasts_and_then_until_it_has_pulled(box):
    env = "--env", "prod"
    first, second = two_clones(box, PLAN, *LOCK)
    untouched = [second.git("for-each-ref").stdout, (second.box.cwd / ".git/index").read_bytes()]
    hold = box.write("hold", "")
    running = first.plan.start("apply", "--yes", *env)
    wait_for(lambda: shipped(box))
    assert "`director apply` by first as tester@" in second.plan.apply("--yes", *env, code=4).stderr
    assert "still running here" in second.plan.unlock(*env, code=4).stderr
    second.plan.apply("--dry-run", *env)
    second.plan.apply("--env", "other", code=3)
    # What is committed halfway through a run doesn't hold all that it did.
    first.push()
    hold.unlink()
    assert running.wait() == 0
    assert "lacks the apply by first" in second.plan.teardown("--yes", "--force", *env, code=4).stderr
    assert untouched == [second.git("for-each-ref").stdout, (second.box.cwd / ".git/index").read_bytes()]
    second.pull()
    second.plan.apply("--yes", *env, code=4)
    first.push()
    second.pull()
    second.plan.apply("--yes", *env)
    assert shipped(box) == 1


def test_a_dead_holder_is_broken_and_then_its_lost_record_is_given_up(box):
    first, second = two_clones(box, PLAN, *LOCK)
    assert "not locked" in second.plan.unlock().stdout
    first.plan.apply(code=3)
    first.plan.approve("1", "--yes")
    first.push()
    second.pull()
    hold = box.write("hold", "")
    running = first.plan.start("apply")
    wait_for(lambda: shipped(box))
    running.kill()
    running.wait()
    hold.unlink()
    second.plan.apply("--yes", code=4)
    assert "lacks the apply by first" in second.plan.unlock().stderr
    second.plan.apply("--yes", code=4)
    assert "--yes" in second.plan.unlock(code=3).stderr
    second.plan.unlock("--yes")
    # The lost run has used the approval that this record still had.
    second.plan.apply(code=3)
    broke, accepted = (row.outcome for row in second.plan.state.ledger if row.verb == "unlock")
    assert broke.startswith("broke the lock of first as") and accepted.startswith("accepted this record")


def test_a_killed_run_does_not_lock_its_own_clone_out(box):
    first, _ = two_clones(box, PLAN, *LOCK)
    hold = box.write("hold", "")
    running = first.plan.start("apply", "--yes")
    wait_for(lambda: shipped(box))
    running.kill()
    hold.unlink()
    wait_for(lambda: first.plan.apply("--yes", code=None).returncode == 0)
    assert shipped(box) == 1


def test_a_run_whose_lock_was_taken_from_it_acts_no_further(box):
    first, _ = two_clones(box, PLAN.replace("done; touch", "done; sleep 2; touch"), *LOCK)
    hold = box.write("hold", "")
    running = first.plan.start("apply", "--yes")
    wait_for(lambda: shipped(box))
    ref = first.git("ls-remote", "origin", "refs/director/*").stdout.split()[1]
    first.git("push", "-q", "origin", f":{ref}")
    hold.unlink()
    assert "broken this run's lock" in running.communicate()[0]
    assert running.returncode == 1 and not (box.cwd / "told").exists()


def test_an_interrupted_run_lets_go_and_one_that_never_acted_is_not_named(box):
    first, second = two_clones(box, PLAN, *LOCK)
    first.plan.apply(code=3)
    hold = box.write("hold", "")
    running = second.plan.start("apply", "--yes")
    wait_for(lambda: shipped(box))
    running.send_signal(signal.SIGINT)
    assert running.wait() == 130
    hold.unlink()
    assert "lacks the apply by second" in first.plan.apply("--yes", code=4).stderr


def test_a_remote_that_is_out_of_reach_or_refuses_stops_the_run(box):
    first, _ = two_clones(box, PLAN, *LOCK)
    hook = box.write("remote.git/hooks/pre-receive", "#!/bin/sh\necho no such refs here >&2; exit 1\n")
    hook.chmod(0o755)
    assert "no such refs here" in first.plan.apply("--yes", code=1).stderr
    (box.cwd / "remote.git").rename(box.cwd / "gone.git")
    assert "out of reach" in first.plan.apply("--yes", "--env", "prod", code=1).stderr
    assert (shipped(box), first.git("status", "--porcelain").stdout) == (0, "")
    assert "This clone has: origin" in first.director("git-setup", "--lock", "upstream", code=2).stderr
    first.director("git-setup", *LOCK, code=1)
    first.director("git-setup", "--no-lock")
    first.plan.apply("--yes")
    assert "no lock on a remote" in first.plan.unlock(code=2).stderr


def test_format_1_of_the_lock_opens_whole_and_a_newer_one_is_refused(box):
    first, _ = two_clones(box, PLAN, *LOCK)
    first.plan.apply(code=3)
    tree = first.box.run("git", "mktree").stdout.strip()
    sample = (SAMPLES / "lock-ref-1.json").read_text()

    def put(message):
        commit = first.box.run("git", "commit-tree", tree, stdin=message).stdout.strip()
        first.git("push", "-qf", "origin", f"{commit}:refs/director/plan-0bbe5bc4573b")

    put(sample)
    assert "`director run` by ci as deploy@runner-1, since 2027" in first.plan.apply(code=4).stderr
    assert "lacks the run by ci as deploy@runner-1 of 2027" in first.plan.unlock().stderr
    put(sample.replace('"format": 1', '"format": 2'))
    assert "newer Director" in first.plan.apply(code=1).stderr


# Holds each push until two have come, so both clones have read the lock as free before either takes it.
BOTH_AT_ONCE = """#!/bin/sh
[ -d ../arrived ] || exit 0
touch ../arrived/$$
for _ in $(seq 3000); do [ "$(ls ../arrived | wc -l)" -ge 2 ] && exit 0; sleep 0.01; done
exit 1
"""


def test_two_clones_race_for_one_approval_and_the_gated_step_acts_once(box):
    clones = two_clones(box, PLAN, *LOCK)
    box.write("remote.git/hooks/pre-receive", BOTH_AT_ONCE).chmod(0o755)
    for race in range(3):
        # The first has a record that is up to date, and stops at the gate.
        clones[0].plan.run(code=3)
        clones[0].plan.approve("1", "--yes")
        clones[0].push()
        clones[1].pull()
        (box.cwd / "arrived").mkdir()
        with ThreadPoolExecutor() as pool:
            results = list(
                pool.map(lambda clone: clone.box.run("director", "run", "plan.md", code=None), clones)
            )
        assert any((box.cwd / "arrived").iterdir())
        shutil.rmtree(box.cwd / "arrived")
        codes = [result.returncode for result in results]
        assert (sorted(codes), shipped(box)) == ([0, 4], race + 1)
        assert not any("warning" in result.stderr for result in results)
        clones = clones if codes[0] == 0 else clones[::-1]


def test_either_side_of_a_conflict_removes_what_both_made(box):
    disk = observe('test -d "../$DISK"'), sh('mkdir "../$DISK"'), sh('rmdir "../$DISK"', "undo")
    plan = text_of("> **Portable**", inputs(("DISK", "free-text", "—")), "## 1. Make a disk 🟢", *disk)
    first, second = two_clones(box, plan)
    first.plan.apply("--set", "DISK=disk-a")
    first.push()
    second.plan.apply("--set", "DISK=disk-b")
    second.commit()
    second.pull(code=1)
    ours = re.sub(r"(?s)<<<<<<< ours\n(.*)=======\n.*>>>>>>> theirs\n", r"\1", second.box.read("plan.md"))
    (second.box.cwd / "plan.md").write_text(ours)
    assert "DISK=disk-a" in second.plan.status().stdout
    second.plan.teardown("--yes")
    assert not list(box.cwd.glob("disk-*"))
