"""The engine's speed and memory: `python -m bench.engine [--large]`.

The work is N steps, each `touch fN` checked by `test -e fN`. Director and one bash script do it in turn,
each in a fresh folder, and the figure is the median of the paired ratios.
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

DIRECTOR = str(Path(sys.executable).with_name("director"))


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak memory in MB of the largest process."""
    started = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def plan_text(steps: int, marker: str) -> str:
    step = "## {0}. File {0}{1}\n\n```bash\ntouch f{0}\n```\n\n```bash verify\ntest -e f{0}\n```\n\n"
    return "# Files\n\n" + "".join(step.format(number, marker) for number in range(1, steps + 1))


def do_work(steps: int, marker: str | None) -> tuple[float, float]:
    """With Director, or with bash when `marker` is None."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if marker is None:
            lines = (f"touch f{number}\ntest -e f{number}\n" for number in range(1, steps + 1))
            (folder / "work.sh").write_text("set -e\n" + "".join(lines))
        else:
            (folder / "plan.md").write_text(plan_text(steps, marker))
        result = measure(["bash", "work.sh"] if marker is None else [DIRECTOR, "apply", "plan.md"], folder)
        if len(list(folder.glob("f*"))) != steps:
            raise SystemExit("the work wasn't done")
        return result


def record_values(steps: int) -> tuple[float, float]:
    step = "## {0}. Value {0} 🟢\n\n```bash\nV{0}=value-{0}\n```\n\n→ Live State: `v{0}` = `$V{0}`\n\n"
    with tempfile.TemporaryDirectory() as name:
        Path(name, "plan.md").write_text("".join(map(step.format, range(1, steps + 1))))
        return measure([DIRECTOR, "apply", "plan.md"], Path(name))


def compare(
    label: str, ours: Callable[[], tuple[float, float]], theirs: Callable[[], tuple[float, float]], pairs: int
) -> None:
    runs = [(ours(), theirs()) for _ in range(pairs)]
    ratios = sorted(a[0] / b[0] for a, b in runs)
    seconds, base = (statistics.median(run[side][0] for run in runs) for side in (0, 1))
    print(
        f"{label:28} {statistics.median(ratios):5.1f}x ({ratios[0]:.1f}–{ratios[-1]:.1f}, {pairs} pairs)"
        f"  {seconds:7.3f} s against {base:.3f} s  {max(a[1] for a, _ in runs):4.0f} MB"
    )


def main() -> None:
    # As in any installed copy, the modules are compiled once and not at every start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    home = tempfile.TemporaryDirectory()
    os.environ["HOME"] = home.name
    do_work(1, "")
    sizes = {100: 11, 1000: 5} | ({10_000: 3} if "--large" in sys.argv else {})
    for steps, pairs in sizes.items():
        for label, marker in (("", ""), (", each 🟢 (synced)", " 🟢")):
            compare(
                f"{steps} steps{label}", partial(do_work, steps, marker), partial(do_work, steps, None), pairs
            )
    compare("2,000 values against 200", partial(record_values, 2000), partial(record_values, 200), 3)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        bare = partial(measure, [sys.executable, "-c", "pass"], folder)
        (folder / "plan.md").write_text(plan_text(100, ""))
        measure([DIRECTOR, "apply", "plan.md"], folder)
        compare(
            "status, 100 applied steps", partial(measure, [DIRECTOR, "status", "plan.md"], folder), bare, 21
        )
        measure([DIRECTOR, "init"], folder)
        compare("status, every shipped plan", partial(measure, [DIRECTOR, "status"], folder), bare, 21)

        for size in (2**20, 2**30):
            (folder / f"{size}.md").write_text(
                f"## 1. Print 🟡\n\n```bash\nyes {'x' * 99} | head -c {size}\n```\n"
            )
            seconds, memory = measure([DIRECTOR, "apply", f"{size}.md"], folder)
            print(f"a step that prints {size >> 20} MB: {seconds:.1f} s, {memory:.0f} MB")


if __name__ == "__main__":
    main()
