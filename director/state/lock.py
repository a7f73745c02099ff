"""One run per plan. The operating system holds the lock, so a dead process never leaves it stuck.

There are two lock files. The one in `.director/` is seen by every user of the folder. The one in the
user's data folder holds when `.director/` is deleted during a run, as `git clean` would do.
"""

import getpass
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from director.common.locks import Locked, is_locked, locked
from director.host.paths import data_dir, private_dir
from director.plan.diagnostics import Diagnostic, Refusal
from director.state.plan_file import PlanFile

LOCKED = 4
# A killed run's shell takes a moment to notice and let go, and `status` holds the lock for an instant.
_PATIENCE = 0.25
# The holder that others wait for. Nobody asked for its run just now, so it must not make theirs fail.
WATCH = "watch"


def whoami() -> str:
    """`user@host`, after the label that DIRECTOR_ACTOR gives a script or an agent."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"uid{os.getuid()}"
    actor = os.environ.get("DIRECTOR_ACTOR", "").strip()
    return f"{f'{actor} as ' if actor else ''}{user}@{os.uname().nodename}"


@contextmanager
def hold_lock(
    file: PlanFile, verb: str, waiting: Callable[[], None] | None = lambda: None
) -> Iterator[list[int]]:
    """Gives the lock's descriptors. A child that inherits them keeps the lock, even if this process dies.

    `waiting` is called again and again while the watch has the lock. With None there is no such wait.
    """
    with ExitStack() as held:

        def hold(path: Path) -> int:
            while True:
                try:
                    return held.enter_context(_hold(path, verb))
                except Locked as busy:
                    if not (waiting and busy.note.partition(" ")[2].startswith(f"`director {WATCH}`")):
                        raise _locked(file, busy.note) from None
                waiting()

        try:
            file.make_folder()
            descriptors = [hold(file.folder / f"{file.path.name}.lock")]
        except OSError as error:
            message = f"the journal in {file.folder} can't be written: {error.strerror}"
            fix = "Free some space or mend its permissions."
            raise Refusal(Diagnostic(message, fix, file.name)) from None
        # A user with no home folder still has the first.
        with suppress(OSError):
            private_dir(user_lock(file).parent)
            descriptors.append(hold(user_lock(file)))
        yield descriptors


def user_lock(file: PlanFile) -> Path:
    """It holds even if `.director/` is deleted meanwhile."""
    return data_dir("locks") / hashlib.sha256(os.fsencode(str(file.path).casefold())).hexdigest()[:24]


def is_held(file: PlanFile) -> bool:
    return is_locked(file.folder / f"{file.path.name}.lock", shared=True)


def name_shell(descriptors: Sequence[int], pid: int) -> None:
    """Add the shell that shares the lock, so that it can be named if it outlives this process."""
    for descriptor in descriptors:
        with suppress(OSError):
            os.write(descriptor, f"{pid}\n".encode())


@contextmanager
def _hold(path: Path, verb: str) -> Iterator[int]:
    with locked(path, seconds=_PATIENCE) as descriptor:
        with suppress(OSError):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, f"{os.getpid()} `director {verb}` by {whoami()}\n".encode())
        yield descriptor


def _locked(file: PlanFile, note: str) -> Refusal:
    import psutil

    holder, *shells = note.splitlines() or [""]
    pid, _, what = holder.partition(" ")
    message = f"the plan is locked by {what or 'another run'}, pid {pid or 'unknown'}"
    fix = "Wait for that run to end."
    if pid.isdecimal() and shells and not psutil.pid_exists(int(pid)):
        message += (
            f". That run was killed, but its last block is still going, under the shell with pid {shells[-1]}"
        )
        fix = "Wait for the block to end, or end that shell's child process."
    return Refusal(Diagnostic(message, fix, file.name), exit_code=LOCKED)
