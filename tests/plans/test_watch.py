import pytest

from tests.engine.writing import observe, sh, text_of, verify
from tests.rigs.managers import use_manager
from tests.rigs.receiver import Receiver
from tests.rigs.sandbox import wait_for
from tests.rigs.systemd import real_systemd

pytestmark = pytest.mark.usefixtures("quiet")
PLAN = "plans/watch.local.md"
ENV = "--env", "staging"


def journey(box, mode):
    """The watched plan's check needs a command that only the user's PATH has."""
    box.write("bin/thing-is-there", "#!/bin/sh\ntest -e thing\n").chmod(0o755)
    box.env["PATH"] += f":{box.cwd}/bin"
    blocks = observe("test -e thing"), sh("touch thing"), verify("thing-is-there")
    box.write("plans/thing.md", text_of("## 1. Make 🟢", *blocks))
    box.run("director", "init", "watch.local")
    box.run("director", "apply", "plans/thing.md", *ENV)
    settings = ["EVERY=1s", "ON_DRIFT=repair", "MUST_NOTIFY=yes", f"RUN_MODE={mode}"]
    apply = "director", "apply", PLAN, *ENV, *(f"--set={each}" for each in settings)
    assert "notify-url" in box.run(*apply, code=1).output
    receiver = Receiver()
    try:
        box.run("director", "secret", "set", "notify-url", "--stdin", stdin=receiver.url)
        box.run(*apply)
        (box.cwd / "plans/thing").unlink()
        wait_for(lambda: len(receiver.heard) > 1, "two messages")
        assert "nothing needed doing" in box.run(*apply, env={"PATH": box.env["PATH"] + ":/opt"}).stdout
        box.run("director", "teardown", PLAN, *ENV, "--yes")
    finally:
        receiver.stop()
    assert [title for title, _ in receiver.heard] == [
        "staging/thing.md is drifted",
        "staging/thing.md is live",
    ]
    box.run("director", "service", "status", "staging/watch", code=1)


@pytest.mark.slow
def test_under_launchd_it_repairs_a_drift_and_says_so(box):
    use_manager(box, "launchd")
    journey(box, "launchd")
    assert box.processes() == []


@pytest.mark.real
def test_under_a_real_systemd_it_does_the_same(box):
    with real_systemd(box):
        journey(box, "systemd")
