"""The minds' named values in Magenta's store."""

import json
import sqlite3


class MindState:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, name: str) -> str | None:
        row = self._db.execute("SELECT value FROM mind_settings WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else None

    def set(self, name: str, value: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO mind_settings VALUES (?, ?)", (name, value))

    def remove(self, name: str) -> None:
        self._db.execute("DELETE FROM mind_settings WHERE name = ?", (name,))

    def tool_env(self) -> dict[str, str]:
        """What was set while the mind had no sandbox to give it to."""
        return dict(json.loads(self.get("tool_env") or "{}"))
