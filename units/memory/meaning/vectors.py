"""Vectors as they are stored, a byte to a dimension, and finding the nearest among a million."""

import json
import threading
from collections.abc import Iterable
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from units.memory.meaning.model import DIMENSIONS
from units.memory.store.schema import ID_SHIFT

Vector = NDArray[np.float32]

_WORDS = DIMENSIONS // 64
_NO_ENTRY = np.iinfo(np.int64).min


def packed(vector: Vector) -> bytes:
    """Only its direction counts, so its largest number can take a byte's whole range."""
    return bytes(np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8))


def similarities(query: Vector, stored: Iterable[bytes]) -> list[float]:
    """The cosine of each with the query."""
    vectors = _unpacked(stored).astype(np.float32)
    return list(map(float, (vectors * query).sum(axis=1) / np.linalg.norm(vectors, axis=1)))


def rows_of(db: Connection, entries: list[int]) -> list[int]:
    sql = "SELECT v.id FROM json_each(?) CROSS JOIN vectors v ON v.entry = value"
    return [row for (row,) in db.execute(sql, (json.dumps(entries),))]


class Signs:
    """The sign of each dimension of every stored vector, in memory, by the vector's row.

    Vectors that agree in most signs are close, so this proposes rows, and the stored vectors decide.
    A row's number is never reused: one that was deleted may be proposed, and is then not found.
    """

    def __init__(self) -> None:
        self._signs = np.zeros((_WORDS, 0), np.uint64)
        self._entries = np.zeros(0, np.int64)
        self._end = 0
        self._lock = threading.Lock()

    def catch_up(self, db: Connection) -> None:
        with self._lock:
            cursor = db.cursor()
            cursor.row_factory = None
            cursor.execute("SELECT id, entry, vector FROM vectors WHERE id >= ? ORDER BY id", (self._end,))
            while chunk := cursor.fetchmany(20_000):
                rows, entries, vectors = zip(*chunk, strict=True)
                self._make_room(rows[-1] + 1)
                self._signs[:, rows] = _signs(_unpacked(vectors)).T
                self._entries[list(rows)] = entries
                self._end = rows[-1] + 1

    def nearest(
        self, query: Vector, count: int, since: int, until: int, among: list[int] | None
    ) -> list[int]:
        """About `count` rows, whose entries are from between two times, both included."""
        with self._lock:
            signs, entries = self._signs[:, : self._end], self._entries[: self._end]
        rows = None
        if among is not None:
            rows = np.array([row for row in among if row < len(entries)], np.int64)
            signs, entries = signs[:, rows], entries[rows]
        distances = np.zeros(len(entries), np.uint16)
        for stored, asked in zip(signs, _signs(query[np.newaxis])[0], strict=True):
            distances += np.bitwise_count(stored ^ asked)
        distances[(entries < since << ID_SHIFT) | (entries >= (until + 1) << ID_SHIFT)] = DIMENSIONS + 1
        reach = np.searchsorted(np.bincount(distances).cumsum(), count)
        near = np.flatnonzero(distances <= min(int(reach), DIMENSIONS))
        # One text said many times gives any number at the same distance. Of those, the newest.
        near = near[np.lexsort((-entries[near], distances[near]))[:count]]
        return list(map(int, near if rows is None else rows[near]))

    def _make_room(self, end: int) -> None:
        if end > len(self._entries):
            more = end + end // 4 - len(self._entries)
            self._signs = np.pad(self._signs, ((0, 0), (0, more)))
            self._entries = np.pad(self._entries, (0, more), constant_values=_NO_ENTRY)


def _unpacked(stored: Iterable[bytes]) -> NDArray[np.int8]:
    return np.frombuffer(b"".join(stored), np.int8).reshape(-1, DIMENSIONS)


def _signs(vectors: NDArray[np.int8] | Vector) -> NDArray[np.uint64]:
    return np.packbits(vectors > 0, axis=1).view(np.uint64)
