"""Notifications in the store. One is pending until it has a decision, whatever fails in between."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import asdict
from typing import Any

from units.magenta.core.clock import DAY, Clock, iso
from units.magenta.core.config import Config
from units.magenta.core.limits import delay
from units.magenta.core.store import Store
from units.magenta.errors import BadInput
from units.magenta.inbox.source import WORDLESS, Notification

_FILLER = r"(?:(?:please|pls|plz|just|ok|okay|now|hey|bot|seriously|and|so|thanks|thank you|already) )*"
_ASKING = rf"{_FILLER}(?:(?:can|could|will|would) you |i (?:want|need|asked|told) you to |i said )?{_FILLER}"
_CONTACT = (
    r"(?:repl(?:y|ying)|(?:respond|answer|tag|mention|contact|talk|bother|ping|spam)\w*|(?:messag|writ)\w+)"
)
_ME = r"(?:to )?(?:me|us|my (?:posts?|threads?)) "
_EVER = rf"(?:ever |again |any ?more )*{_FILLER}"
# Whole clauses, so that "how do I stop replying to trolls?" is a question like any other.
_REQUEST = re.compile(
    rf"{_ASKING}(?:(?:stop|quit) {_CONTACT} (?:{_ME})?|(?:dont|do not|never) (?:ever )?{_CONTACT} {_ME}"
    rf"|leave me alone |go away |unsubscribe (?:me )?|opt (?:me )?out ){_EVER}|{_FILLER}please stop {_FILLER}"
)
# Only as the whole post, since "stop, that's too funny" asks nothing.
_BARE = re.compile(rf"{_ASKING}stop (?:it |this |that )?{_FILLER}")

_WORDLESS = f"reason IN {WORDLESS}"


def asks_to_stop(text: str) -> bool:
    """The usual ways to say it in English. The model can name any other, with the action `stop`."""
    plain = re.sub(r"@[\w.-]*\w|['’]", "", text[:1000].lower())
    clauses = [
        "".join(f"{word} " for word in re.findall(r"\w+", part)) for part in re.split(r"[.,;:!?\n—]", plain)
    ]
    return bool(_BARE.fullmatch("".join(clauses)) or any(map(_REQUEST.fullmatch, clauses)))


class OptOuts:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def add(self, request: Notification) -> None:
        row = (request.platform, request.actor_id, request.actor.lower(), self._clock(), request.id)
        self._store.run("INSERT OR REPLACE INTO opt_outs VALUES (?, ?, ?, ?, ?)", *row)

    def has(self, platform: str, person: str | None) -> bool:
        """By id or by handle."""
        sql = "SELECT 1 FROM opt_outs WHERE platform = ?1 AND (id = ?2 OR handle = lower(?2))"
        return bool(self._store.rows(sql, platform, person))

    def all(self) -> list[dict[str, Any]]:
        rows = self._store.rows("SELECT * FROM opt_outs ORDER BY at")
        return [dict(row) | {"at": iso(row["at"])} for row in rows]

    def remove(self, person: str) -> None:
        if not self._store.run(
            "DELETE FROM opt_outs WHERE id = ?1 OR handle = lower(?1)", person.lstrip("@")
        ):
            raise BadInput(f"{person} has not asked it to stop; `magenta people list` shows who has")


class Inbox:
    def __init__(self, store: Store, config: Config, clock: Clock) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self.opt_outs = OptOuts(store, clock)

    def add(self, notifications: Iterable[Notification]) -> None:
        with self._store.transaction():
            for new in notifications:
                # One post can arrive twice, as a quote and as a mention: the mention counts.
                is_new = self._store.run(
                    "INSERT INTO notifications (id, platform, reason, addressed, actor, at, body)"
                    " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
                    " SET reason = excluded.reason, addressed = 1, body = excluded.body"
                    " WHERE excluded.addressed > addressed AND decision IS NULL",
                    *(new.id, new.platform, new.reason, new.addressed, new.actor.lower(), new.at),
                    json.dumps(asdict(new)),
                )
                # Here, so that it holds for the drafts that are sent later in the same tick.
                if is_new and new.addressed and asks_to_stop(new.text):
                    self.opt_outs.add(new)
                    self.decide(new.id, "asked_to_stop")

    def add_processed(self, ids: Iterable[str]) -> None:
        """Record notifications that were handled elsewhere, of which only the ids are known."""
        for id in ids:
            self._store.run(
                "INSERT INTO notifications (id, platform, reason, addressed, actor, at, body, decision)"
                " VALUES (?, '', '', 0, '', 0, '', 'imported')"
                " ON CONFLICT (id) DO UPDATE SET decision = coalesce(decision, 'imported')",
                id,
            )

    def horizon(self, platform: str) -> float:
        """Nothing older is taken up, so that an account's first poll doesn't answer years of mentions."""
        key = f"horizon.{platform}"
        if self._store.get(key) is None:
            self._store.put(key, self._clock() - self._config.flow.first_look_seconds)
        return float(self._store.get(key))

    def knows(self, id: str) -> bool:
        return bool(self._store.rows("SELECT 1 FROM notifications WHERE id = ?", id))

    def get(self, id: str) -> Notification | None:
        body = self._store.value("SELECT body FROM notifications WHERE id = ?", id)
        return Notification(**json.loads(body)) if body else None

    def next(self, platforms: Collection[str], *, addressed: bool) -> Notification | None:
        """The oldest that is pending; one that the model has failed on waits behind the others."""
        id = self._store.value(
            "SELECT id FROM notifications WHERE decision IS NULL AND addressed = ? AND not_before <= ?"
            " AND platform IN (SELECT value FROM json_each(?)) ORDER BY attempts, at LIMIT 1",
            *(addressed, self._clock(), json.dumps(list(platforms))),
        )
        return self.get(id) if id else None

    def decide(self, id: str, decision: str, draft_id: str | None = None) -> bool:
        """False if it already had a decision, which stands."""
        sql = "UPDATE notifications SET decision = ?, draft_id = ? WHERE id = ? AND decision IS NULL"
        return bool(self._store.run(sql, decision, draft_id, id))

    def processed(self, id: str, *, except_by: str = "") -> bool:
        """Whether it has a decision, other than the one that made the draft `except_by`."""
        sql = "SELECT 1 FROM notifications WHERE id = ? AND decision IS NOT NULL AND draft_id IS NOT ?"
        return bool(self._store.rows(sql, id, except_by))

    def postpone(self, id: str, *, wait: bool = True) -> None:
        """Put it behind the others, and with `wait`, aside for longer each time."""
        attempts = self._store.value("SELECT attempts + 1 FROM notifications WHERE id = ?", id) or 1
        not_before = self._clock() + delay(attempts, self._config.budget) if wait else 0
        sql = "UPDATE notifications SET attempts = ?, not_before = ? WHERE id = ?"
        self._store.run(sql, attempts, not_before, id)

    def fail(self, id: str, problem: str) -> bool:
        """The model, and not a service, failed on it. Returns whether that was its last attempt."""
        with self._store.transaction():
            self.postpone(id)
            sql = "UPDATE notifications SET failures = failures + 1, problem = ? WHERE id = ?"
            if self._store.value(f"{sql} RETURNING failures", problem, id) < self._config.flow.max_attempts:
                return False
            self._store.run("UPDATE notifications SET not_before = ? WHERE id = ?", self._clock(), id)
            return self.decide(id, "gave_up")

    def set_aside(self) -> bool:
        sql = "SELECT 1 FROM notifications WHERE decision IS NULL AND not_before > ? LIMIT 1"
        return bool(self._store.rows(sql, self._clock()))

    def given_up(self) -> list[dict[str, str]]:
        """Those of the past week, newest first."""
        rows = self._store.rows(
            "SELECT id AS uri, actor, problem, not_before AS at FROM notifications"
            " WHERE decision = 'gave_up' AND not_before > ? ORDER BY not_before DESC",
            self._clock() - 7 * DAY,
        )
        return [dict(row) | {"at": iso(row["at"])} for row in rows]

    def retry_given_up(self) -> int:
        sql = "UPDATE notifications SET decision = NULL, failures = 0, not_before = 0 WHERE id = ?"
        return sum(self._store.run(sql, row["uri"]) for row in self.given_up())

    def keep_thread(self, id: str, thread: str) -> None:
        self._store.run("UPDATE notifications SET thread = ? WHERE id = ?", json.dumps(thread), id)

    def thread(self, id: str) -> str:
        """What the model was shown with it."""
        return str(json.loads(self._store.value("SELECT thread FROM notifications WHERE id = ?", id) or '""'))

    def drop_from(self, platform: str, person: str, decision: str) -> None:
        self._store.run(
            "UPDATE notifications SET decision = ? WHERE decision IS NULL AND platform = ?"
            " AND json_extract(body, '$.actor_id') = ?",
            *(decision, platform, person),
        )

    def pass_over_wordless(self) -> None:
        self._store.run(f"UPDATE notifications SET decision = 'noted' WHERE decision IS NULL AND {_WORDLESS}")

    def lapse(self) -> None:
        """Let old follows and quotes go, so that a popular day doesn't become a backlog. Never a mention."""
        self._store.run(
            "UPDATE notifications SET decision = 'lapsed'"
            " WHERE decision IS NULL AND NOT addressed AND at < ?",
            self._clock() - self._config.flow.unaddressed_lapse_seconds,
        )

    def clear_pending(self) -> int:
        return self._store.run("UPDATE notifications SET decision = 'cleared' WHERE decision IS NULL")

    def pending(self) -> dict[tuple[str, str], int]:
        """Counts by platform and reason."""
        sql = "SELECT platform, reason, count(*) FROM notifications WHERE decision IS NULL GROUP BY 1, 2"
        return {(platform, reason): count for platform, reason, count in self._store.rows(sql)}

    def processed_count(self) -> int:
        return int(self._store.value("SELECT count(*) FROM notifications")) - sum(self.pending().values())

    def count_between(self, start: float, end: float) -> int:
        """Without likes and reposts."""
        sql = f"SELECT count(*) FROM notifications WHERE at > ? AND at <= ? AND NOT {_WORDLESS}"
        return int(self._store.value(sql, start, end))

    def addressed_by(self, handle: str) -> bool:
        sql = "SELECT 1 FROM notifications WHERE actor = ? AND addressed LIMIT 1"
        return bool(self._store.rows(sql, handle.lower()))

    def answered(self, uri: str) -> bool:
        return bool(self._store.rows("SELECT 1 FROM answered WHERE uri = ?", uri))

    def mark_answered(self, uri: str) -> None:
        self._store.run("INSERT OR IGNORE INTO answered VALUES (?)", uri)
