"""What a block costs, and how that grows with the plan's state: `python -m bench.shell`.

The shell is driven directly, with receipts on. Each figure is the median of paired ratios of CPU time, which
counts this process and every bash.
"""

import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from director.common.cancel import Cancel
from director.shell.shell import Job, Shell, shell_environment

STATE = "".join(f'V{n}="value number {n}"\nf{n}() {{\n  echo "$V{n}" | tr a b\n}}\n' for n in range(200))


def cpu() -> float:
    usages = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def work(first: str, block: str, count: int, keep: str = "") -> tuple[float, float]:
    """CPU seconds and seconds for `count` blocks, each with its number in place of `#`, after the first."""
    cancel = Cancel()
    with tempfile.TemporaryDirectory() as name:
        shell = Shell(Path(name), shell_environment(os.environ), cancel, receipts=Path(name, "receipts"))
        used, started = cpu(), time.perf_counter()
        shell.run(Job(first))
        for number in map(str, range(count)):
            kept = (keep.replace("#", number),) if keep else ()
            if shell.run(Job(block.replace("#", number), receipt=number, keep=kept)).exit_code:
                raise SystemExit(f"{block} failed")
        # Only a process that has ended is counted.
        shell.close()
    cancel.close()
    return cpu() - used, time.perf_counter() - started


def compare(
    label: str, ours: Callable[[], tuple[float, float]], theirs: Callable[[], tuple[float, float]]
) -> None:
    runs = [(ours(), theirs()) for _ in range(3)]
    ratios = sorted(one[0] / other[0] for one, other in runs)
    used, base = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
    print(
        f"{label:58} {ratios[1]:5.1f}x ({ratios[0]:.1f}–{ratios[-1]:.1f})  {used:.3f} s against {base:.3f} s"
    )


def main() -> None:
    work(":", ":", 10)
    used, seconds = work(":", "test -n #", 1000)
    print(f"a block that does nothing: {used:.2f} ms of CPU, {seconds:.2f} ms")
    for block in ("echo # | grep -q . && echo $(echo #)", "[ -e /nothing/# ] && :"):
        used, seconds = work(":", block, 500)
        print(f"{block}: {used * 2:.2f} ms of CPU, {seconds * 2:.2f} ms")
    compare(
        "2,000 blocks that each record a new variable, against 200",
        *(partial(work, ":", "NEW#=value#", count, "NEW#") for count in (2000, 200)),
    )
    for label, block in (("a block", "test -n #"), ("a block that uses eval", "eval test -n #")):
        compare(
            f"{label}, 200 variables and functions set",
            *(partial(work, first, block, 500) for first in (STATE, ":")),
        )


if __name__ == "__main__":
    main()
