"""Where one agent keeps its config and state."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from director.host.paths import data_dir, private_dir
from units.magenta.errors import BadInput, MagentaError

DEFAULT_INSTANCE = "magenta"


@dataclass(frozen=True)
class Home:
    path: Path
    instance: str = DEFAULT_INSTANCE

    @classmethod
    def find(cls, environ: Mapping[str, str] = os.environ) -> "Home":
        instance = environ.get("INSTANCE") or DEFAULT_INSTANCE
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", instance):
            raise BadInput(f"INSTANCE is {instance!r}; use up to 40 letters, digits, dashes and underscores")
        chosen = environ.get("MAGENTA_HOME")
        return cls(expanded(chosen).absolute() if chosen else data_dir(instance), instance)

    @property
    def state(self) -> Path:
        """The state folder, made on first use."""
        try:
            return private_dir(private_dir(self.path) / "state")
        except OSError as error:
            raise MagentaError(
                f"cannot make {error.filename}: {error.strerror}. Set MAGENTA_HOME to a folder of your own."
            ) from None


def expanded(path: str) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise BadInput(f"cannot find {path}: there is no such user; give a full path") from None
