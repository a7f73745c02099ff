"""The history of the agent's memory: who changed what, and putting it back. It is the same on either mind."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from units.magenta.core.clock import Clock
from units.magenta.core.store import Store
from units.magenta.errors import BadInput
from units.magenta.mind.checks import storable
from units.magenta.mind.interface import (
    BLOCK_LIMIT,
    Block,
    Blocks,
    Mind,
    NotFound,
    Passage,
    Passages,
    Refused,
)

# For each block, and apart for public turns, so that a flood of theirs can't push out the operator's.
KEPT = 200
UNDO = "undo"


@dataclass(frozen=True)
class Author:
    """`public` is true of a turn that read strangers, whose words may be in what it writes."""

    name: str = "operator"
    turn: str = ""
    public: bool = False


@dataclass(frozen=True)
class Write:
    """`label` is a block's, or a passage's id. None stands for its not being there."""

    id: int
    at: float
    kind: Literal["block", "passage"]
    label: str
    before: str | None
    after: str | None
    author: str
    undone: bool

    def changes(self) -> list[str]:
        return changed_lines(self.before or "", self.after or "")


class Writes:
    def __init__(self, store: Store, clock: Clock, mind: Callable[[], Mind]) -> None:
        self._store, self._clock, self._mind = store, clock, mind
        self.author: Author | None = Author()

    @contextmanager
    def by(self, author: Author | None) -> Iterator[None]:
        """Whose the writes inside are. With None, the caller records them itself."""
        outer, self.author = self.author, author
        try:
            yield
        finally:
            self.author = outer

    @contextmanager
    def recording(
        self, label: str, before: str | None, after: str | None, kind: str = "block"
    ) -> Iterator[None]:
        """The old text is stored first, so that no crash can lose it."""
        after = after and storable(after)
        if not self.author or before == after:
            yield
            return
        outside = self._outside(label, every=self.author.name == UNDO)
        if self.author.public:
            outside |= _lines(after) - _lines(before)
        id = self._store.value(
            "INSERT INTO memory_writes (at, kind, label, before, after, author, turn, public, outside)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            *(self._clock(), kind, label, before, after),
            *(self.author.name, self.author.turn, self.author.public),
            json.dumps(sorted(outside & (_lines(before) | _lines(after)))),
        )
        try:
            yield
        except (Refused, NotFound):
            self._store.run("DELETE FROM memory_writes WHERE id = ?", id)
            raise
        self._store.run(
            "DELETE FROM memory_writes WHERE id IN (SELECT id FROM memory_writes"
            " WHERE label = ? AND public = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
            *(label, self.author.public, KEPT),
        )

    def outside_lines(self, block: Block) -> set[str]:
        """Those that a public turn wrote. Any other counts as the operator's."""
        return self._outside(block.label) & _lines(block.value)

    def log(self, label: str | None = None, limit: int = -1) -> list[Write]:
        """Newest first."""
        return self._select("?1 IS NULL OR label = ?1 ORDER BY id DESC LIMIT ?2", label, limit)

    def of_turn(self, turn: str) -> list[Write]:
        return self._select("turn = ? ORDER BY id", turn) if turn else []

    def get(self, id: int) -> Write:
        if found := self._select("id = ?", id):
            return found[0]
        raise BadInput(f"there is no write {id}; `magenta memory log` shows those there are")

    def undo(self, write: Write) -> None:
        """Take back one write, and keep those made since. The caller holds the turn lock."""
        if write.undone:
            raise BadInput(f"write {write.id} is undone already")
        with self.by(Author(UNDO)):
            if write.kind == "block":
                self._undo_block(write)
            else:
                with suppress(NotFound):
                    self._mind().passages.delete(write.label)
        self._store.run("UPDATE memory_writes SET state = 'undone' WHERE id = ?", write.id)

    def reject(self, turn: str) -> None:
        """Mark a turn's writes for `undo_rejected`, which needs the mind and so may have to wait."""
        if turn:
            self._store.run("UPDATE memory_writes SET state = 'rejected' WHERE turn = ? AND state = ''", turn)

    def rejected(self) -> list[Write]:
        return self._select("state = 'rejected' ORDER BY id DESC")

    def undo_rejected(self) -> None:
        for write in self.rejected():
            try:
                self.undo(write)
            except Refused:
                # The old text no longer fits. That must not stop every later turn; the log still has it.
                self._store.run("UPDATE memory_writes SET state = '' WHERE id = ?", write.id)

    def forget(self, label: str) -> None:
        self._store.run("DELETE FROM memory_writes WHERE label = ?", storable(label))

    def _undo_block(self, write: Write) -> None:
        blocks, label = self._mind().blocks, write.label
        attached = blocks.get(label) is not None
        with self.by(None):
            block = blocks.attach(label) or blocks.create(
                label, "", max(BLOCK_LIMIT, len(write.before or ""))
            )
        value = _reverted(block.value, write.before or "", write.after or "")
        comes_back = not attached and write.after is None
        goes = attached and write.before is None and not value
        try:
            with (
                self.recording(label, None if comes_back else block.value, None if goes else value),
                self.by(None),
            ):
                blocks.set(label, value)
        finally:
            # Notes on a person are out of the context except while they are used.
            if goes or not (attached or comes_back):
                blocks.detach(label)

    def _outside(self, label: str, *, every: bool = False) -> set[str]:
        """As of the latest write, or of `every` one: an undo may bring back a line that had gone."""
        sql = "SELECT outside FROM memory_writes WHERE label = ? ORDER BY id DESC LIMIT ?"
        rows = self._store.rows(sql, label, -1 if every else 1)
        return {line for row in rows for line in json.loads(row["outside"])}

    def _select(self, where: str, *values: object) -> list[Write]:
        columns = "id, at, kind, label, before, after, author, state = 'undone'"
        rows = self._store.rows(f"SELECT {columns} FROM memory_writes WHERE {where}", *values)
        return [replace(write, undone=bool(write.undone)) for write in (Write(*row) for row in rows)]


class LoggedBlocks:
    """A mind's blocks, with each change of text recorded."""

    def __init__(self, blocks: Blocks, writes: Writes) -> None:
        self._blocks, self._writes = blocks, writes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._blocks, name)

    def create(self, label: str, value: str, limit: int = BLOCK_LIMIT, description: str = "") -> Block:
        with self._writes.recording(storable(label), None, value):
            return self._blocks.create(label, value, limit, description)

    def set(self, label: str, value: str) -> Block:
        old = self._blocks.get(label)
        with self._writes.recording(storable(label), old.value if old else None, value):
            return self._blocks.set(label, value)


class LoggedPassages:
    """A mind's passages. Those that a turn adds are recorded, and a deleted one leaves no copy."""

    def __init__(self, passages: Passages, writes: Writes) -> None:
        self._passages, self._writes = passages, writes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._passages, name)

    def add(self, text: str, tags: Sequence[str] = (), created_at: datetime | None = None) -> Passage:
        passage = self._passages.add(text, tags, created_at)
        if self._writes.author and self._writes.author.turn:
            with self._writes.recording(passage.id, None, passage.text, "passage"):
                pass
        return passage

    def delete(self, passage_id: str) -> None:
        self._passages.delete(passage_id)
        self._writes.forget(passage_id)


def changed_lines(before: str, after: str) -> list[str]:
    import difflib

    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm=""))[2:]
    return [f"{line[0]} {line[1:]}" for line in lines if line[0] != "@"]


def _reverted(current: str, before: str, after: str) -> str:
    """`current` without the lines that the write added, and with those that it removed."""
    if current == after:
        return before
    added = _lines(after) - _lines(before)
    lines = [line for line in current.splitlines() if line not in added]
    missing = _lines(before) - _lines(after) - set(lines)
    for place, line in enumerate(before.splitlines()):
        if line in missing:
            lines.insert(place, line)
    return "\n".join(lines)


def _lines(text: str | None) -> set[str]:
    return {line for line in (text or "").splitlines() if line.strip()}
