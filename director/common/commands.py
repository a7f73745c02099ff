"""Starting a command quickly: a sub-command, or an extra's libraries, are imported only when used."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from typing import Any

import click


class LazyGroup(click.Group):
    """`lazy` maps each command's name to `module:attribute`, in the order that --help lists them."""

    def __init__(self, *args: Any, lazy: Mapping[str, str], **options: Any) -> None:
        super().__init__(*args, **options)
        self._lazy = lazy

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._lazy)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._lazy:
            return None
        module, attribute = self._lazy[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(module), attribute)
        return command


def how_to_add(extra: str) -> str:
    return f"Install Director again with it, as in: uv tool install --force '.[{extra}]' (or pipx, or pip)."


def run_with_extra(extra: str, libraries: Iterable[str], module: str) -> None:
    """Call `module.main()`, or exit 2 saying what to install. The libraries are found, not imported."""
    missing = [name for name in libraries if find_spec(name) is None]
    if missing:
        print(
            f"error: this command needs Director's `{extra}` extra (missing: {', '.join(missing)}).\n"
            f"{how_to_add(extra)}",
            file=sys.stderr,
        )
        raise SystemExit(2)
    importlib.import_module(module).main()
