"""How a list's cost grows: `python -m bench.lists [FEW MANY]`.

Each item is a folder with a probe, a check, a recorded value and an undo. The step is in the plan itself, or
in a plan that it uses once for each item. A figure is the CPU time of Director and all that it starts.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean

from bench.engine import DIRECTOR, row

STEP = """
```bash observe
test -d "$NAME"
```

```bash
ID=$(mkdir -v "$NAME")
```

```bash verify
test -d "$NAME"
```

> → Live State: `id` = `$ID`.

```bash undo
rmdir "$NAME"
```
"""
HEAD = "# Folders\n\n## 0. Variables\n\n```bash\nNAMES=$(seq -f item%g {items})\n```\n\n"
PLANS = {
    "a step": f"{HEAD}## 1. Folder 🟢 (each: NAME in $NAMES)\n{STEP}",
    "a call": f"{HEAD}## 1. All (each: N in $NAMES)\n\n> **Uses** `one.md` (with `NAME=$N`; for `ID`).\n",
}
USED = (
    "# One folder\n\n## Provisioning Inputs\n\n| Question | Default | Sets |\n|-|-|-|\n"
    f"| Which? | — | `NAME` |\n\n## 1. Folder 🟢\n{STEP}"
)
# Each with whether the folders are there after it.
COMMANDS = {
    "apply": (["apply"], True),
    "a second apply": (["apply"], True),
    "teardown": (["teardown", "--yes"], False),
}


def used() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(plan: str, items: int) -> list[float]:
    """CPU seconds for each command."""
    costs = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "plan.md").write_text(plan.format(items=items))
        (folder / "one.md").write_text(USED)
        for words, is_up in COMMANDS.values():
            before, env = used(), os.environ | {"HOME": name}
            command = [DIRECTOR, *words, "plan.md"]
            done = subprocess.run(command, cwd=folder, env=env, input="", capture_output=True, text=True)
            costs.append(used() - before)
            if done.returncode or len(list(folder.glob("item*"))) != (items if is_up else 0):
                raise SystemExit(f"{words[0]} didn't do the work:\n{(done.stdout + done.stderr)[-2000:]}")
    return costs


def main() -> None:
    # As in any installed copy, the modules are compiled once and not at every start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    few, many = map(int, sys.argv[1:] or (100, 1000))
    measure(PLANS["a call"], 1)
    row("Each item is", "Command", f"{few:,} items", f"{many:,} items", "Ratio", head=True)
    for label, plan in PLANS.items():
        # The machine's speed drifts, so the short runs stand on both sides of the long one.
        runs = [measure(plan, items) for items in (few, few, many, few, few)]
        long = runs.pop(2)
        for command, small, large in zip(COMMANDS, map(mean, zip(*runs, strict=True)), long, strict=True):
            row(label, command, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}x")


if __name__ == "__main__":
    main()
