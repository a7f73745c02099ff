"""Finding the tools: those in `tools/`, and those in each feature's own `tools`."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from types import ModuleType

from units.magenta import features
from units.magenta.core.config import Config
from units.magenta.errors import ConfigError
from units.magenta.turns.tool import Tool


@cache
def all_tools() -> tuple[Tool, ...]:
    """Needs no account."""
    packages = pkgutil.iter_modules(features.__path__, f"{features.__name__}.")
    places = ["units.magenta.tools", *(f"{feature.name}.tools" for feature in packages if feature.ispkg)]
    modules = [module for place in places if find_spec(place) for module in _modules(place)]
    found = {
        tool.name: tool for module in modules for tool in vars(module).values() if isinstance(tool, Tool)
    }
    return tuple(found.values())


def with_caps(config: Config) -> list[Tool]:
    """The tools, with the config's caps in place of their own."""
    return [replace(tool, max_calls=config.tool_caps.get(tool.name, tool.max_calls)) for tool in all_tools()]


def check_caps(names: Iterable[str]) -> None:
    """The config can't check these itself, since it knows no tool."""
    if unknown := [name for name in names if all(tool.name != name for tool in all_tools())]:
        raise ConfigError(
            "\n".join(
                f"tool_caps.{name} names no tool; see `magenta tools register --list`" for name in unknown
            )
        )


def _modules(name: str) -> Iterator[ModuleType]:
    yield (module := importlib.import_module(name))
    for found in pkgutil.walk_packages(getattr(module, "__path__", []), f"{name}."):
        yield importlib.import_module(found.name)
