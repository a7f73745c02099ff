"""Watching and stopping a service's process, whichever manager started it."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from director.common.retry import wait_until
from director.host.errors import HostError
from director.host.services import identity, logs

if TYPE_CHECKING:
    import psutil

STOP_SECONDS = 20
START_SECONDS = 120
BUSY_SECONDS = 15


def watch_start(folder: Path, port: int | None, settle: float, failure: Callable[[], str | None]) -> int:
    """Wait until a newly launched service is plainly up, and return its pid.

    `failure` gives the manager's own reason if it could not launch it at all.
    """
    deadline = time.monotonic() + START_SECONDS
    while not wait_until(lambda: identity.noted(folder), 1):
        if (reason := failure()) and not identity.noted(folder):
            raise HostError(f"could not be started: {reason}")
        if time.monotonic() > deadline:
            raise HostError(f"was not started within {START_SECONDS} s")
    first = identity.noted(folder)
    began = busy = time.monotonic()
    work = 0.0
    while (pid := identity.running_pid(folder)) and identity.noted(folder) == first:
        now = time.monotonic()
        if port:
            if listens(pid, port):
                return pid
            if now - began > START_SECONDS:
                raise HostError(f"did not listen on port {port} within {START_SECONDS} s")
        else:
            # A program can spend seconds on its imports before it finds out that it must exit.
            if (so_far := _cpu_seconds(pid)) != work or so_far is None:
                work, busy = so_far or work, now
            if now - began >= settle and (now - busy >= settle / 4 or now - began > BUSY_SECONDS):
                return pid
        time.sleep(min(0.05 + (now - began) / 10, 0.25))
    raise HostError("exited as soon as it started")


def stop(folder: Path) -> None:
    """End the service and its workers, and wait for its log to be complete."""
    import psutil

    process = identity.noted(folder)
    if not process:
        return
    members: set[psutil.Process] = set()
    for number, seconds in ((signal.SIGTERM, STOP_SECONDS), (signal.SIGKILL, 5)):
        signalled: set[psutil.Process] = set()
        deadline = time.monotonic() + seconds
        # Looked for again once they have ended, since one may have started another meanwhile.
        while members := {*_living(members), *_members(folder, *process)}:
            for member in members - signalled:
                # psutil checks the start time first, so a reused pid is never signalled.
                with suppress(psutil.Error):
                    member.send_signal(number)
            signalled |= members
            if not wait_until(lambda: not _living(members), deadline - time.monotonic()):
                break
    if left := _living(members):
        raise HostError(f"process {left[0].pid} would not stop, even when killed; it may be stuck on a disk")
    wait_until(lambda: not logs.is_kept(folder), 5)
    identity.forget(folder)


def has_workers(folder: Path) -> bool:
    process = identity.noted(folder)
    return bool(process and _members(folder, *process))


def _members(folder: Path, pid: int, start: str) -> list["psutil.Process"]:
    """The service's process group, and whatever else carries its mark."""
    import psutil

    group, marked, is_ours = [], [], identity.started(pid) == start or logs.is_kept(folder)
    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if each.pid == os.getpid() or each.uids().real != os.getuid():
                continue
            in_group = os.getpgid(each.pid) == pid
            group += [each] if in_group else []
            variables = each.environ()
            # What a plan started belongs to that plan, even if this service ran the plan.
            if variables.get(identity.MARK) == str(folder) and "DIRECTOR_PLAN" not in variables:
                marked.append(each)
            is_ours = is_ours or (in_group and variables.get("DIRECTOR_SERVICE") == folder.name)
    # With the leader dead, the group's number may have passed to a stranger: hence the need for a sign.
    return _living([*marked, *(group if is_ours and identity.started(pid) in (start, None) else ())])


def _living(processes: Iterable["psutil.Process"]) -> list["psutil.Process"]:
    return [each for each in processes if identity.started(each.pid) and each.is_running()]


def listens(pid: int, port: int) -> bool:
    """Whether this process, or one it started, listens on the TCP port."""
    import psutil

    for member in _family(pid):
        with suppress(psutil.Error):
            sockets = member.net_connections("tcp")
            if any(each.status == psutil.CONN_LISTEN and each.laddr.port == port for each in sockets):
                return True
    return False


def port_answers(port: int) -> bool:
    import socket

    with socket.socket() as probe:
        probe.settimeout(2)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _cpu_seconds(pid: int) -> float | None:
    """The processor time that the service has used, or None while it is running or waiting for the disk."""
    import psutil

    total = 0.0
    for member in _family(pid):
        with suppress(psutil.Error):
            # macOS calls every live process running.
            if psutil.LINUX and member.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                return None
            total += sum(member.cpu_times()[:2])
    return round(total, 2)


def _family(pid: int) -> Iterator["psutil.Process"]:
    """The leader first: finding its children means reading every process on the machine."""
    import psutil

    with suppress(psutil.Error):
        yield (leader := psutil.Process(pid))
        yield from leader.children(recursive=True)
