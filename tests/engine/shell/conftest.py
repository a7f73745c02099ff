import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from director.common.cancel import Cancel
from director.shell.shell import Job, Shell
from tests.rigs.cache import conda
from tests.rigs.sshd import Fleet


class Shells:
    """Opens shells that share a folder and their receipts, as the runs of one plan do."""

    def __init__(self, box, stack):
        self.box, self.cancel, self._stack = box, Cancel(), stack
        self.receipts = box.root / "receipts"
        stack.callback(self.cancel.close)

    def open(self):
        shell = Shell(self.box.cwd, self.box.env, self.cancel, receipts=self.receipts, name="plan")
        self._stack.callback(shell.close)
        shell.start()
        return shell


@pytest.fixture
def shells(box):
    with ExitStack() as stack:
        yield Shells(box, stack)


@pytest.fixture
def run():
    """Runs a block, and gives its result and what it printed."""

    def run(shell, code, **options):
        output = []
        result = shell.run(Job(code, on_output=output.append, **options))
        return result, os.fsdecode(b"".join(output))

    return run


def use_bash(box, program):
    folder = Path(tempfile.mkdtemp(dir=box.root))
    (folder / "bash").symlink_to(Path(program).absolute())
    box.env["PATH"] = f"{folder}:{box.env['PATH']}"


@pytest.fixture
def chosen_bash(box):
    if program := os.environ.get("DIRECTOR_TEST_BASH"):
        use_bash(box, program)


@pytest.fixture(params=["system", "as on 3.2", pytest.param("4.4", marks=pytest.mark.real)])
def bash(request, box, chosen_bash):
    """Also the path for macOS's bash, and the oldest bash that a package registry has."""
    if request.param == "as on 3.2":
        box.env["DIRECTOR_BASH_VERSION"] = "32"
    elif request.param == "4.4":
        use_bash(box, conda("bash-4.4", "bash=4.4") / "bash")


@pytest.fixture
def pretend_ssh(box):
    """Runs the host's side on this machine, for the tests that need no server."""
    program = box.write("../ssh", '#!/bin/sh\nfor last; do :; done\ncd; exec sh -c "$last"\n')
    program.chmod(0o755)
    box.env["DIRECTOR_SSH"] = str(program)


@pytest.fixture(params=["here", "on a host"])
def shell(request, bash, pretend_ssh, shells, box):
    """Either transport, starting in the sandbox's working folder."""
    if request.param == "here":
        return shells.open()
    host = shells.open().on_host("h1")
    host.folder = str(box.cwd)
    host.start()
    return host


@pytest.fixture(scope="module")
def servers():
    with Fleet(2) as fleet:
        yield fleet


@pytest.fixture
def fleet(servers, box):
    servers.reset()
    box.env["DIRECTOR_SSH"] = servers.ssh
    return servers
