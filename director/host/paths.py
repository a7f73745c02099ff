"""Where Director and its units keep a user's files."""

from pathlib import Path

import platformdirs

from director.host.environments import current_environment


def data_dir(*parts: str, environment: str | None = None) -> Path:
    """A folder under the user's data folder, where each environment has its own. See `private_dir`."""
    name = current_environment(environment)
    return platformdirs.user_data_path("director").joinpath(*(("environments", name) if name else ()), *parts)


def private_dir(path: Path) -> Path:
    """Create a folder that only its owner can read, as are any that lead to it."""
    if not path.parent.exists():
        private_dir(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    return path
