"""Merging the layers into one checked Config, and saving a plan's settings."""

import difflib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr, SecretStr, ValidationError
from pydantic_core import ErrorDetails

from director.common.errors import DirectorError
from director.host.secrets import stored_secret
from units.magenta.core.config.layers import (
    Layer,
    flatten,
    read_environment,
    read_files,
    read_saved,
    write_saved,
)
from units.magenta.core.config.schema import SECRETS, VARIABLES, Settings
from units.magenta.core.home import DEFAULT_INSTANCE, Home
from units.magenta.core.takeover import RETIRED
from units.magenta.errors import ConfigError

_DEFAULTS = dict(flatten(Settings().model_dump()))


class Config(Settings):
    """Read secrets with `secret` or `require`: the fields alone don't know the secret store."""

    _home: Home = PrivateAttr()
    _origins: dict[str, str] = PrivateAttr(default_factory=dict)
    _ignored: list[str] = PrivateAttr(default_factory=list)
    _given_secrets: list[SecretStr] = PrivateAttr(default_factory=list)

    @property
    def agent_name(self) -> str:
        return self.name or self._home.instance

    @property
    def ignored(self) -> list[str]:
        """The retired keys that the files hold."""
        return self._ignored

    def values(self) -> dict[str, Any]:
        return dict(flatten(self.model_dump()))

    def origin(self, key: str) -> str | None:
        """The file or variable that a value came from; None for a default."""
        return self._origins.get(key)

    def secret_name(self, key: str) -> str:
        """A secret's name in the secret store."""
        return f"{self._home.instance}-{_plain_name(key)}"

    def secret(self, key: str) -> str | None:
        """The environment's value, else the secret store's, else a config file's.

        The store is read only on demand, so that a command which needs no secret works with it locked.
        """
        section, name = key.split(".")
        held: SecretStr | None = getattr(getattr(self, section), name)
        given = held.get_secret_value() if held else None
        if (self.origin(key) or "").startswith("$"):
            return given
        return next(self._stored(key), given)

    def require(self, key: str) -> str:
        """A setting or secret, or an error that says how to give it."""
        value = self.secret(key) if key in SECRETS else self.values()[key]
        if value is not None:
            return str(value)
        command = f"magenta config set {key}=VALUE"
        if key in SECRETS:
            command = f"director secret set {self.secret_name(key)}"
        variable = f", or set {VARIABLES[key]}" if key in VARIABLES else ""
        file = self._home.path / "config.yaml"
        raise ConfigError(f"{key} is not set. Run `{command}`, or put it in {file}{variable}.")

    def known_secrets(self) -> set[str]:
        """Every secret within reach, overridden ones included."""
        found = {secret.get_secret_value() for secret in self._given_secrets}
        for key in SECRETS:
            with suppress(DirectorError):
                found.update(self._stored(key))
        return found - {""}

    def _stored(self, key: str) -> Iterator[str]:
        names = [self.secret_name(key)]
        # One memory record serves all the agents on a machine.
        if self._home.instance == DEFAULT_INSTANCE or key == "memory.ingest_key":
            names.append(_plain_name(key))
        return filter(None, (stored_secret(name, self.keychain_account) for name in names))


def load_config(home: Home, environ: Mapping[str, str] = os.environ, file: Path | None = None) -> Config:
    """`file` stands in for the home's config.yaml."""
    if file and not file.is_file():
        raise ConfigError(f"there is no config file {file}")
    files = read_files(file or home.path / "config.yaml")
    return merge(home, [read_saved(home), *files, *read_environment(environ)])


def merge(home: Home, layers: Sequence[Layer]) -> Config:
    """Later layers win. Every problem is reported at once."""
    tree: dict[str, Any] = {}
    origins: dict[str, str] = {}
    ignored: set[str] = set()
    problems = []
    for layer in layers:
        for key, value in layer.values.items():
            if retired := [old for old in RETIRED if f"{key}.".startswith(f"{old}.")]:
                ignored.update(retired)
            elif key not in _DEFAULTS and not key.startswith("tool_caps."):
                if value is not None or not _is_section(key):
                    problems.append(f"{layer.origin}: {unknown_key(key)}")
            # A blank leaves the value as it was, except where it turns a limit off.
            elif value is not None or key.endswith(("max_interval_seconds", ".cooldown_waived_at")):
                *sections, name = key.split(".")
                branch = tree
                for section in sections:
                    branch = branch.setdefault(section, {})
                branch[name], origins[key] = value, layer.origin
    try:
        config = Config.model_validate(tree)
    except ValidationError as error:
        problems += [_wrong_value(detail, origins) for detail in error.errors()]
    if problems:
        raise ConfigError("\n".join(problems))
    config._home, config._origins, config._ignored = home, origins, sorted(ignored)
    given = (layer.values.get(key) for layer in layers for key in SECRETS)
    config._given_secrets = [SecretStr(value) for value in given if isinstance(value, str)]
    return config


def unknown_key(key: str) -> str:
    if _is_section(key):
        return f"{key} is a section, with keys of its own; `magenta config example` lists them"
    close = difflib.get_close_matches(key, _DEFAULTS, n=1)
    hint = f"did you mean {close[0]}?" if close else "`magenta config example` lists the keys"
    return f"there is no key {key}; {hint}"


def _is_section(key: str) -> bool:
    return key == "tool_caps" or any(known.startswith(f"{key}.") for known in _DEFAULTS)


def _wrong_value(detail: ErrorDetails, origins: Mapping[str, str]) -> str:
    key = ".".join(part for part in detail["loc"] if isinstance(part, str))
    problem = detail["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable")[0]
    given = "" if key in SECRETS or not isinstance(detail["input"], str) else f", not {detail['input']!r}"
    return f"{origins.get(key, 'config')}: {key} {problem}{given}"


def _plain_name(key: str) -> str:
    return SECRETS[key].lower().replace("_", "-")


def save_settings(home: Home, changes: Mapping[str, str], *, dry_run: bool = False) -> list[str]:
    """Save the changes, of which an empty one removes its key. Returns the keys that differed."""
    before = read_saved(home)
    kept = Layer(before.origin, {key: value for key, value in before.values.items() if key not in changes})
    given = Layer("argument", {key: value for key, value in changes.items() if value})
    wanted = merge(home, [kept, given])
    actual = merge(home, [kept, given, *read_files(home.path / "config.yaml")])
    for key, value in changes.items():
        if key in SECRETS:
            raise ConfigError(f"{key} is a secret: run `director secret set {wanted.secret_name(key)}`")
        if key not in wanted.values() and key not in before.values:
            raise ConfigError(unknown_key(key))
        if value and actual.values()[key] != wanted.values()[key]:
            raise ConfigError(
                f"{actual.origin(key)} sets {key} to {actual.values()[key]}, and would win over {value}.\n"
                "Ask for that value here too, or take the key out of that file. Nothing was saved."
            )
    changed = [key for key, value in changes.items() if before.values.get(key, "") != value]
    if changed and not dry_run:
        write_saved(home, {**kept.values, **given.values})
    return changed
