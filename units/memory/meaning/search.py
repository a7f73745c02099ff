"""The messages that are closest in meaning to a query."""

import json
import threading
import unicodedata
from pathlib import Path
from sqlite3 import Connection

from units.memory.meaning.indexing import waiting
from units.memory.meaning.model import Model, NoModel
from units.memory.meaning.vectors import Signs, Vector, rows_of, similarities
from units.memory.recall.scope import Scope

# How many stored vectors are compared with the query, and how many messages come of that.
CANDIDATES, KEPT = 1000, 100
# When too few of those are in scope, a filter that leaves at most FEW messages is applied first.
ENOUGH, FEW = 30, 20_000


class Meaning:
    """One for each process and record. Safe to share between threads."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._model: Model | None = None
        self._lock = threading.Lock()
        self.signs = Signs()

    def model(self) -> Model:
        """Raises NoModel, and looks again the next time, so that a server takes up a new download."""
        with self._lock:
            self._model = self._model or Model(self._folder)
            return self._model

    def closest(self, db: Connection, typed: str, scope: Scope) -> tuple[dict[int, float], str]:
        """The similarity of each of the closest messages in scope, and a note if any were not compared."""
        try:
            model = self.model()
        except NoModel as error:
            return {}, f"Searched by words alone: {error}."
        if not _is_in_latin_letters(typed):
            return {}, "Searched by words alone: the model reads only English."
        query = model.embed(typed)
        self.signs.catch_up(db)
        closest = self._nearest(db, query, scope, among=None)
        if len(closest) < ENOUGH and (few := scope.few(db, FEW)) is not None:
            closest = self._nearest(db, query, scope, among=rows_of(db, few))
        note = ""
        if count := waiting(db):
            note = (
                f"Messages not yet indexed by meaning, and so searched by words alone: {count:,}. "
                "A running server catches up, and so does `memory-record index`."
            )
        return closest, note

    def _nearest(
        self, db: Connection, query: Vector, scope: Scope, among: list[int] | None
    ) -> dict[int, float]:
        rows = self.signs.nearest(query, CANDIDATES, scope.since, scope.before["time"], among)
        sql = "SELECT entry, vector FROM json_each(?) CROSS JOIN vectors v ON v.id = value"
        found = db.execute(sql, (json.dumps(rows),)).fetchall()
        best: dict[int, float] = {}
        for (entry, _), score in zip(found, similarities(query, (row[1] for row in found)), strict=True):
            # A long message is as close as its closest passage.
            best[entry] = max(score, best.get(entry, score))
        ranked = sorted(best, key=best.__getitem__, reverse=True)
        closest: dict[int, float] = {}
        for start in range(0, len(ranked), KEPT):
            closest |= {each.id: best[each.id] for each in scope.keep(db, ranked[start : start + KEPT])}
            if len(closest) >= KEPT:
                break
        return closest


def _is_in_latin_letters(text: str) -> bool:
    """To the model, any two texts in another script look alike."""
    letters = [character for character in text if character.isalpha()]
    return 2 * sum("LATIN" in unicodedata.name(letter, "") for letter in letters) >= len(letters)
