"""Which environment, such as staging, a secret, a service or a unit's data belongs to."""

import os
import re

from director.host.errors import HostError

VARIABLE = "DIRECTOR_ENV"
NAME = r"[A-Za-z0-9][A-Za-z0-9-]{0,99}"


def current_environment(environment: str | None = None) -> str:
    """`environment`, or DIRECTOR_ENV if that is None. The empty name means no environment."""
    name = os.environ.get(VARIABLE, "") if environment is None else environment
    if name and not re.fullmatch(NAME, name):
        raise HostError("an environment's name is letters, digits and hyphens, like staging", 2)
    return name


def env_flag(environment: str | None = None) -> str:
    """What to append to a suggested command, for it to mean this environment."""
    name = current_environment(environment)
    return f" --env {name}" if name else ""
