"""The engine's speed and memory: `python -m bench.engine [--large]`.

The work is N steps, each `touch fN` checked by `test -e fN`. Director, Task, just and one bash script do it
in turn, each in a fresh folder, and a figure is the median of the rounds' ratios to the script. Task and just
come from conda-forge, by micromamba.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

DIRECTOR = str(Path(sys.executable).with_name("director"))


class Cost(NamedTuple):
    seconds: float
    # The peak of the largest process.
    megabytes: float


def row(*cells: str, head: bool = False) -> None:
    """Of a table in docs/benchmarks.md."""
    if head:
        print()
    print(f"| {' | '.join(cells)} |", flush=True)
    if head:
        print("|---" * len(cells) + "|")


def ratio(ratios: list[float], digits: int = 1) -> str:
    return f"{statistics.median(ratios):.{digits}f}x ({min(ratios):.{digits}f}–{max(ratios):.{digits}f})"


def measure(command: list[str], folder: Path) -> Cost:
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Cost(
        time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    )


def repeated(step: str, steps: int) -> str:
    return "".join(map(step.format, range(1, steps + 1)))


def plan_text(steps: int, marker: str) -> str:
    blocks = "```bash\ntouch f{0}\n```\n\n```bash verify\ntest -e f{0}\n```\n\n"
    return "# Files\n\n" + repeated(f"## {{0}}. File {{0}}{marker}\n\n{blocks}", steps)


def with_bash(steps: int, folder: Path) -> list[str]:
    (folder / "work.sh").write_text("set -e\n" + repeated("touch f{0}\ntest -e f{0}\n", steps))
    return ["bash", "work.sh"]


def with_director(marker: str, steps: int, folder: Path) -> list[str]:
    (folder / "plan.md").write_text(plan_text(steps, marker))
    return [DIRECTOR, "apply", "plan.md"]


def with_task(tools: Path, steps: int, folder: Path) -> list[str]:
    calls = repeated("      - task: s{0}\n", steps)
    tasks = repeated("  s{0}:\n    cmds:\n      - touch f{0}\n      - test -e f{0}\n", steps)
    (folder / "Taskfile.yml").write_text(f"version: '3'\ntasks:\n  default:\n    cmds:\n{calls}{tasks}")
    return [str(tools / "task")]


def with_just(tools: Path, steps: int, folder: Path) -> list[str]:
    recipes = repeated("s{0}:\n    touch f{0}\n    test -e f{0}\n", steps)
    (folder / "justfile").write_text(f"all:{repeated(' s{0}', steps)}\n{recipes}")
    return [str(tools / "just")]


def do_work(tool: Callable[[int, Path], list[str]], steps: int) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        cost = measure(tool(steps, Path(name)), Path(name))
        if len(list(Path(name).glob("f*"))) != steps:
            raise SystemExit("the work wasn't done")
        return cost


def compare_tools(tools: Path, sizes: dict[int, int]) -> None:
    rivals = [partial(with_task, tools), partial(with_just, tools)]
    directors = [partial(with_director, marker) for marker in ("", " 🟢")]
    do_work(directors[1], 1)
    row("Steps", "bash", "Task", "just", "Director, plain steps", "🟢 steps", "Peak memory", head=True)
    for steps, count in sizes.items():
        rounds = [[do_work(tool, steps) for tool in (with_bash, *rivals, *directors)] for _ in range(count)]
        row(
            f"{steps:,} ({count} rounds)",
            f"{statistics.median(costs[0].seconds for costs in rounds):.2f} s",
            *(ratio([costs[at].seconds / costs[0].seconds for costs in rounds]) for at in range(1, 5)),
            f"{max(costs[-1].megabytes for costs in rounds):.0f} MB",
        )


def record_values(steps: int) -> Cost:
    step = "## {0}. Value {0} 🟢\n\n```bash\nV{0}=value-{0}\n```\n\n→ Live State: `v{0}` = `$V{0}`\n\n"
    with tempfile.TemporaryDirectory() as name:
        Path(name, "plan.md").write_text(repeated(step, steps))
        return measure([DIRECTOR, "apply", "plan.md"], Path(name))


def compare(label: str, ours: Callable[[], Cost], theirs: Callable[[], Cost], pairs: int) -> None:
    row(f"{label} ({pairs} pairs)", ratio([ours().seconds / theirs().seconds for _ in range(pairs)]))


def other_measures(folder: Path) -> None:
    row("Measure", "Result", head=True)
    values = (partial(record_values, steps) for steps in (1000, 100))
    compare("1,000 steps that each record a value, against 100", *values, pairs=3)

    bare = partial(measure, [sys.executable, "-c", "pass"], folder)
    measure(with_director("", 100, folder), folder)
    status = partial(measure, [DIRECTOR, "status", "plan.md"], folder)
    compare("`status` of a plan with 100 applied steps, against `python -c pass`", status, bare, 21)
    measure([DIRECTOR, "init"], folder)
    compare("`status` of all the shipped plans", partial(measure, [DIRECTOR, "status"], folder), bare, 21)

    (folder / "print.md").write_text(f"## 1. Print 🟡\n\n```bash\nyes {'x' * 99} | head -c {2**30}\n```\n")
    cost = measure([DIRECTOR, "apply", "print.md"], folder)
    row("A step that prints 1 GB", f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB")


def install_rivals() -> Path:
    """In another process, since a child's peak memory starts at that of its parent."""
    install = (
        "from tests.rigs.cache import conda; print(conda('just-1.48-task-3.51', 'just=1.48', 'go-task=3.51'))"
    )
    return Path(subprocess.check_output([sys.executable, "-c", install], text=True).strip())


def main() -> None:
    tools = install_rivals()
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        # Task's time grows with the number of variables, and every program's with the length of PATH.
        os.environ.clear()
        os.environ.update(HOME=home, PATH="/usr/bin:/bin", LANG="C.UTF-8")
        if "--large" in sys.argv:
            compare_tools(tools, {10_000: 1})
            return
        compare_tools(tools, {100: 11, 1000: 3})
        other_measures(Path(folder))


if __name__ == "__main__":
    main()
