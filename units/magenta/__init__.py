"""Magenta: a long-lived social agent that wakes on its own drives."""

import importlib
from typing import Any

from units.magenta.moved import keep_old_paths

keep_old_paths()

# Imported on first use, since every `magenta` command passes through here.
_EXPORTS = {
    "Agent": "agent",
    "open_agent": "agent",
    "Emission": "drives.signals",
    "Signal": "drives.signals",
    "World": "drives.signals",
    "LimbicLayer": "drives.limbic",
    "MagentaStateProvider": "runners.provider",
    "Heartbeat": "heartbeat.tick",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_EXPORTS[name]}"), name)
