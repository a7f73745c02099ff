"""Which process a service is: a pid together with its start time, since pids are reused."""

import os
import sys
from pathlib import Path

from director.common.files import write_atomic

# Set for the service and inherited by its workers, which is how they are known once it has crashed.
MARK = "DIRECTOR_SERVICE_FOLDER"


def note(folder: Path) -> None:
    """Record the calling process as the service."""
    os.environ[MARK] = str(folder)
    write_atomic(folder / "pid", f"{os.getpid()} {started(os.getpid())}\n".encode())


def forget(folder: Path) -> None:
    (folder / "pid").unlink(missing_ok=True)


def noted(folder: Path) -> tuple[int, str] | None:
    """The pid and start time last recorded, whether or not that process lives."""
    try:
        pid, start = (folder / "pid").read_text().split()
        return int(pid), start
    except (FileNotFoundError, ValueError):
        return None


def running_pid(folder: Path) -> int | None:
    process = noted(folder)
    return process[0] if process and started(process[0]) == process[1] else None


def started(pid: int) -> str | None:
    """When a live process started, as a token to compare. None if it has ended, reaped or not."""
    if sys.platform == "linux":
        # Ticks since boot: psutil's wall-clock figure moves whenever the clock is set.
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        except OSError:
            return None
        boot = Path("/proc/sys/kernel/random/boot_id")
        return (
            None if fields[0] in "ZX" else f"{boot.read_text().strip() if boot.exists() else ''}+{fields[19]}"
        )
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else repr(process.create_time())
    except psutil.Error:
        return None
