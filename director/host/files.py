"""Moved to `director.common.files`."""

from director.common.files import write_atomic

__all__ = ["write_atomic"]
