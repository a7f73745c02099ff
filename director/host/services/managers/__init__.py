"""The three ways to keep a process running. Each is a module with the functions of `Manager`."""

from pathlib import Path
from typing import Protocol

from director.host.services.definition import Definition
from director.host.services.managers import detached, launchd, systemd


class Manager(Protocol):
    def environment(self) -> dict[str, str]:
        """The variables that a service starts with. Raises HostError if this machine lacks the manager."""

    def file_for(self, name: str) -> Path | None:
        """Where the service file goes, for a manager that reads one."""

    def check(self, definition: Definition) -> None:
        """Raise HostError if this manager is known to be unable to run it."""

    def renderings(self, definition: Definition) -> list[bytes]:
        """The service file; then, as earlier releases wrote it, which is no reason for a restart."""

    def start(self, definition: Definition) -> None:
        """Launch the service, whose file is in place."""

    def failure(self, name: str) -> str | None:
        """Why the launch failed before the service could log anything, if the manager says that it did."""

    def withdraw(self, name: str, file: Path | None) -> None:
        """Have the manager stop and forget the service, and delete its file. It may be gone already."""

    def boot(self, name: str) -> tuple[str, str]:
        """When it starts after a reboot (`never`, `login` or `boot`), and the same as a sentence."""


MANAGERS: dict[str, Manager] = {"foreground": detached, "launchd": launchd, "systemd": systemd}


def manager_for(mode: str) -> Manager:
    return MANAGERS[mode]
