import os
import signal

import httpx
import pytest

from tests.rigs.managers import use_manager
from tests.rigs.sandbox import BIN, ROOT, alive, free_port, wait_for
from tests.rigs.systemd import real_systemd

pytestmark = pytest.mark.usefixtures("quiet")
PLAN = "plans/web.local.md"


@pytest.fixture
def port(box):
    box.run("director", "init", "web.local.md")
    return free_port()


def apply(box, *settings, **options):
    return box.run("director", "apply", PLAN, *(f"--set={each}" for each in settings), **options)


def fetch(port):
    return httpx.get(f"http://127.0.0.1:{port}/", trust_env=False).text


def start_stranger(box, port):
    server = box.start("director", "service", "serve-folder", ".", "--port", port)
    assert "Serving" in server.stdout.readline()
    return server


@pytest.mark.parametrize("mode", ["launchd", "systemd"])
@pytest.mark.slow
def test_it_serves_a_starter_page_and_removes_all_that_it_made(box, port, mode):
    use_manager(box, mode)
    apply(box, f"PORT={port}", f"RUN_MODE={mode}")
    state = box.state(PLAN)
    assert state["status"] == "live"
    assert [row["result"] for row in state["checks"]] == ["PASS"] * 4
    assert state["realized"]["url"] == f"http://127.0.0.1:{port}/"
    assert "It works" in fetch(port)

    cron = {"PATH": box.env["PATH"].replace(f"{BIN}:", "")}
    box.run(BIN / "director", "apply", PLAN, env=cron)
    assert alive(state["realized"]["pid"])

    assert "warning" not in box.run("director", "teardown", PLAN, "--yes").output
    assert box.processes() == box.state(PLAN)["left_behind"] == []
    assert not (box.cwd / "plans/site").exists()


@pytest.mark.real
def test_a_real_systemd_runs_two_environments_and_brings_back_a_crash(box, port):
    staging = {"DIRECTOR_ENV": "staging"}
    with real_systemd(box):
        apply(box, f"PORT={port}", "RUN_MODE=systemd", "SITE_DIR=100% $odd site")
        twin = ("director", "service", "serve-folder", ".", "--port", (other := free_port()))
        box.run(
            "director",
            "service",
            "install",
            "web",
            "--mode=systemd",
            "--port",
            other,
            "--",
            *twin,
            env=staging,
        )
        first = box.state(PLAN)["realized"]["pid"]
        main_pid = box.run("systemctl", "--user", "show", "--value", "-p", "MainPID", "director-web")
        assert main_pid.stdout.strip() == first

        os.kill(int(first), signal.SIGKILL)
        wait_for(lambda: not alive(first))
        wait_for(lambda: box.run("director", "service", "status", "web", code=None).returncode == 0)
        box.run("director", "update", PLAN)
        assert "It works" in fetch(port)

        box.run("director", "teardown", PLAN, "--yes")
        assert "Directory listing" in fetch(other)
        box.run("director", "service", "remove", "staging/web")
        assert box.run("systemctl", "--user", "list-units", "--all", "--no-legend", "director*").stdout == ""
        assert list(box.home.rglob("*.service")) == []


@pytest.mark.slow
def test_the_plan_as_first_released_still_runs(box):
    box.write(PLAN, (ROOT / "tests/samples/plans-1/web.local.md").read_text())
    apply(box, f"PORT={(port := free_port())}")
    assert "It works" in fetch(port)
    box.run("director", "teardown", PLAN, "--yes")
    assert box.processes() == []


@pytest.mark.slow
def test_a_page_that_was_there_or_was_edited_stays(box, port):
    page = box.write("my site/index.html", "mine")
    apply(box, f"PORT={port}", f"SITE_DIR={page.parent}")
    assert fetch(port) == "mine"
    box.run("director", "teardown", PLAN, "--yes")
    assert page.read_text() == "mine"

    page.unlink()
    apply(box)
    page.write_text(page.read_text() + "<p>My edit")
    box.run("director", "teardown", PLAN, "--yes")
    assert "My edit" in page.read_text()


@pytest.mark.slow
def test_someone_elses_server_never_passes(box, port):
    stranger = start_stranger(box, port)
    assert f"port {port} is taken" in apply(box, f"PORT={port}", code=1).output
    assert box.results(PLAN)["site answers"] != "PASS"

    other = free_port()
    apply(box, f"PORT={other}")
    pid = box.state(PLAN)["realized"]["pid"]
    os.kill(int(pid), signal.SIGKILL)
    wait_for(lambda: not alive(pid))
    squatter = start_stranger(box, other)
    box.run("director", "verify", PLAN, code=1)
    results = box.results(PLAN)
    assert (results["server is ours"], results["site answers"]) == ("FAIL", "FAIL")

    squatter.kill()
    squatter.wait()
    box.run(BIN / "director", "apply", PLAN, env={"PATH": "/usr/bin:/bin"})
    assert box.state(PLAN)["realized"]["pid"] != pid
    box.run("director", "teardown", PLAN, "--yes")
    assert stranger.poll() is None
