"""A real systemd user manager, in a cgroup and a mount namespace of its own. It needs root."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.rigs.cache import debian
from tests.rigs.sandbox import wait_for

# systemd wants to see that it booted the machine, and a cgroup tree whose root is its own.
START = """
echo $$ >"$1/cgroup.procs"
exec unshare --mount --cgroup sh -ec '
  mount -t tmpfs tmpfs /run
  mkdir -p /run/systemd/system
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mkdir /sys/fs/cgroup/user
  echo $$ >/sys/fs/cgroup/user/cgroup.procs
  exec /lib/systemd/systemd --user'
"""


@contextmanager
def real_systemd(box):
    """Gives the sandbox the manager. It has the sandbox's HOME, so it is among `box.processes()`."""
    if sys.platform != "linux" or os.getuid():
        pytest.skip("a systemd of the test's own needs Linux and root")
    debian("systemctl", "systemd")
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    hierarchy = next(fields[1] for fields in mounts if fields[2] == "cgroup2")
    # Not under the test's own folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="director-systemd-") as runtime:
        (cgroup := Path(hierarchy, Path(runtime).name)).mkdir()
        box.env["XDG_RUNTIME_DIR"] = runtime
        with (log := box.root / "systemd.log").open("w") as output:
            manager = box.start("sh", "-ec", START, "sh", cgroup, stdout=output)

        def answers():
            assert manager.poll() is None, log.read_text()
            return box.run("systemctl", "--user", "show-environment", code=None).returncode == 0

        try:
            wait_for(answers, "systemd")
            yield manager
        finally:
            # It stops its units before it exits.
            manager.terminate()
            try:
                manager.wait(60)
            except subprocess.TimeoutExpired:
                (cgroup / "cgroup.kill").write_text("1")
            wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "its cgroup to empty")
            for folder, _, _ in os.walk(cgroup, topdown=False):
                Path(folder).rmdir()
