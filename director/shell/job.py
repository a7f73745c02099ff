"""What a shell is asked to run, and what it answers."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from director.common.errors import DirectorError


class Job(NamedTuple):
    code: str
    timeout: float | None = None
    on_output: Callable[[bytes], None] = lambda _: None
    on_second: Callable[[], None] = lambda: None
    tty: bool = False
    # Variables that win over the block's own assignments, from the next command on.
    pinned: Mapping[str, str] = {}
    # A check or an observe block, in which some failures count that `set -e` lets by.
    strict: bool = False
    # The key to leave a receipt under, unique to the attempt.
    receipt: str = ""
    # The variables whose final values the receipt holds, unless one has a secret in it.
    keep: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    # On a host's shell: run on this machine, with that host's variables.
    local: bool = False
    sudo: bool = False
    sudo_password: str | None = None
    # The prompts of a tty block, each with its reply.
    answers: tuple[tuple[str, str], ...] = ()
    # False gives a tty block a pseudo-terminal but no keyboard.
    attended: bool = True


class Result(NamedTuple):
    exit_code: int
    timed_out: bool
    # It was signalled, so it may not have finished.
    interrupted: bool
    # False when the block ended without sending its variables back, as under `exec` or SIGKILL.
    state_read: bool
    folder: str
    # What the block had tried to assign to each pinned variable.
    overridden: dict[str, str]
    # A command that a strict block didn't find, where its exit code may not show that.
    missing: str = ""
    # Why the outcome is unknown: the host couldn't be reached, or the connection dropped or went silent.
    lost: str = ""
    # False if it certainly never began.
    started: bool = True
    # sudo wanted a password, and was given none or a wrong one. Nothing ran.
    needs_password: bool = False


class Receipt(NamedTuple):
    """What became of a block whose result Director never saw. Started, with no exit code: its shell died."""

    started: bool
    exit_code: int | None
    timed_out: bool
    values: dict[str, str]


class Unreachable(DirectorError):
    """A host that can't be reached, or has stopped answering."""
