"""A block that outlives Director: a small program stands in for it, and is killed."""

import shutil
import sys
import time
from contextlib import suppress

import psutil
import pytest

from director.shell.shell import Receipt
from tests.rigs.sandbox import ROOT, alive, wait_for

DIRECTOR = """
import os, sys, time
from pathlib import Path
from director.common.cancel import Cancel
from director.shell.shell import Job, Shell

shell = Shell(Path.cwd(), os.environ, Cancel(), receipts=Path("../receipts"), name="plan")
if sys.argv[1] != "here":
    shell = shell.on_host("h1")
    shell.folder = os.getcwd()
shell.run(Job("EARLY=1", receipt="first", keep=("EARLY",)))
keep = ("ID", "URL", "KEY", "MIXED", "UNSET")
shell.run(Job(sys.argv[2], float(sys.argv[3]) or None, receipt="second", keep=keep, secrets=("hunter2-é*",)))
Path("returned").touch()
time.sleep(100)
"""


@pytest.fixture(params=["here", "on a host"])
def where(request, box, pretend_ssh, chosen_bash):
    return request.param


@pytest.fixture
def kill_during(box, where):
    def kill_during(code, until="began", timeout=0, tree=False):
        process = box.start(
            sys.executable, "-c", DIRECTOR, where, code, timeout, env={"PYTHONPATH": str(ROOT)}
        )
        wait_for((box.cwd / until).exists)
        victims = [psutil.Process(process.pid)]
        victims += victims[0].children(recursive=True) if tree else []
        for stop in (psutil.Process.suspend, psutil.Process.kill):
            for victim in victims:
                with suppress(psutil.NoSuchProcess):
                    stop(victim)
        process.wait()

    return kill_during


@pytest.fixture
def next_run(box, shells, where):
    def next_run():
        wait_for(lambda: not box.processes(), "what was left to end")
        shell = shells.open()
        return shell, shell if where == "here" else shell.on_host("h1")

    return next_run


@pytest.mark.slow
def test_it_finishes_and_leaves_its_exit_code_and_values_but_no_secret(kill_during, next_run, box):
    kill_during(
        """trap 'touch trapped' EXIT; touch began; while [ ! -e go ]; do echo noise; sleep 0.02; done
head -c 200000 /dev/zero; sleep 0.5; ID=$'a\\nb'; URL=x-hunter2-é*-y; KEY=ghp_$(printf %020d 0)
DB_PASSWORD=made-just-now; MIXED=a=$DB_PASSWORD; exit 3"""
    )
    box.write("go", "")
    parent, shell = next_run()
    assert shell.collect("second") == Receipt(True, 3, False, {"ID": "a\nb"})
    assert shell.collect("third") == Receipt(False, None, False, {})
    assert (box.cwd / "trapped").exists()
    parent.close()
    assert not list(box.root.rglob("*.receipts"))
    assert next_run()[1].collect("third") is None


@pytest.mark.slow
def test_it_still_obeys_its_timeout(kill_during, next_run, box):
    started = time.monotonic()
    kill_during("ID=1; sleep 100 & echo $! >pid; mv pid began; sleep 100", timeout=1.5)
    assert next_run()[1].collect("second") == Receipt(True, 143, True, {"ID": "1"})
    assert (alive(box.read("began")), time.monotonic() - started > 1.5) == (False, True)


def test_a_result_that_was_returned_is_kept_until_the_record_has_it(kill_during, next_run, box):
    kill_during("ID=1", until="returned")
    parent, shell = next_run()
    shell.start()
    parent.close()
    parent, shell = next_run()
    assert shell.collect("second") == Receipt(True, 0, False, {"ID": "1"})
    parent.close(awaited=["second"])
    parent, shell = next_run()
    assert shell.collect("first").values == {"EARLY": "1"}
    parent.close(awaited=[])
    assert not list(box.root.rglob("*.receipts"))


@pytest.mark.slow
def test_when_the_shell_died_too_only_the_start_is_known(kill_during, next_run, box, shells):
    kill_during(": >began; while :; do :; done", tree=True)
    parent, shell = next_run()
    assert shell.collect("second") == Receipt(True, None, False, {})
    parent.close(awaited=["third"])

    # After a restart, a start that was noted may never have reached the disk.
    (file,) = box.root.rglob("*.receipts")
    file.write_bytes(file.read_bytes().replace(b"\0B", b"\0Banother", 1))
    parent, shell = next_run()
    assert shell.collect("third") is None
    parent.close(awaited=["second"])
    shutil.rmtree(file.parent)
    assert next_run()[1].collect("second") is None
