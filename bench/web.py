"""`director verify` of plans/web.local.md, against another checkout's Director and its own copy of the plan.

Run: .venv/bin/python -m bench.web OTHER_CHECKOUT

The two take turns, and the figure is the median of the pairs' ratios.
"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.rigs.sandbox import BIN, ROOT, Sandbox, free_port

PAIRS = 21
PLAN = "web.local.md"


def served(stack, checkout, commands):
    box = stack.enter_context(Sandbox(stack.enter_context(tempfile.TemporaryDirectory())))
    box.env["PATH"] = box.env["PATH"].replace(str(BIN), str(commands))
    box.write(PLAN, (checkout / "plans" / PLAN).read_text())
    box.run("director", "apply", PLAN, f"--set=PORT={free_port()}")
    return box


def cost(box):
    """Seconds on the clock, and of CPU."""
    began, before = time.perf_counter(), sum(os.times()[2:4])
    box.run("director", "verify", PLAN)
    return time.perf_counter() - began, sum(os.times()[2:4]) - before


def main():
    other = Path(sys.argv[1]).resolve()
    with ExitStack() as stack:
        ours, theirs = served(stack, ROOT, BIN), served(stack, other, other / ".venv/bin")
        pairs = [(cost(ours), cost(theirs)) for _ in range(PAIRS)]
    for index, measure in enumerate(("on the clock", "of CPU")):
        ratio = statistics.median(mine[index] / others[index] for mine, others in pairs)
        seconds = statistics.median(mine[index] for mine, _ in pairs)
        print(f"{seconds * 1000:.0f} ms {measure}: {ratio:.2f} of the other's")


if __name__ == "__main__":
    main()
