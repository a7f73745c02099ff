"""The one SQLite file that every Magenta process shares, and the locks beside it."""

from units.magenta.core.store.database import Store

__all__ = ["Store"]
