"""Starting ssh so that the user's own ssh settings change no result, and logging in a few at a time."""

import os
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from director.common.cancel import Cancel
from director.common.text import printable
from director.shell.job import Unreachable

_OPTIONS = (
    "BatchMode=yes",
    "RemoteCommand=none",
    # As the master of a shared connection, we would end other people's sessions with our own.
    "ControlMaster=no",
    # A forward's port may be taken by the user's own session, or by our connection to another host.
    "ExitOnForwardFailure=no",
    # These notice a dead connection while no block runs. Through a shared ControlMaster they do nothing, so
    # the host also answers our own heartbeats.
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
)
# By default sshd drops logins past ten at once (MaxStartups), and a jump host sees all of ours.
_logins = threading.Semaphore(8)
_DROPPED = re.compile(r"(?:kex|ssh)_exchange_identification|Connection (?:closed|reset) by")
_FOR_GOOD = re.compile(r"forwarding failed|refused|Permission denied|Host key|resolve|timed out")

# A line of the log of `ssh -v`. The ssh that leads through a jump host writes it where our reports arrive.
DEBUG_LINE = re.compile(rb"debug[123]: [^\n\0]*\r\n")


class Busy(Unreachable):
    """The server dropped the login without a reason, as it does when it has too many at once."""


def ssh_command(env: Mapping[str, str], *, shares: bool) -> list[str]:
    options = _OPTIONS if shares else (*_OPTIONS, "ControlPath=none")
    program = shlex.split(env.get("DIRECTOR_SSH", "")) or ["ssh"]
    return [*program, "-e", "none", *(word for option in options for word in ("-o", option))]


@contextmanager
def turn(cancel: Cancel) -> Iterator[None]:
    """A turn lasts two seconds at most, so that hosts which never answer don't hold up the rest."""
    while not _logins.acquire(timeout=0.1):
        cancel.check()
    once = threading.Lock()

    def release() -> None:
        if once.acquire(blocking=False):
            _logins.release()

    timer = threading.Timer(2, release)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        release()


@contextmanager
def log_file() -> Iterator[Path]:
    """For ssh's own messages, which would otherwise land in the middle of a report."""
    descriptor, name = tempfile.mkstemp(prefix="director-ssh-")
    os.close(descriptor)
    try:
        yield Path(name)
    finally:
        Path(name).unlink()


def start(command: list[str], host: str, env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    pipe = subprocess.PIPE
    try:
        # In a session of its own, or Ctrl-C would end ssh before the host could be told.
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, env=env, start_new_session=True
        )
    except OSError as error:
        raise cannot_start(host, env, error) from None


def cannot_start(host: str, env: Mapping[str, str], error: Exception) -> Unreachable:
    fix = "Check DIRECTOR_SSH" if env.get("DIRECTOR_SSH") else "Install OpenSSH's client"
    return Unreachable(f"can't start ssh for {host}: {error}. {fix}.")


def refusal(host: str, said: bytes, reason: str = "") -> Unreachable:
    """The error for a login that failed, from what ssh and the host said."""
    lines = printable(DEBUG_LINE.sub(b"", said).decode(errors="replace")).strip().splitlines()
    lines = [line.strip() for line in lines if not re.match("debug[123]: |OpenSSH_", line)]
    text = "\n".join(lines)
    kind = Busy if not reason and _DROPPED.search(text) and not _FOR_GOOD.search(text) else Unreachable
    reason = reason or " ".join(lines[-2:]).removeprefix("ssh: ").rstrip(".") or "ssh ended without a word"
    return kind(
        f"can't reach {host}: {reason}. Check that `ssh {host} bash --version` works with no question asked."
    )
