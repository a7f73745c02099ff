"""Rolls over several steps, and tolerated failures. Those with only `local` blocks need no server."""

import pytest

from tests.engine.writing import inputs, read, sh, text_of, verify
from tests.rigs.sandbox import wait_for

pytestmark = pytest.mark.usefixtures("no_ssh")
VERSION = inputs(("VERSION", "free-text", "1"))
HEALTHY = verify('test ! -e "sick-$DIRECTOR_HOST"', "local")


def log(word, info=""):
    return sh(f"echo {word}-$DIRECTOR_HOST >>did", f"local {info}")


def trips(*hosts, words=("drain", "up1", "fill")):
    return [f"{word}-{host}" for host in hosts for word in words]


def roll(write, options="", drain=()):
    return write(
        VERSION,
        f"## 1. Drain 💥 (hosts: a b c, batch: 1, through §3{options})",
        *(log("drain"), *drain, log("refill", "rollback")),
        "## 2. Upgrade 💥",
        *(log("up$VERSION"), HEALTHY, log("down", "rollback")),
        "## 3. Fill 💥",
        log("fill"),
    )


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["## 1. A (hosts: a, through §1)"], "names no later step"),
        (["## 1. A (hosts: a, through lunch)"], "names no step"),
        (["## 1. A (hosts: a, through §2)", "## 2. B (hosts: b)"], "is in step 1's roll"),
        (
            ["## 1. A (hosts: a, through §3)", "## 2. B (hosts: a, through §3)", "## 3. C"],
            "is in step 1's roll",
        ),
        (["## 1. A (through §2)", "## 2. B"], "is not read"),
        (["## 1. A (hosts: a, tolerate: some)"], "not a number of hosts"),
        (["## 1. A (hosts: a, tolerate: 101%)"], "not a number of hosts"),
        (["## 1. A", "## Update (hosts: a, tolerate: 1)", sh("true")], "for numbered steps"),
    ],
)
def test_a_roll_that_cannot_be_taken_as_written_is_refused(parts, message):
    (problem,) = read(text_of(*parts))[1]
    assert message in problem.message


@pytest.mark.slow
def test_a_roll_has_one_gate_resumes_by_host_and_drains_again_for_a_new_version(write, box):
    plan, sick = roll(write), box.write("sick-b", "")
    gate = plan.apply(code=3).stdout
    assert "in batches of 1" in gate and "# step 3: Fill" in gate and not plan.did
    plan.apply("--approve", "1", code=1)
    assert plan.did == trips("a", "b")[:-1]
    assert plan.state.checks[0].observed == "1 of 3 PASS; failed: b; not checked: c"

    sick.unlink()
    plan.apply("--approve", "1")
    assert (plan.did, plan.state.checks[0].observed) == (trips("a", "b", "c"), "3 of 3 PASS")
    assert "nothing needed doing" in plan.apply().stdout
    assert "step 1, 2, 3 would act" in plan.apply("--set", "VERSION=2", "--dry-run").stdout
    plan.apply("--set", "VERSION=2", "--approve", "1")
    assert plan.did[9:] == trips("a", "b", "c", words=("drain", "up2", "fill"))


@pytest.mark.slow
def test_a_resumed_roll_leaves_alone_the_hosts_that_are_through_and_rolls_back_by_host(write, box):
    plan = roll(write, drain=[sh("false", "observe local"), sh("true", "verify local")])
    box.write("sick-b", "")
    plan.apply("--yes", code=1)
    plan.apply("--yes", code=1)
    assert plan.did[5:] == ["drain-b", "up1-b"]
    plan.rollback("--yes")
    assert plan.did[7:] == trips("b", "a", words=("down", "refill"))


@pytest.mark.slow
def test_a_tolerated_host_leaves_the_run_and_one_more_stops_it(write, box):
    plan, sick = roll(write, ", tolerate: 34%"), [box.write(f"sick-{host}", "") for host in "ab"]
    plan.edit("## 3. Fill 💥", f"## 3. Fill 💥\n\n{log('fill')}\n\n## 4. Later (hosts: a b c)")
    plan.apply("--yes", code=1)
    assert (plan.state.status, plan.did) == ("failed", trips("a", "b", words=("drain", "up1")))

    sick[1].unlink()
    result = plan.apply("--yes", "--rollback", "--forks", "1", code=1)
    assert (plan.state.status, "a at step 2" in result.output) == ("partial", True)
    assert plan.did[4:] == ["up1-a", "fill-b", *trips("c"), "fill-b", "fill-c"]

    sick[0].unlink()
    plan.apply("--yes")
    assert (plan.state.status, plan.did[11:]) == ("live", ["fill-a", "fill-a"])


def test_a_step_never_tolerates_the_failure_of_all_its_hosts(write):
    plan = write("## 1. A (hosts: a b, tolerate: 5)", sh("false", "local"), "## 2. B", sh("echo on >>did"))
    plan.apply(code=1)
    assert (plan.state.status, plan.did) == ("failed", [])


@pytest.mark.real
@pytest.mark.parametrize("held", ["drain", "fill"])
def test_a_roll_that_is_killed_in_any_step_acts_once_on_each_host(fleet, write, held):
    def step(word):
        hold = f"touch in-{word}; while [ -e hold-{word} ]; do sleep 0.05; done"
        return sh(f"{hold}; echo {word} >>did")

    plan = write(
        "## 1. Drain 💥 (hosts: down h1 h2 h3, batch: 1, tolerate: 1, through §3)",
        *(step("drain"), "## 2. Upgrade 🟢", step("upgrade"), verify("grep -q upgrade did")),
        *("## 3. Fill", step("fill")),
    )
    (hold := fleet.home("h2") / f"hold-{held}").touch()
    running = plan.start("apply", "--yes")
    wait_for((fleet.home("h2") / f"in-{held}").exists)
    running.kill()
    running.wait()
    assert not (fleet.home("h3") / "in-drain").exists()
    hold.unlink()
    assert "twice" not in plan.apply("--yes", code=1).output
    for host in ("h1", "h2", "h3"):
        assert (fleet.home(host) / "did").read_text().split() == ["drain", "upgrade", "fill"]
    assert plan.state.status == "partial"
