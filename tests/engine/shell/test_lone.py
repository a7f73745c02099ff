"""A block that is one small command takes a shorter way, to the same result."""

import os
import signal
import sys
import threading

import psutil
import pytest

from director.shell import request
from tests.rigs.sandbox import ROOT, alive, wait_for

SETUP = """echo fine >log; mkdir 'a b'; SPACED='a b' EMPTY= FLAG=-v LIST=(log x); umask 077
ls() { echo mine; }"""
SHORT = [
    "test -e log",
    "# why\n\n  test -e nothing  # and why\n",
    '[ -d "$SPACED" ]',
    '[ ! -d "./${SPACED}/" ]',
    "test '$SPACED' = \"$SPACED\"",
    "\ntest one -lt 2",
    "[ -e log",
    'cat log "$SPACED"',
    "# why\ngrep -q ERROR log",
    "grep ERROR nothing",
]
LONG = [
    'test -d "$EMPTY/etc"',
    'test -e "$UNSET"',
    "test -d $SPACED",
    "test -e lo*",
    'test -e "$LIST"',
    'test "$FLAG" __d_on',
    "test -p /dev/stdout",
    "test -o errexit",
    "test -e nothing\ntest -e log",
    "test -e log#; false",
    'test -n "$(false)"',
    "ls",
    "touchy",
    "setsid false",
]


@pytest.fixture
def both_ways(shell, run, monkeypatch):
    """Gives a block's result, and whether it took the shorter way, having checked it against the full way."""
    lone_command, found = request.lone_command, []

    def both_ways(code, **options):
        monkeypatch.setattr(request, "lone_command", lambda *_: None)
        in_full = run(shell, code, **options)
        monkeypatch.setattr(request, "lone_command", lambda *it: found.append(lone_command(*it)) or found[-1])
        result, output = run(shell, code, **options)
        # On bash 3.2 the full way reads the state back, unless the folder has gone.
        assert (result._replace(state_read=in_full[0].state_read), output) == in_full, code
        return result.exit_code, bool(found[-1])

    return both_ways


def test_the_shorter_way_gives_the_same_code_output_and_failure(shell, run, both_ways, box):
    run(shell, SETUP)
    assert [code for code in SHORT + LONG if both_ways(code, strict=True)[1]] == SHORT
    run(shell, "mkdir private")
    assert (box.cwd / "private").stat().st_mode & 0o777 == 0o700
    run(shell, "set -k")
    assert both_ways("test a=b") == (1, False)
    run(shell, "set +k; set -u; PATH=/nowhere")
    assert both_ways("\ntouch file") == (127, True)
    shell.folder += "/gone"
    assert both_ways("test -e /") == both_ways("cat /dev/null") == (126, True)


def test_a_program_obeys_its_timeout_and_is_waited_for_while_suspended(shell, run, box):
    assert run(shell, "sleep 100", timeout=0.05)[0].timed_out
    run(shell, "mkfifo pipe")

    def suspend():
        def readers():
            return [it for it in psutil.Process().children(recursive=True) if it.name() == "head"]

        wait_for(readers)
        [reader] = readers()
        reader.send_signal(signal.SIGSTOP)
        wait_for(lambda: reader.status() == psutil.STATUS_STOPPED)
        threading.Timer(0.1, reader.resume).start()
        (box.cwd / "pipe").write_text("done\n")

    threading.Thread(target=suspend).start()
    result, output = run(shell, "head -1 pipe")
    assert (result.exit_code, output) == (0, "done\n")


# A FUSE mount that nobody serves hangs whatever looks at it, as a dead NFS server does.
ON_A_DEAD_MOUNT = """
import os, subprocess, sys, threading
from pathlib import Path
from director.common.cancel import Cancel
from director.shell.shell import Job, Shell

fuse = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={fuse},rootmode=40000,user_id=0,group_id=0"
subprocess.run(["mount", "-i", "-t", "fuse", "-o", options, "dead", "dead"], pass_fds=[fuse], check=True)
if not os.fork():
    shell = Shell(Path.cwd(), os.environ, Cancel(), name="plan")
    if sys.argv[1] != "here":
        shell = shell.on_host("h1")
        shell.folder = os.getcwd()
    shell.run(Job("KEPT=yes"))
    print(shell.run(Job("test -e dead/file", 0.2)).timed_out, shell.run(Job('[ "$KEPT" = yes ]')).exit_code)
    shell.run(Job("echo $$ >driver"))
    threading.Timer(0.2, os._exit, [0]).start()
    sys.stdout.flush()
    shell.run(Job("test -e dead/file"))
os.wait()
Path("gone").touch()
threading.Event().wait()
"""


@pytest.mark.real
@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK) or os.getuid(), reason="it takes FUSE, and root")
@pytest.mark.parametrize("where", ["here", "on a host"])
def test_a_question_that_hangs_obeys_its_timeout_and_ends_with_director(where, chosen_bash, pretend_ssh, box):
    (box.cwd / "dead").mkdir()
    box.write("program.py", ON_A_DEAD_MOUNT)
    command = f"exec unshare --mount {sys.executable} program.py '{where}' >said"
    box.start("sh", "-c", command, env={"PYTHONPATH": str(ROOT)})
    wait_for((box.cwd / "gone").exists)
    assert box.read("said") == "True 0\n"
    wait_for(lambda: not alive(box.read("driver")), "the driver to end")
