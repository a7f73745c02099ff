"""What a shell is asked to run, and what it answers."""

import signal
from collections.abc import Callable, Mapping
from typing import NamedTuple

from director.common.errors import DirectorError
from director.shell.failure import Failure, Where
from director.shell.state import Entry, Key


class Job(NamedTuple):
    code: str
    timeout: float | None = None
    on_output: Callable[[bytes], None] = lambda _: None
    on_second: Callable[[], None] = lambda: None
    tty: bool = False
    # Variables that win over the block's own assignments, from the next command on.
    pinned: Mapping[str, str] = {}
    # A check or an observe block, whose last question gives its verdict even as a guard.
    strict: bool = False
    # The key to leave a receipt under, unique to the attempt.
    receipt: str = ""
    # The variables whose final values the receipt holds, unless one has a secret in it.
    keep: tuple[str, ...] = ()
    # The values known to be secrets. A `sudo` block is sent only those that it can reach.
    secrets: tuple[str, ...] = ()
    # On a host's shell: run on this machine, with that host's variables.
    local: bool = False
    sudo: bool = False
    sudo_password: str | None = None
    # The prompts of a tty block, each with its reply.
    answers: tuple[tuple[str, str], ...] = ()
    # False gives a tty block a pseudo-terminal but no keyboard.
    attended: bool = True
    # Hears of each value that `director secret get` gives the block, before any output that could hold it.
    on_secret: Callable[[str], None] = lambda _: None
    # Takes what the block has set, in place of the shell that runs it.
    on_change: Callable[[Key, Entry | None], None] | None = None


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
    # A program that wasn't found in a pipe, in a substitution or behind a `!`. The exit code is then 127.
    missing: str = ""
    # Why the outcome is unknown: the host couldn't be reached, or the connection dropped or went silent.
    lost: str = ""
    # False if it certainly never began.
    started: bool = True
    # sudo wanted a password, and was given none or a wrong one. Nothing ran.
    needs_password: bool = False
    # The command that gave the exit code. None if the block passed, was stopped, or called `exit` itself.
    failure: Failure | None = None

    @property
    def met_empty_value(self) -> bool:
        """An empty value beside a `/` stopped it, so its exit code is no answer."""
        return bool(self.failure and self.failure.where is Where.BESIDE_SLASH)

    def complaint(self, job: Job, fence: int | None) -> str:
        """Why the block failed, ready to show; empty if it didn't.

        `fence` is the line of its fence in the file, or None if the job's code is not the block's own.
        """
        code, failure = self.exit_code, self.failure
        if self.timed_out:
            return f"timed out after {job.timeout:g} s"
        if not code:
            return ""
        what = failure.describe(fence) if failure and fence is not None else f"exit {code}"
        if self.missing and fence is None:
            return f"exit {code}: the command `{self.missing}` was not found"
        if code in (126, 127):
            return f"{what}: a command {'was not found' if code == 127 else 'could not be run'}"
        if 128 < code < 128 + signal.NSIG:
            return f"{what}: ended by signal {code - 128}"
        # Nobody wants to allow a check's plain no.
        says_no = failure and job.strict and (failure.where is Where.ALONE or not failure.exit_code)
        return f"{what} ({failure.advice})" if failure and fence is not None and not says_no else what


class Receipt(NamedTuple):
    """What became of a block whose result Director never saw. Started, with no exit code: its shell died."""

    started: bool
    exit_code: int | None
    timed_out: bool
    values: dict[str, str]


class Unreachable(DirectorError):
    """A host that can't be reached, or has stopped answering."""
