"""Whom a caller knows.

Two participants have an exchange when one addresses the other, or, in a thread where both speak and outside
any Mood, says something to no one in particular.
"""

from typing import Any, NamedTuple

from units.memory.recall.life import OWN, Life
from units.memory.recall.messages import BEFORE, NEWEST_FIRST, SPOKEN, select
from units.memory.store.entries import Message

SENT = "FROM addressed x WHERE x.recipient = {other} AND x.sender = :me AND x.time >= :since"
RECEIVED = f"""FROM addressed x WHERE x.recipient = :me AND x.sender = {{other}} AND x.time >= :since
    AND (x.how != 'mention' OR EXISTS (SELECT 1 FROM messages m WHERE m.id = x.message AND {OWN}))"""
SHARED_THREADS = """speakers mine CROSS JOIN speakers theirs ON theirs.lane = mine.lane
    AND mine.sender = :me AND theirs.sender != :me AND theirs.last >= :arrival
    AND mine.lane NOT IN (SELECT id FROM lanes WHERE key BETWEEN 'mood:' AND 'mood;')
    AND coalesce(mine.last_open, theirs.last_open) IS NOT NULL"""
EXCHANGES = f"""
    SELECT x.message AS id, x.time {SENT.format(other=":other")}
    UNION SELECT x.message, x.time {RECEIVED.format(other=":other")}
    UNION SELECT m.id, m.time FROM {SHARED_THREADS} AND theirs.sender = :other
        CROSS JOIN messages m ON m.lane = mine.lane AND m.time >= :since
        WHERE +m.sender IN (:me, :other) AND {SPOKEN} AND m.recipients IS NULL AND m.mood IS NULL"""
LATEST_CONTACTS = f"""
    WITH latest (other, time) AS (
        SELECT key, (SELECT x.time {SENT.format(other="key")} ORDER BY x.time DESC LIMIT 1) FROM participants
        UNION ALL
        SELECT key, (SELECT x.time {RECEIVED.format(other="key")} ORDER BY x.time DESC LIMIT 1)
        FROM participants
        UNION ALL
        SELECT theirs.sender,
            max(coalesce(max(mine.last_open, theirs.last_open), mine.last_open, theirs.last_open))
        FROM {SHARED_THREADS} JOIN participants ON key = theirs.sender AND type NOT IN ('tool', 'system')
        GROUP BY theirs.sender)
    SELECT key, name, type, max(time) FROM latest JOIN participants ON key = other WHERE time >= :arrival
    GROUP BY key ORDER BY max(time) DESC, key LIMIT :limit OFFSET :offset"""


class Contact(NamedTuple):
    key: str
    name: str
    type: str
    last: int


def latest_contacts(life: Life, limit: int, offset: int = 0) -> list[Contact]:
    rows = life.db.execute(LATEST_CONTACTS, _parameters(life) | {"limit": limit, "offset": offset})
    return [Contact(*row) for row in rows]


def count_exchanges(life: Life, other: str) -> tuple[int, int]:
    """How many there have been, and the time of the first."""
    sql = f"SELECT count(*), min(time) FROM ({EXCHANGES})"
    count, first = life.db.execute(sql, _parameters(life) | {"other": other}).fetchone()
    return count, first


def exchanges(life: Life, other: str, before: dict[str, Any], limit: int) -> list[Message]:
    """Newest first."""
    # A page reaches no further back than the caller's own last `limit` messages to them.
    sent = f"SELECT DISTINCT x.time {SENT.format(other=':other')} AND x.time < :time ORDER BY 1 DESC"
    parameters = _parameters(life) | before | {"other": other}
    floor = life.db.execute(f"{sent} LIMIT 1 OFFSET {limit}", parameters).fetchone()
    where = f"m.id IN (SELECT id FROM ({EXCHANGES})) AND +{BEFORE} {NEWEST_FIRST} LIMIT {limit}"
    return select(life.db, where, **parameters | ({"since": floor[0]} if floor else {}))


def _parameters(life: Life) -> dict[str, Any]:
    return life.parameters | {"since": life.parameters["arrival"]}
