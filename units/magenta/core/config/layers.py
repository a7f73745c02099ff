"""The places that settings come from, each read into a flat mapping of dotted keys."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from director.common.files import read_versioned, write_atomic
from units.magenta.core.config.schema import VARIABLES
from units.magenta.core.home import Home
from units.magenta.errors import ConfigError

SAVED_FORMAT = 1
MAX_BYTES = 256 * 1024
_MAX_DEPTH = 5
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Layer:
    origin: str
    values: Mapping[str, Any]


def read_saved(home: Home) -> Layer:
    """What `magenta config set` has saved."""
    path = home.path / "settings.json"
    advice = "repair it, or remove it and apply the plan again"
    saved = None
    if home.path.is_dir():
        saved = read_versioned(
            path, SAVED_FORMAT, lambda found: dict(found["settings"]), if_damaged=advice, error=ConfigError
        )
    return Layer(str(path), saved or {})


def write_saved(home: Home, values: Mapping[str, Any]) -> None:
    document = {"format": SAVED_FORMAT, "settings": dict(sorted(values.items()))}
    write_atomic(home.state.parent / "settings.json", json.dumps(document, indent=2).encode() + b"\n")


def read_files(path: Path) -> list[Layer]:
    """A config file, then its local twin."""
    return [_read_yaml(path), _read_yaml(path.with_suffix(f".local{path.suffix}"))]


def read_environment(environ: Mapping[str, str]) -> list[Layer]:
    return [
        Layer(f"${variable}", {key: value})
        for key, variable in VARIABLES.items()
        # Other programs use these two names too.
        if (value := environ.get(variable)) and (variable not in ("X", "MEMORY") or value in ("on", "off"))
    ]


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, dict) and prefix.count(".") < _MAX_DEPTH:
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _read_yaml(path: Path) -> Layer:
    try:
        # Every value is text, so that a password such as 0123 or no stays as it was written. The C parser
        # would refuse a list such as [https://example.com], and crash on deep nesting.
        tree = YAML(typ="base", pure=True).load(_read(path))
    except MarkedYAMLError as error:
        # The error's own text quotes the line, and its problem a value, alias or tag: any may be a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r"(alias|handle) .*", r"\1; put the value in quotes", error.problem or "")
        problem = "this key is given twice" if isinstance(error, DuplicateKeyError) else problem
        raise ConfigError(f"{path}:{line}: not valid YAML: {problem}") from None
    except (YAMLError, RecursionError) as error:
        if isinstance(error, ReaderError) and error.encoding != "unicode":
            raise ConfigError(f"{path} is not UTF-8; save it as UTF-8") from None
        raise ConfigError(f"{path} is not valid YAML: it has control characters, or nests too deep") from None
    if not isinstance(tree, dict | None):
        raise ConfigError(f"{path} should hold lines of `key: value`; see `magenta config example`")
    return Layer(str(path), {key: None if value in _NULLS else value for key, value in flatten(tree or {})})


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path} is over {MAX_BYTES // 1024} KB, which no config file needs")
    return data
