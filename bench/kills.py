"""`kill -9` at random moments: `python -m bench.kills [KILLS]`.

Each step of a plan makes a folder whose name only its recorded value knows; every other step has an observe
block. `apply --yes` is killed again and again until it ends: Director alone, its process group, or its
whole tree, in turn. After a teardown, a step that acted twice must have been warned of, and a folder that is
still there must be named in `left_behind`.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import psutil

import director.cli.running
from director.cli.main import main as director
from director.state import events as ev
from director.state.history import history
from director.state.lock import LOCKED
from director.state.model import NEVER_RECORDED
from director.state.plan_file import PlanFile

STEPS = 30


def plan_text() -> str:
    steps, undos = [], []
    for number in range(1, STEPS + 1):
        observe = f'```bash observe\ntest -d "$D{number}"\n```\n\n' * (number % 2)
        action = f"```bash\nD{number}=$(mktemp -d thing-{number}.XXXXXX)\necho {number} >>did\n```"
        steps.append(
            f"## {number}. Thing {number} 🟢\n\n{observe}{action}\n\n→ Live State: `d{number}` = `$D{number}`"
        )
        undos.append(f'### Remove {number} (undoes §{number})\n\n```bash\nrmdir "${{D{number}:?}}"\n```')
    return "\n\n".join(["# Things", *steps, "## Teardown", *undos]) + "\n"


def start(*arguments: str) -> int:
    """In a fork, since importing would otherwise be most of each run, and most kills would land there."""
    if pid := os.fork():
        return pid
    code = 1
    try:
        os.setsid()
        for stream in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        sys.argv = ["director", *arguments]
        director()
    except SystemExit as end:
        code = int(end.code or 0)
    finally:
        os._exit(code)


def wait(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def kill(pid: int, how: str) -> None:
    tree = psutil.Process(pid).children(recursive=True) if how == "tree" else []
    with suppress(ProcessLookupError):
        (os.killpg if how == "group" else os.kill)(pid, signal.SIGKILL)
    for process in tree:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def apply_until_done(chance: random.Random, ways: "cycle[str]", counts: Counter[str]) -> None:
    did = Path("did")
    did.touch()
    for _ in range(100 * STEPS):
        size, pid = did.stat().st_size, start("apply", "plan.md", "--yes")
        while did.stat().st_size == size and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.001)
        time.sleep(chance.random() * 0.02)
        kill(pid, how := next(ways))
        code = wait(pid)
        if code == 0:
            return
        if code not in (-signal.SIGKILL, LOCKED):
            raise SystemExit(f"apply exited {code} in {Path.cwd()}")
        counts[f"kills: {how}"] += code != LOCKED
    raise SystemExit(f"apply never ended in {Path.cwd()}")


def judge(counts: Counter[str]) -> None:
    file = PlanFile(Path("plan.md"))
    events = [event for run in history(file) for event in run.events or ()]
    problems = (event.message for event in events if isinstance(event, ev.Problem))
    warned = Counter(message.split()[1] for message in problems if "may act twice" in message)
    for step, times in Counter(Path("did").read_text().split()).items():
        counts["repeats"] += times - 1
        counts["UNWARNED repeats"] += max(times - 1 - warned[step], 0)
    for folder in Path().glob("thing-*"):
        step = folder.stem.removeprefix("thing-")
        named = {entry.values.get(f"d{step}") for entry in file.state.left_behind}
        counts["orphans"] += 1
        counts["UNNAMED orphans"] += not named & {folder.name, NEVER_RECORDED}


def main() -> None:
    wanted, counts = int(sys.argv[1]) if sys.argv[1:] else 1000, Counter[str]()
    chance, ways = random.Random(1), cycle(["alone", "group", "tree"])
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOME"] = home
        while sum(count for name, count in counts.items() if name.startswith("kills")) < wanted:
            os.chdir(tempfile.mkdtemp(dir=home))
            Path("plan.md").write_text(plan_text())
            apply_until_done(chance, ways, counts)
            if code := wait(start("teardown", "plan.md", "--yes")):
                raise SystemExit(f"teardown exited {code}:\n{Path('plan.md').read_text()}")
            judge(counts)
    for name, count in sorted(counts.items()):
        print(f"{name:18} {count}")
    sys.exit(bool(counts["UNWARNED repeats"] or counts["UNNAMED orphans"]))


if __name__ == "__main__":
    main()
