"""Core memory in Magenta's store."""

import sqlite3
import uuid
from dataclasses import replace

from director.common.sqlite import transaction
from units.magenta.mind.checks import checked_label, checked_value, label_in_use, no_block, storable
from units.magenta.mind.values import BLOCK_LIMIT, Block


class StoredBlocks:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def attached(self) -> list[Block]:
        return self._where("attached")

    def detached(self) -> list[Block]:
        return self._where("NOT attached")

    def get(self, label: str) -> Block | None:
        return next(iter(self._where("attached AND label = ?", storable(label))), None)

    def create(self, label: str, value: str, limit: int = BLOCK_LIMIT, description: str = "") -> Block:
        value = checked_value(checked_label(label), value, limit)
        block = Block(f"block-{uuid.uuid4()}", label, value, limit, storable(description))
        with transaction(self._db):
            if self.get(label):
                raise label_in_use(label)
            self._db.execute(
                "INSERT OR REPLACE INTO mind_blocks VALUES (?, ?, ?, ?, ?, 1)",
                (label, block.id, value, limit, block.description),
            )
        return block

    def set(self, label: str, value: str) -> Block:
        block = self.get(label)
        if not block:
            raise no_block(label)
        value = checked_value(label, value, block.limit)
        self._db.execute("UPDATE mind_blocks SET value = ? WHERE label = ?", (value, label))
        return replace(block, value=value)

    def detach(self, label: str) -> None:
        self._db.execute("UPDATE mind_blocks SET attached = 0 WHERE label = ?", (storable(label),))

    def attach(self, label: str) -> Block | None:
        self._db.execute("UPDATE mind_blocks SET attached = 1 WHERE label = ?", (storable(label),))
        return self.get(label)

    def _where(self, condition: str, *values: str) -> list[Block]:
        query = f"SELECT id, label, value, char_limit, description FROM mind_blocks WHERE {condition}"
        return [Block(*row) for row in self._db.execute(f"{query} ORDER BY label", values)]
