import json
import shutil
import signal

import pytest

from director.schedule.watch import Memory, read_memory
from tests.engine.writing import SAMPLES, director, observe, sh, verify
from tests.rigs.sandbox import wait_for

pytestmark = pytest.mark.slow

LOOK = 'echo look >>looks; while [ -e hold-look ]; do sleep 0.02; done; test -e "thing$DIRECTOR_ENV"'
MAKE = 'echo made >>did; while [ -e hold ]; do sleep 0.02; done; test ! -e broken; touch "thing$DIRECTOR_ENV"'


def thing(marker="🟢"):
    return f"## 1. Make {marker}", observe('test -e "thing$DIRECTOR_ENV"'), sh(MAKE), verify(LOOK)


def once(box, *flags, code=None):
    """What one round said, as each plan's status."""
    said = director(box, "watch", "--once", "--json", *flags, code=code).json_lines()
    return [line["status"] for line in said]


def more_looks(box):
    seen = len(box.read("looks"))
    wait_for(lambda: len(box.read("looks")) >= seen + 10, "two more looks")


def test_a_drift_a_restart_and_a_repair_are_two_messages(write, box, receiver):
    plan, env = write(*thing()), ("--env", "staging")
    plan.apply(*env)
    record = box.cwd / "staging/plan.md"
    flags = "director", "watch", "--every", "50ms", "--notify", receiver.url, *env
    written = record.stat().st_mtime_ns
    watch = box.start(*flags)
    more_looks(box)
    assert (record.stat().st_mtime_ns, receiver.heard) == (written, [])

    (box.cwd / "thingstaging").unlink()
    wait_for(lambda: receiver.heard)
    written = record.stat().st_mtime_ns
    more_looks(box)
    watch.terminate()
    assert watch.wait() == 0
    assert once(box, "--notify", receiver.url, *env, code=1) == []
    assert record.stat().st_mtime_ns == written

    watch = box.start(*flags, "--repair")
    wait_for(lambda: len(receiver.heard) > 1)
    more_looks(box)
    watch.send_signal(signal.SIGINT)
    assert watch.wait() == 130
    assert [title for title, _ in receiver.heard] == ["staging/plan.md is drifted", "staging/plan.md is live"]
    assert receiver.types == ["failure", "success"]
    runs = [(run["who"].split("@")[0], run["outcome"][:7]) for run in plan.log("--json", *env).json()]
    assert runs == [("tester", "live"), ("watch as tester", "drifted"), ("watch as tester", "live")]


def test_it_speaks_of_what_others_recorded_of_a_second_drift_and_of_a_broken_plan(write, box):
    plan = write(
        *thing(), "## 2. Other", sh("touch other"), verify("test -e other"), "## Teardown", sh("true")
    )
    write(*thing(), "## Live State", name="never-applied.md")
    plan.apply()
    (box.cwd / "thing").unlink()
    plan.verify(code=1)
    assert (once(box), once(box)) == (["drifted"], [])
    (box.cwd / "other").unlink()
    assert (once(box), once(box), set(plan.results.values())) == (["drifted"], [], {"FAIL"})
    plan.apply()
    assert (once(box, code=0), once(box)) == (["live"], [])
    plan.edit("status: live", "status: [")
    assert (once(box), once(box, code=1)) == (["unverifiable"], [])
    plan.edit("status: [", "status: live")
    assert once(box) == ["live"]
    plan.teardown("--yes")
    assert once(box, code=0) == []


def test_a_repair_leaves_an_edited_plan_and_uses_no_approval(write, box):
    plan = write(*thing("💥"))
    plan.apply("--yes")
    (box.cwd / "thing").unlink()
    plan.edit("echo made", "echo edited")
    assert "won't repair it" in director(box, "watch", "--once", "--repair", code=1).stdout
    plan.edit("echo edited", "echo made")
    assert "director approve plan.md 1" in director(box, "watch", "--once", "--repair", code=1).stdout
    plan.approve("1", "--yes")
    plan.edit("status: waiting", "status: drifted")
    next(box.home.rglob("watch/*.json")).unlink()
    assert once(box, "--repair") == ["drifted", "waiting"]
    assert plan.did == ["made"]
    plan.apply()
    assert once(box, "--repair") == ["live"]


def test_a_failing_repair_backs_off_and_leaves_a_persons_failure_alone(write, box):
    plan = write(*thing())
    plan.apply()
    (box.cwd / "thing").rename(box.cwd / "broken")
    assert once(box, "--repair") == ["drifted", "failed"]
    (notes,) = box.home.rglob("watch/*.json")

    def let_time_pass():
        kept = json.loads(notes.read_text())
        notes.write_text(json.dumps(kept | {"memory": kept["memory"] | {"retry_at": 0}}))
        return kept["memory"]["retry_at"]

    assert (once(box, "--repair"), len(plan.did)) == ([], 2)
    first = let_time_pass()
    assert (once(box, "--repair"), len(plan.did)) == ([], 3)
    assert let_time_pass() - first >= 600
    (box.cwd / "broken").unlink()
    assert (once(box, "--repair"), once(box, "--repair")) == (["live"], [])

    (box.cwd / "thing").rename(box.cwd / "broken")
    plan.apply(code=1)
    assert (once(box, "--repair"), len(plan.did)) == (["failed"], 5)


def test_a_person_waits_for_the_watch_and_the_watch_passes_over_a_persons_run(write, box):
    plan = write(*thing())
    plan.apply()
    (box.cwd / "thing").rename(box.cwd / "hold")
    watch = box.start("director", "watch", "--once", "--repair")
    wait_for(lambda: len(plan.did) == 2)
    impatient, person = plan.start("verify"), plan.start("apply")
    for run in (impatient, person):
        assert "Waiting for `director watch`" in run.stdout.readline()
    impatient.send_signal(signal.SIGINT)
    assert impatient.wait() == 130
    (box.cwd / "hold").unlink()
    assert (watch.wait(), person.wait(), len(plan.did)) in [(0, 0, 2), (1, 0, 2)]
    once(box)

    (box.cwd / "thing").rename(box.cwd / "hold")
    person = plan.start("apply")
    wait_for(lambda: len(plan.did) == 3)
    assert once(box, "--repair") == []
    (box.cwd / "hold").unlink()
    assert person.wait() == 0


def test_a_teardown_during_a_look_is_no_drift_and_is_not_repaired(write, box):
    plan = write(*thing(), "## Teardown", sh("rm thing"))
    plan.apply()
    box.write("looks", "")
    hold = box.write("hold-look", "")
    watch = box.start("director", "watch", "--once", "--repair")
    wait_for(lambda: box.read("looks"))
    plan.teardown("--yes")
    hold.unlink()
    assert (watch.communicate()[0], plan.state.status, plan.did) == ("", "gone", ["made"])


def test_a_runbook_is_left_alone_even_after_a_pass_that_failed(write, box):
    plan = write("> **Runbook**", *thing())
    box.write("broken", "")
    plan.run(code=1)
    assert (once(box, "--repair", code=0), once(box, "plan.md", code=0), plan.did) == ([], [], ["made"])
    assert "No plan is up" in director(box, "verify").stdout and "is a runbook" in plan.verify().stdout


def test_a_message_that_is_refused_goes_with_a_later_round(write, box, receiver):
    write(*thing()).apply()
    (box.cwd / "thing").unlink()
    receiver.refusals = 3
    assert "wasn't sent" in director(box, "watch", "--once", "--notify", receiver.url, code=1).stderr
    assert once(box, "--notify", receiver.url) == []
    assert [title for title, _ in receiver.heard] == ["plan.md is drifted"]


@pytest.mark.parametrize(
    "flags", [("--every", "0"), ("--every", "soon"), ("no.md",), ("--notify", "nowhere")]
)
def test_bad_usage_is_refused_at_once(write, box, flags):
    write(*thing(), "## Live State")
    assert "error" in director(box, "watch", *flags, code=2).stderr.lower()


def test_damaged_notes_of_one_plan_leave_the_others_watched(write, box):
    write(*thing(), name="a.md").apply()
    (box.cwd / "thing").unlink()
    once(box)
    next(box.home.rglob("watch/*.json")).write_text("x")
    write(*thing(), name="b.md").apply()
    (box.cwd / "thing").unlink()
    result = director(box, "watch", "--once", code=1)
    assert "b.md is drifted" in result.stdout and "damaged; delete it" in result.stderr


def test_format_1_of_its_notes_opens_whole(tmp_path):
    notes = shutil.copy(SAMPLES / "watch-1.json", tmp_path / "notes.json")
    assert read_memory(notes) == Memory("failed", ["Make@"], 2, 1800000000.5, 3)
