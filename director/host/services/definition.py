"""What a service is: everything whose change calls for a restart."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from director.common.secret_shapes import MIN_SECRET_LENGTH, holds_secret, secret_spans
from director.host import environments
from director.host.errors import HostError
from director.host.services.names import folder_of, split
from director.host.services.program import locate, own_interpreter

# These decide where the secret store and a unit's data are, so the service must see what its installer saw.
CARRIED = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "PYTHON_KEYRING_BACKEND")

# A plist can't hold these, and they are a mistake anywhere.
UNWRITABLE = r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]"


@dataclass(frozen=True)
class Definition:
    name: str
    """The full name, with its environment."""
    mode: str
    command: list[str]
    cwd: str
    env: dict[str, str]
    port: int | None
    python: str

    def launch_command(self, *options: str) -> list[str]:
        """What the manager runs. -P keeps a `director` folder in the service's cwd from being imported."""
        launcher = [self.python, "-P", "-m", "director.host.services.launch", *options]
        return [*launcher, str(folder_of(self.name)), *self.command]


def define(
    name: str, mode: str, command: Sequence[str], cwd: Path, env: Iterable[str], port: int | None
) -> Definition:
    """A definition from what the user typed: checked, and with every path made absolute."""
    environment, short_name = split(name)
    if not cwd.is_dir():
        raise HostError(f"the working folder {cwd} does not exist; create it, or change --cwd", 2)
    variables = parse_env(env, environment) | {"DIRECTOR_SERVICE": short_name}
    folder = str(cwd.resolve())
    for text in (*command, *variables.values(), folder):
        _refuse_secret(text)
        if re.search(UNWRITABLE, text) or "\n" in folder:
            raise HostError("the command, --env or --cwd has a control character or is not UTF-8", 2)
    program = locate(command[0], Path(folder))
    return Definition(name, mode, [program, *command[1:]], folder, variables, port, own_interpreter())


def parse_env(assignments: Iterable[str], environment: str) -> dict[str, str]:
    variables = {name: os.environ[name] for name in CARRIED if os.environ.get(name)}
    variables |= {environments.VARIABLE: environment} if environment else {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise HostError(
                "--env takes NAME=VALUE here, with letters, digits and underscores in NAME. "
                "An environment goes before the command: `director service --env staging install …`.",
                2,
            )
        if value and holds_secret(name, value):
            raise _secret_error(f"--env {name} looks like a secret")
        variables[name] = value
    return dict(sorted(variables.items()))


def _refuse_secret(text: str) -> None:
    # Part of a path or a longer name, as in /srv/sk-learn-experiments-2, is no token.
    if any(
        text[start - 1 : start] not in ("/", ".", "-", "_") or "://" in text
        for start, _ in secret_spans(text)
    ):
        raise _secret_error("the command or --env holds what looks like a token or a password")
    for name, value in os.environ.items():
        # As a whole word only: a weak password such as "postgres" also occurs in harmless paths.
        whole = rf"(?<![\w/.-]){re.escape(value)}(?![\w/.-])"
        if holds_secret(name, value) and len(value) >= MIN_SECRET_LENGTH and re.search(whole, text):
            raise _secret_error(f"the command or --env holds the value of ${name}")


def _secret_error(cause: str) -> HostError:
    return HostError(
        f"{cause}, and a service's definition is written to disk.\n"
        "Store it with `director secret set NAME`, and have the program read it from there.",
        2,
    )
