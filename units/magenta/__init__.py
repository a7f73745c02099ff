"""Magenta: a long-lived social agent that wakes on its own drives."""

import importlib
from typing import Any

# Imported on first use, since every `magenta` command passes through here.
_EXPORTS = {
    "Agent": "agent",
    "open_agent": "agent",
    "Emission": "core.signals",
    "Signal": "core.signals",
    "World": "core.signals",
    "LimbicLayer": "heartbeat.limbic",
    "MagentaStateProvider": "heartbeat.service",
    "Heartbeat": "heartbeat.tick",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_EXPORTS[name]}"), name)
