"""Module paths that were released and have since moved. Importing one gives the module in its new place."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

_PACKAGE = "units.magenta."
# A package's modules follow it.
_MOVED = {
    **{
        name: f"core.{name}"
        for name in ("config", "store", "clock", "home", "budget", "backoff", "halt", "masking", "fields")
    },
    **{name: f"features.{name}" for name in ("bluesky", "x", "notes", "voice")},
    "cognition": "features.bluesky.records",
    "flow": "respond",
    "drives.heartbeat": "heartbeat.tick",
    "drives.provider": "runners.provider",
    "turns.catalogue": "catalogue",
    "turns.results": "core.text",
}


class _OldPaths(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for old, new in _MOVED.items():
            if f"{fullname}.".startswith(f"{_PACKAGE}{old}."):
                name = fullname.replace(_PACKAGE + old, _PACKAGE + new, 1)
                return ModuleSpec(fullname, self, loader_state=name) if find_spec(name) else None
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


def keep_old_paths() -> None:
    sys.meta_path.insert(0, _OldPaths())
