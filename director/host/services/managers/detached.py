"""`foreground` mode: a process in a session of its own, which nothing restarts."""

import os
import subprocess
from pathlib import Path

from director.host.services import identity
from director.host.services.definition import Definition

# The service outlives the plan's run, or the service that installed it, and must not act in that one's name.
_THE_CALLERS = ("DIRECTOR_PLAN", "DIRECTOR_PLAN_ID", "DIRECTOR_ENV", identity.MARK)


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _THE_CALLERS}


def file_for(name: str) -> Path | None:
    return None


def check(definition: Definition) -> None:
    """It can do whatever its caller can."""


def renderings(definition: Definition) -> list[bytes]:
    return []


def start(definition: Definition) -> None:
    subprocess.Popen(
        definition.launch_command(),
        cwd=definition.cwd,
        env=environment() | definition.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def failure(name: str) -> str | None:
    return None


def withdraw(name: str, file: Path | None) -> None:
    """Nothing knows of the process but its pid file."""


def boot(name: str) -> tuple[str, str]:
    return "never", "It will not come back after a crash or a reboot; the launchd and systemd modes do."
