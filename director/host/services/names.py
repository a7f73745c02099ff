"""A service's full name: `web`, or `staging/web` in an environment. This package passes full names."""

import re
from pathlib import Path

from director.host import environments
from director.host.errors import HostError
from director.host.paths import data_dir


def full_name(name: str, environment: str | None = None) -> str:
    """The name in this environment, unless it names one itself."""
    named, short = split(name)
    within = named or environments.current_environment(environment)
    return f"{within}/{short}" if within else short


def split(name: str) -> tuple[str, str]:
    """The environment, which may be empty, and the name within it."""
    found = re.fullmatch(rf"(?:({environments.NAME})/)?([a-zA-Z0-9][a-zA-Z0-9._-]{{0,99}})", name)
    if not found:
        raise HostError(f"{name!r} is no service name: use up to 100 letters, digits, dots and dashes", 2)
    return found[1] or "", found[2]


def folder_of(name: str) -> Path:
    """Where a service's record, pid and log are."""
    environment, short = split(name)
    return data_dir("services", short, environment=environment)


def installed_names() -> list[str]:
    """Those of the current environment; outside one, all of them."""
    scopes = [environments.current_environment()]
    if not scopes[0]:
        scopes += sorted(folder.parent.name for folder in data_dir("environments").glob("*/services"))
    return [
        full_name(path.parent.name, scope)
        for scope in scopes
        for path in sorted(data_dir("services", environment=scope).glob("*/service.json"))
    ]
