"""Hosts that restart. The test restarts a real sshd host when a block asks for it."""

import threading
from contextlib import contextmanager

import pytest

from tests.engine.writing import read, sh, text_of, verify
from tests.rigs.sandbox import ROOT, wait_for

real = pytest.mark.real
# A host's /run is empty after a restart.
MARK, RESTARTED = sh("touch /run/old-boot", "sudo"), verify("test ! -e /run/old-boot", "wait=30s")
REBOOT = "echo reboot >>/srv/did; touch /srv/reboot"


@contextmanager
def restarting(fleet):
    """Gives the list of the hosts that have been restarted."""
    restarted, ended = [], threading.Event()

    def serve():
        while not ended.wait(0.05):
            for host in (host for host in fleet.hosts if (fleet.srv(host) / "reboot").exists()):
                ended.wait(0.3)
                fleet.stop(host)
                (fleet.srv(host) / "reboot").unlink()
                restarted.append(host)
                ended.wait(0.3)
                fleet.start(host)

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield restarted
    finally:
        ended.set()
        thread.join()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["## 1. A (hosts: a)", sh("reboot", "disconnects")], "no check follows"),
        (["## 1. A", sh("reboot", "disconnects"), RESTARTED], "runs here"),
        (["## 1. A (hosts: a)", sh("reboot", "disconnects local"), RESTARTED], "runs here"),
        (["## 1. A (hosts: a)", verify("true", "disconnects"), RESTARTED], "runs no action"),
        (["## 1. A (hosts: a)", sh("reboot", "disconnects"), "Expected: `bye`.", RESTARTED], "no Expected"),
    ],
)
def test_disconnects_is_refused_where_nothing_could_decide(parts, message):
    (problem,) = read(text_of(*parts))[1]
    assert message in problem.message


@real
def test_an_action_may_go_down_with_its_host_and_the_hosts_variables_stay(fleet, write):
    plan = write(
        "## 1. Restart 💥 (hosts: h1)",
        *(MARK, sh("KEPT=yes"), sh(f"{REBOOT}; sleep 60", "sudo disconnects"), RESTARTED),
        sh('echo "$KEPT" >>/srv/did', "sudo"),
    )
    with restarting(fleet) as restarted:
        assert plan.apply("--yes").stderr == ""
    assert (restarted, (fleet.srv("h1") / "did").read_text().split()) == (["h1"], ["reboot", "yes"])
    assert not fleet.files("h1")


@real
def test_it_gets_a_new_login_and_its_own_failure_or_a_host_that_stays_down_still_fails(fleet, write):
    plan = write("## 1. A (hosts: h1)", sh("test -e ok", "disconnects"), verify("true", "wait=0.5s"))
    assert "its action" in plan.apply(code=1).stderr
    (fleet.home("h1") / "ok").touch()
    logins = fleet.logins("h1")
    plan.apply()
    assert fleet.logins("h1") == logins + 2

    plan.edit("test -e ok", "touch began; sleep 60")
    running = plan.start("apply")
    wait_for((fleet.home("h1") / "began").exists)
    fleet.stop("h1")
    assert "didn't come back" in running.communicate()[0]
    assert (running.returncode, "PASS" in plan.results.values()) == (1, False)


@real
def test_a_run_that_is_killed_during_a_reboot_goes_on_without_another(fleet, write):
    plan = write(
        "## 1. Restart 💥 (hosts: h1)",
        *(
            MARK,
            sh(f"{REBOOT}; sleep 60", "sudo disconnects"),
            RESTARTED,
            sh("echo after >>/srv/did", "sudo"),
        ),
    )
    running = plan.start("apply", "--yes")
    wait_for((fleet.srv("h1") / "reboot").exists)
    running.kill()
    running.wait()
    fleet.stop("h1")
    fleet.start("h1")
    plan.apply()
    assert (fleet.srv("h1") / "did").read_text().split() == ["reboot", "after"]


@real
def test_the_example_patches_and_restarts_one_host_at_a_time(fleet, write, box):
    """The hosts share this machine's packages, so apt, systemctl and the service have stand-ins."""
    plan = write(text=(ROOT / "docs" / "examples" / "patch-and-reboot.md").read_text())
    stand_ins = f"""
        packages() {{ if [[ $* == *upgrade* && -e /srv/new ]]; then mv /srv/new /run/reboot-required; fi; }}
        restart() {{ {REBOOT}; }}
        fetch() {{ test ! -e /srv/sick; }}"""
    plan.edit("POOL=pool/$DIRECTOR_ENV", f"POOL=pool/$DIRECTOR_ENV{stand_ins}")
    swaps = {
        "apt-get": "packages",
        "systemctl": "restart",
        "curl": "fetch",
        "| web1": "| h1",
        "| web2": "| h2",
    }
    for old, new in (swaps | {"| web3": "| h3", "wait=2m": "wait=0.1s"}).items():
        plan.edit(old, new)
    for path in (fleet.srv("h1") / "new", fleet.srv("h3") / "new", sick := fleet.srv("h2") / "sick"):
        path.touch()

    def pool():
        return sorted(path.read_text().split()[1] for path in box.cwd.glob("pool/production/*"))

    with fleet.agent(box.env), restarting(fleet) as restarted:
        assert "h2 at step 4" in plan.run("--env", "production", "--approve", "1", code=1).output
        assert (restarted, pool()) == (["h1", "h3"], ["h1:8080;", "h3:8081;"])
        sick.unlink()
        assert plan.run("--env", "production", "--approve", "1").stderr == ""
    assert (restarted, pool()) == (["h1", "h3"], ["h1:8080;", "h2:8080;", "h3:8081;"])

    (fleet.srv("h4") / "new").touch()
    with fleet.agent(box.env), restarting(fleet) as restarted:
        plan.test("--yes", "--set", "WEB=h4", "--set", "PORT=8080")
    assert restarted == ["h4"]


@real
def test_a_check_that_waits_keeps_trying_to_connect(fleet, write):
    check = verify(f"if [ -e /run/old-boot ]; then {REBOOT}; false; fi", "sudo wait=30s")
    plan = write("## 1. Restart ⏳ (hosts: h1)", MARK, check)
    with restarting(fleet):
        plan.apply()
    assert plan.results == {"Restart": "PASS"}
