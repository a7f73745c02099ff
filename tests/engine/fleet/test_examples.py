"""The fleet plans in docs/examples, on real sshd."""

import shutil

import pytest

from tests.rigs.sandbox import ROOT

pytestmark = pytest.mark.real


def example(write, name):
    return write(name=name, text=(ROOT / "docs" / "examples" / name).read_text())


def test_a_rolling_deploy_stops_at_a_bad_host_resumes_and_tears_down(fleet, write, box):
    def pool():
        return sorted(path.stem for path in box.cwd.glob("pool/*"))

    plan = example(write, "rolling-deploy.md")
    plan.edit("wait=5s", "wait=0.1s")
    theirs = fleet.srv("h2") / "shop"
    theirs.mkdir()
    shutil.chown(theirs, fleet.home("h2").stat().st_uid)
    (theirs / "data").touch()

    gate = plan.apply("--set", "WEB=h1 h2 h3 h4", code=3).stdout
    assert "in batches of 2" in gate and "# on h1, h2, h3, h4" in gate
    assert "on h2, step 3 failed" in plan.apply("--approve", "3", code=1).stderr
    assert (pool(), (fleet.srv("h3") / "shop" / "shop").exists()) == (["h1"], False)
    assert plan.state.checks[-1].observed == "1 of 4 PASS; failed: h2; not checked: h3, h4"

    (theirs / "data").unlink()
    resumed = plan.apply("--approve", "3")
    assert ("# on h2, h3, h4" in resumed.stdout, resumed.stderr, pool()) == (True, "", fleet.hosts)
    assert plan.state.checks[-1].observed == "4 of 4 PASS"

    assert plan.teardown("--yes").stderr == ""
    assert [host for host in fleet.hosts if any(fleet.srv(host).iterdir())] == ["h2"]
    assert [path.name for path in theirs.iterdir()] == ["data"]
    assert not (box.cwd / "pool").exists() and not any(map(fleet.files, fleet.hosts))


def test_a_release_that_fails_on_the_second_host_rolls_back_and_then_succeeds(fleet, write, box):
    hosts = fleet.hosts[:3]

    def build(version, sick=""):
        check = f'[ "$DIRECTOR_HOST" != "{sick}" ] || {{ echo "no libfoo here"; exit 1; }}'
        box.write(f"dist/shop-{version}", f"#!/bin/sh\n{check}\necho {version} healthy\n")

    def running():
        return [(fleet.home(host) / "shop" / "current").readlink().name[:3] for host in hosts]

    plan = example(write, "release.md")
    box.write("orders.db", "orders")
    build("1.0")
    assert plan.run("--set", "APP=h1 h2 h3", "--set", "VERSION=1.0", "--approve", "3").stderr == ""
    first = dict(plan.state.realized)

    # It fails before the upload has a folder, and then after.
    (box.cwd / "orders.db").unlink()
    for _ in range(2):
        plan.run("--set", "VERSION=no-such-build", code=1)
        plan.rollback("--approve", "rollback")
        assert [[path.name[:3] for path in fleet.home(host).glob("shop/*.*")] for host in hosts] == [
            ["1.0"]
        ] * 3
        assert running() == ["1.0"] * 3
        box.write("orders.db", "orders")

    build("2.0", sick="h2")
    assert "no libfoo here" in plan.run("--set", "VERSION=2.0", "--approve", "3", code=1).stdout
    assert running() == ["2.0", "2.0", "1.0"]
    assert plan.rollback("--approve", "rollback").stderr == ""
    assert running() == ["1.0"] * 3
    assert not [path for host in hosts for path in fleet.home(host).glob("shop/2.0*")]
    assert {key: value for key, value in plan.state.realized.items() if "@" in key}.items() <= first.items()

    build("2.0")
    assert plan.run("--set", "VERSION=2.0", "--approve", "3").stderr == ""
    assert (running(), len(list(box.cwd.glob("snapshots/*")))) == (["2.0"] * 3, 5)
    story = [(row.verb, row.outcome.partition(":")[0]) for row in plan.state.ledger]
    assert [story[0], *story[5:]] == [
        ("run", "live"),
        ("run", "failed at step 3 on h2"),
        ("rollback", "rolled-back"),
        ("run", "live"),
    ]
    assert plan.teardown("--yes").stderr == ""
    assert not any((fleet.home(host) / "shop" / "current").is_symlink() for host in hosts)


def test_the_rolling_deploy_passes_director_test(fleet, write, box):
    example(write, "rolling-deploy.md").test("--yes", "--set", "WEB=h1 h2 h3")
    assert not [path for host in fleet.hosts for path in fleet.srv(host).iterdir()]


def test_the_release_passes_director_test(fleet, write, box):
    box.write("orders.db", "orders")
    box.write("dist/shop-1.0", "#!/bin/sh\necho 1.0 healthy\n")
    example(write, "release.md").test("--yes", "--set", "APP=h1 h2", "--set", "VERSION=1.0")
