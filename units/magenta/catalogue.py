"""Finding the tools: every one in a module of `tools/`."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from types import ModuleType

from units.magenta.core.config import Config
from units.magenta.errors import ConfigError
from units.magenta.turns.tool import Tool


@cache
def all_tools() -> tuple[Tool, ...]:
    """Needs no account."""
    modules = _modules("units.magenta.tools")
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
