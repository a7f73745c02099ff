"""Moved to `director.common.commands`."""

from director.common.commands import LazyGroup

__all__ = ["LazyGroup"]
