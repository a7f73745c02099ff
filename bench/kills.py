"""Signals at random moments: `python -m bench.kills [KILLS]`.

Each step of a plan makes a folder whose name only its recorded value knows; every other step has an observe
block. `apply --yes` is cut off again and again until it ends. The ways take turns: `kill -9` of Director
alone, of its process group and of its whole tree; and a signal to its shell, to a block's process group and
to one process of a block. A step that acted twice must have been warned of, and a folder that is still there
after a teardown must be named in `left_behind`.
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
from bench.engine import row
from director.cli.main import main as director
from director.state import events as ev
from director.state.history import history
from director.state.lock import LOCKED
from director.state.model import NEVER_RECORDED
from director.state.plan_file import PlanFile

STEPS = 30
DIRECTOR_WAYS = ("alone", "group", "tree")
BLOCK_WAYS = ("shell", "block", "process")
SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
# An action pauses before and after its folder's name is assigned, and says which process to signal.
PAUSE = "sh -c 'echo $$ >>pauses; exec sleep 0.02'"


def plan_text() -> str:
    steps, undos = [], []
    for number in range(1, STEPS + 1):
        observe = f'```bash observe\ntest -d "$D{number}"\n```\n\n' * (number % 2)
        action = f"```bash\nD{number}=$(mktemp -d thing-{number}.XXXXXX && {PAUSE})\n{PAUSE}\n```"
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


def signal_block(pid: int, how: str, chance: random.Random) -> None:
    with suppress(psutil.NoSuchProcess, ProcessLookupError, LookupError, ValueError):
        pause = psutil.Process(int(Path("pauses").read_text().split()[-1]))
        line = [pause.pid, *(parent.pid for parent in pause.parents())]
        # If the pause is over, its process is gone, or is no longer one of this run's.
        *block, shell = line[: line.index(pid)]
        number = chance.choice(SIGNALS)
        if how == "block":
            os.killpg(block[-1], number)
        else:
            os.kill(shell if how == "shell" else chance.choice(block), number)


def has_ended(pid: int) -> bool:
    return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def wait_for_an_action(pid: int, chance: random.Random) -> None:
    """And then a little longer, so that the signal lands anywhere in this step or the next."""
    size = Path("pauses").stat().st_size
    while Path("pauses").stat().st_size == size and not has_ended(pid):
        time.sleep(0.001)
    time.sleep(chance.random() * 0.05)


def apply_until_done(chance: random.Random, ways: "cycle[str]", counts: Counter[str]) -> None:
    Path("pauses").touch()
    for _ in range(100 * STEPS):
        pid, how = start("apply", "plan.md", "--yes"), next(ways)
        wait_for_an_action(pid, chance)
        if how in DIRECTOR_WAYS:
            kill(pid, how)
        # The block may have ended by then.
        while how in BLOCK_WAYS and not has_ended(pid):
            signal_block(pid, how, chance)
            wait_for_an_action(pid, chance)
        code = wait(pid)
        if code == 0:
            return
        if code not in (-signal.SIGKILL if how in DIRECTOR_WAYS else 1, LOCKED):
            raise SystemExit(f"apply exited {code} after `{how}`:\n{Path('plan.md').read_text()}")
        counts["kills"] += code != LOCKED
    raise SystemExit(f"apply never ended in {Path.cwd()}")


def folders() -> dict[str, set[str]]:
    """By the step that made them."""
    found: dict[str, set[str]] = {}
    for folder in Path().glob("thing-*"):
        found.setdefault(folder.stem.removeprefix("thing-"), set()).add(folder.name)
    return found


def count_repeats(counts: Counter[str]) -> None:
    events = [event for run in history(PlanFile(Path("plan.md"))) for event in run.events or ()]
    problems = (event.message for event in events if isinstance(event, ev.Problem))
    warned = Counter(message.split()[1] for message in problems if "may act twice" in message)
    for step, names in folders().items():
        counts["repeats"] += len(names) - 1
        counts["UNWARNED repeats"] += max(len(names) - 1 - warned[step], 0)


def count_orphans(counts: Counter[str]) -> None:
    """An entry whose value was never recorded accounts for one folder of its step."""
    entries = PlanFile(Path("plan.md")).state.left_behind
    for step, names in folders().items():
        named = [entry.values.get(f"d{step}", "") for entry in entries]
        counts["orphans"] += len(names)
        counts["UNNAMED orphans"] += max(len(names.difference(named)) - named.count(NEVER_RECORDED), 0)


def main() -> None:
    wanted, counts = int(sys.argv[1]) if sys.argv[1:] else 150, Counter[str]()
    chance, ways = random.Random(1), cycle(DIRECTOR_WAYS + BLOCK_WAYS)
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOME"] = home
        while counts["kills"] < wanted:
            os.chdir(tempfile.mkdtemp(dir=home))
            Path("plan.md").write_text(plan_text())
            apply_until_done(chance, ways, counts)
            count_repeats(counts)
            if code := wait(start("teardown", "plan.md", "--approve", "teardown,unsure")):
                raise SystemExit(f"teardown exited {code}:\n{Path('plan.md').read_text()}")
            count_orphans(counts)
    heads = "Times that a step acted again", "Of those, unwarned", "Folders left after teardown"
    row("Runs cut off", *heads, "Of those, unnamed", head=True)
    names = "kills", "repeats", "UNWARNED repeats", "orphans", "UNNAMED orphans"
    row(*(str(counts[name]) for name in names))
    sys.exit(bool(counts["UNWARNED repeats"] or counts["UNNAMED orphans"]))


if __name__ == "__main__":
    main()
