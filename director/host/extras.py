"""Moved to `director.common.commands`."""

from director.common.commands import run_with_extra

__all__ = ["run_with_extra"]
