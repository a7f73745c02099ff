"""`tools/env` in the agent's home: the variables that its sandbox tools are given."""

import re
from contextlib import suppress

from director.common.secret_shapes import is_secret_name
from units.magenta.core.home import Home
from units.magenta.errors import BadInput


def read_env(home: Home) -> dict[str, str]:
    """NAME=value lines. No message shows a line, since it may hold a secret."""
    path, env = home.path / "tools" / "env", {}
    try:
        lines = path.read_text("utf-8-sig").splitlines() if path.exists() else []
    except UnicodeError:
        raise BadInput(f"{path} isn't UTF-8; save it as UTF-8") from None
    for number, line in enumerate(map(str.strip, lines), 1):
        if entry := re.fullmatch(r"""(?:export +)?([A-Za-z_]\w*) *= *(["']?)(.*)\2""", line):
            env[entry[1]] = entry[3]
        elif line and not line.startswith("#"):
            raise BadInput(f"{path}:{number}: write each line as NAME=value")
    return env


def secrets_in_env(home: Home) -> set[str]:
    """A tool's error can show the model one of these. A broken file is named when tools are registered."""
    with suppress(BadInput, OSError):
        env = read_env(home)
        # Here any kind of key is one, since the file holds little but credentials.
        return {
            value for name, value in env.items() if is_secret_name(name) or name.upper().endswith("KEY")
        } - {""}
    return set()
