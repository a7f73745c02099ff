"""Which messages a search may give."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from units.memory.recall.messages import BEFORE, select
from units.memory.store.entries import Message
from units.memory.store.schema import ID_SHIFT
from units.memory.store.words import facet
from units.memory.times import EARLIEST


@dataclass(frozen=True)
class Scope:
    """Those between two moments that pass the filters, and meet a `condition` on `m`."""

    before: dict[str, Any]
    since: int = EARLIEST
    sender: str | None = None
    kind: str | None = None
    folders: list[int] | None = None
    condition: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    around: str = ""
    """A quick query for ids, among which are all that meet `condition`."""

    @cached_property
    def where(self) -> str:
        """All of it, as a test of the row `m`. The `+` keeps SQLite from starting at that column's index."""
        tests = [BEFORE, "m.time >= :since", self.condition, in_folders(self.folders)]
        if self.sender:
            tests.append("+m.sender = :sender")
        if self.kind:
            tests.append("+m.kind = :kind")
        return " AND ".join(filter(None, tests))

    @cached_property
    def bound(self) -> dict[str, Any]:
        return self.parameters | self.before | {"since": self.since, "sender": self.sender, "kind": self.kind}

    @property
    def matches(self) -> str:
        """The rows of the index that may be in scope. An id holds its time, so no message is read."""
        return f"""FROM search WHERE search MATCH :match
                   AND search.rowid BETWEEN :since << {ID_SHIFT} AND ((:time + 1) << {ID_SHIFT}) - 1"""

    @property
    def own_matches(self) -> str:
        """`matches`, less those that fail `condition`. This does read messages."""
        row = f" AND EXISTS (SELECT 1 FROM messages m WHERE m.id = search.rowid AND {self.condition})"
        return self.matches + row if self.condition else self.matches

    @cached_property
    def _facets(self) -> list[str]:
        filters: dict[str, Sequence[object]] = {
            "sender": [self.sender],
            # Most entries are of this kind, so it rules out few, and BM25 would count every one of them.
            "kind": [] if self.kind == "message" else [self.kind],
            "folder": self.folders or [],
        }
        return [any_facet(name, values) for name, values in filters.items() if any(values)]

    def matching(self, expression: str) -> dict[str, Any]:
        """The parameters of `matches`."""
        return self.bound | {"match": " AND ".join([f"({expression})", *self._facets])}

    def few(self, db: Connection, most: int) -> list[int] | None:
        """Ids that include every message in scope, if a filter narrows them to at most so many."""
        parameters = self.bound | {"match": " AND ".join(self._facets)}
        for sql in filter(None, [f"SELECT rowid {self.matches}" if self._facets else "", self.around]):
            limited = (
                f"WITH found(id) AS ({sql} LIMIT {most + 1}) SELECT count(*), json_group_array(id) FROM found"
            )
            count, ids = db.execute(limited, parameters).fetchone()
            if count <= most:
                return sorted(set(json.loads(ids)))
        return None

    def keep(self, db: Connection, ids: Iterable[int]) -> list[Message]:
        """Those of these messages that are in scope, in no order."""
        where = f"m.id IN (SELECT value FROM json_each(:ids)) AND ({self.where}) IS TRUE"
        return select(db, where, ids=json.dumps(list(ids)), **self.bound)


def in_folders(folders: list[int] | None) -> str:
    return "1" if folders is None else f"+m.folder IN ({', '.join(map(str, folders or [0]))})"


def any_facet(name: str, values: Iterable[object]) -> str:
    return f"({' OR '.join(facet(name, each) for each in values)})"


def project_folders(db: Connection, project: str) -> list[int] | None:
    """The working folders at or under a path, or under a folder of that name. None if none was asked for."""
    if not project.strip():
        return None
    wanted = _slashed(re.sub(r"^~(?=/|$)", lambda _: str(Path.home()), project.strip()))
    paths = {folder: _slashed(path) for folder, path in db.execute("SELECT id, path FROM folders")}
    is_full = project.strip().startswith(("/", "~"))
    return [
        folder for folder, path in paths.items() if (path.startswith(wanted) if is_full else wanted in path)
    ]


def _slashed(path: str) -> str:
    return "/".join(["", *filter(None, path.casefold().replace("\\", "/").split("/")), ""])
