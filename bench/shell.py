"""What a block costs, and how that grows with the plan's state: `python -m bench.shell`.

The shell is driven directly, with receipts on. Each figure is the median of three, in CPU time, which counts
this process and every bash.
"""

import os
import resource
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.engine import ratio, row
from director.common.cancel import Cancel
from director.shell.shell import Job, Shell, shell_environment

STATE = "".join(f'V{n}="value number {n}"\nf{n}() {{\n  echo "$V{n}" | tr a b\n}}\n' for n in range(200))


def cpu() -> float:
    usages = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def work(first: str, block: str, count: int, keep: str = "", *, acts: bool = True) -> float:
    """CPU seconds for `count` blocks, each with its number in place of `#`, after the first."""
    cancel = Cancel()
    with tempfile.TemporaryDirectory() as name:
        shell = Shell(Path(name), shell_environment(os.environ), cancel, receipts=Path(name, "receipts"))
        used = cpu()
        shell.run(Job(first))
        for number in map(str, range(count)):
            kept = (keep.replace("#", number),) if keep else ()
            job = Job(block.replace("#", number), receipt=number if acts else "", keep=kept)
            if shell.run(job).exit_code:
                raise SystemExit(f"{block} failed")
        # Only a process that has ended is counted.
        shell.close()
    cancel.close()
    return cpu() - used


def compare(label: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    row(label, ratio([ours() / theirs() for _ in range(3)]))


def main() -> None:
    work(":", ":", 10)
    row("Block", "CPU time", head=True)
    for label, block, acts in (
        ("`test -d .`, as a check", "test -d .", False),
        ("`echo N`, in a subshell", "echo #", True),
        ("`touch fN`, in place of its subshell", "touch f#", True),
        ("`touch fN; touch gN`", "touch f#; touch g#", True),
    ):
        milliseconds = statistics.median(work(":", block, 500, acts=acts) * 2 for _ in range(3))
        row(label, f"{milliseconds:.1f} ms")
    compare(
        "2,000 that each record a new variable, against 200",
        *(partial(work, ":", "NEW#=value#", count, "NEW#") for count in (2000, 200)),
    )
    for label, block in (
        ("One with 200 variables and 200 functions set, against none", "echo #"),
        ("The same, if it uses `eval`", "eval echo #"),
    ):
        compare(label, *(partial(work, first, block, 500) for first in (STATE, ":")))


if __name__ == "__main__":
    main()
