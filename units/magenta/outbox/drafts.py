"""Drafts in the store, with every change kept as history."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import ValidationError

from units.magenta.core.clock import Clock, iso
from units.magenta.core.store import Store
from units.magenta.errors import BadInput, StoreError
from units.magenta.outbox.draft import CALL, Draft


class Drafts:
    """Change a stored draft only while holding the commit lock."""

    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def save(self, draft: Draft, note: str) -> None:
        draft.updated_at = self._clock()
        draft.created_at = draft.created_at or draft.updated_at
        with self._store.transaction():
            stored = self._select("id = ?", draft.id)
            before = (stored[0] if stored else Draft()).view()
            changes = {name: value for name, value in draft.view().items() if value != before[name]}
            changes.pop("updated_at", None)
            self._store.run(
                "INSERT INTO drafts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE"
                " SET status = ?2, type = ?3, updated_at = ?4, not_before = ?5, sent_at = ?6, body = ?7",
                *(draft.id, draft.status, draft.type, draft.updated_at, draft.not_before, draft.sent_at),
                json.dumps(draft.model_dump()),
            )
            if changes:
                entry = (draft.id, draft.updated_at, note, json.dumps(changes))
                self._store.run("INSERT INTO draft_history VALUES (?, ?, ?, ?)", *entry)

    def get(self, id: str) -> Draft:
        """By its id, or by four or more of its first characters."""
        id = id.strip().removeprefix("draft_id:")
        found = self._select("id GLOB ?", f"{id}*") if len(id) >= 4 and id.isalnum() else []
        if len(found) > 1:
            raise BadInput(f"{id} could be any of {', '.join(draft.id for draft in found)}")
        if not found:
            raise BadInput(f"there is no draft {id!r}; `magenta outbox list --all` shows those there are")
        return found[0]

    def history(self, id: str) -> list[dict[str, Any]]:
        rows = self._store.rows("SELECT * FROM draft_history WHERE draft_id = ? ORDER BY rowid", id)
        return [
            {"at": iso(row["at"]), "note": row["note"], "changes": json.loads(row["changes"])} for row in rows
        ]

    def newest(self, statuses: Sequence[str] = (), limit: int = -1) -> list[Draft]:
        among = f"status IN ({', '.join('?' * len(statuses))})" if statuses else "true"
        return self._select(f"{among} ORDER BY rowid DESC LIMIT ?", *statuses, limit)

    def waiting(self, due_by: float, limit: int = -1) -> list[Draft]:
        """In the order to try them: unfinished sends first, then those that have waited longest."""
        return self._select(
            "status IN ('sending', 'queued') AND not_before <= ?"
            " ORDER BY status = 'queued', not_before, rowid LIMIT ?",
            *(due_by, limit),
        )

    def sent_since(self, start: float) -> list[Draft]:
        """Oldest first. One whose send is in doubt counts as sent."""
        return self._select("sent_at > ? ORDER BY sent_at", start)

    def made_since(self, start: float) -> list[Draft]:
        """Those sent since then, and those written since then that may yet be."""
        return self.sent_since(start) + [
            draft
            for draft in self.newest(["queued", "held"])
            if draft.created_at > start and not draft.sent_at
        ]

    def last_commit_at(self) -> float | None:
        sql = "SELECT sent_at FROM drafts WHERE sent_at IS NOT NULL AND +status = 'committed' AND type != ?"
        at: float | None = self._store.value(f"{sql} ORDER BY sent_at DESC LIMIT 1", CALL)
        return at

    def ids(self, status: str) -> dict[str, str]:
        """With their types, oldest first. Cheap enough for every tick."""
        rows = self._store.rows("SELECT id, type FROM drafts WHERE status = ? ORDER BY rowid", status)
        return {row["id"]: row["type"] for row in rows}

    def count(self, status: str) -> int:
        return int(self._store.value("SELECT count(*) FROM drafts WHERE status = ?", status))

    def drop(self, unwanted: Callable[[Draft], bool], reason: str) -> None:
        """Abort the open drafts that are `unwanted`. One that is partly out is left to the committer."""
        for draft in self.newest(["draft", "queued", "held"]):
            if not draft.begun and unwanted(draft):
                draft.status, draft.reasons, draft.not_before = "aborted", [reason], 0
                draft.abort_reason = reason
                self.save(draft, "aborted")

    def purge(self, before: float) -> int:
        """Delete old aborted drafts, unless part of one was published."""
        sql = (
            "DELETE FROM drafts WHERE status = 'aborted' AND sent_at IS NULL AND updated_at < ? RETURNING id"
        )
        return len(self._store.rows(sql, before))

    def _select(self, where: str, *values: object) -> list[Draft]:
        found = []
        for row in self._store.rows(f"SELECT id, body FROM drafts WHERE {where}", *values):
            try:
                found.append(Draft.model_validate(json.loads(row["body"])))
            except (ValueError, ValidationError):
                raise StoreError(
                    f"draft {row['id']} in {self._store.path} is damaged; restore the file"
                ) from None
        return found
