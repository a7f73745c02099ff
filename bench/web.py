"""A day's commonest commands, against a release: `python -m bench.web [COMMIT]`.

Each Director has applied its own plans/web.local.md, so there is nothing left to do. The two take turns, on
the same Python and libraries, and a figure is the median of the pairs' ratios.
"""

import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from contextlib import ExitStack
from pathlib import Path

from bench.engine import ratio, row
from tests.rigs.sandbox import BIN, ROOT, Sandbox, free_port

RELEASE = "a441ac1"
PAIRS = 15
PLAN = "web.local.md"


def unpack(commit, folder):
    """That commit's tree, with a virtual environment that borrows this one's libraries."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    venv.create(folder / ".venv", symlinks=True)
    [packages] = folder.glob(".venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(f"{folder}\n{sysconfig.get_path('purelib')}\n")
    launcher = Path(shutil.copy(BIN / "director", folder / ".venv/bin"))
    launcher.write_text(launcher.read_text().replace(str(BIN), str(launcher.parent)))
    return folder


def served(stack, checkout):
    box = stack.enter_context(Sandbox(stack.enter_context(tempfile.TemporaryDirectory())))
    box.env["PATH"] = box.env["PATH"].replace(str(BIN), str(checkout / ".venv/bin"))
    box.write(PLAN, (checkout / "plans" / PLAN).read_text())
    box.run("director", "apply", PLAN, f"--set=PORT={free_port()}")
    return box


def cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def cost(box, verb):
    """Seconds on the clock, and of CPU."""
    began, used = time.perf_counter(), cpu()
    box.run("director", verb, PLAN)
    return time.perf_counter() - began, cpu() - used


def main():
    commit = sys.argv[1] if sys.argv[1:] else RELEASE
    row("Command", "Time", f"Against `{commit}`", "In CPU time", head=True)
    with ExitStack() as stack:
        release = unpack(commit, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        ours, theirs = served(stack, ROOT), served(stack, release)
        for verb in ("apply", "verify", "status"):
            pairs = [(cost(ours, verb), cost(theirs, verb)) for _ in range(PAIRS)]
            seconds = sorted(mine[0] for mine, _ in pairs)[PAIRS // 2]
            ratios = (ratio([mine[at] / other[at] for mine, other in pairs], digits=2) for at in (0, 1))
            row(f"`{verb}`", f"{seconds * 1000:.0f} ms", *ratios)


if __name__ == "__main__":
    main()
