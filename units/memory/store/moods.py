"""Moods: shared rooms, each with a slug, which claim threads."""

import re
from sqlite3 import Connection

from director.common.sqlite import value
from units.memory.errors import BadInput
from units.memory.times import EARLIEST


def slug_of(name: str) -> str:
    slug = re.sub(r"\s+", "-", name.strip().removeprefix("#").casefold())
    if not slug:
        raise BadInput("a Mood needs a slug, like release-planning")
    return slug


def find_mood(db: Connection, name: str) -> str:
    """The id of the Mood with this slug, now or in the past."""
    found: str | None = value(db, "SELECT mood FROM slugs WHERE slug = ?", slug_of(name))
    if found is None:
        known = [row[0] for row in db.execute("SELECT slug FROM moods ORDER BY slug LIMIT 50")]
        raise BadInput(f"there is no Mood {name!r}. Moods: {', '.join(known) or 'none yet'}.")
    return found


def ensure_mood(db: Connection, name: str) -> str:
    slug = slug_of(name)
    if db.execute("INSERT OR IGNORE INTO slugs VALUES (?, ?)", (slug, slug)).rowcount:
        db.execute("INSERT INTO moods (id, slug) VALUES (?, ?)", (slug, slug))
    return find_mood(db, name)


def describe_mood(db: Connection, mood: str, title: str | None, description: str | None) -> None:
    sql = "UPDATE moods SET title = coalesce(?, title), description = coalesce(?, description) WHERE id = ?"
    db.execute(sql, (title, description, mood))


def rename_mood(db: Connection, mood: str, name: str) -> None:
    if value(db, "SELECT mood FROM slugs WHERE slug = ?", slug_of(name)) not in (None, mood):
        raise BadInput(f"{slug_of(name)} is, or was, another Mood's slug; choose another")
    db.execute("INSERT OR IGNORE INTO slugs VALUES (?, ?)", (slug_of(name), mood))
    db.execute("UPDATE moods SET slug = ? WHERE id = ?", (slug_of(name), mood))


def claim(db: Connection, mood: str, lane: int, time: int = EARLIEST) -> None:
    """The earliest claim on a thread holds, so one made by hand, with no time, beats any line's."""
    db.execute(
        """UPDATE lanes SET mood = :mood, claimed_at = :time WHERE id = :lane
           AND (mood IS NULL OR :time = :by_hand OR (:time, :mood) < (claimed_at, mood))""",
        {"mood": mood, "time": time, "lane": lane, "by_hand": EARLIEST},
    )


def mood_of_lane(db: Connection, lane: int | None) -> str | None:
    """The Mood that claims this thread, or the thread that it was forked from."""
    seen = set()
    while lane is not None and lane not in seen:
        seen.add(lane)
        sql = "SELECT mood, (SELECT lane FROM entries WHERE uid = origin) FROM lanes WHERE id = ?"
        mood, lane = db.execute(sql, (lane,)).fetchone()
        if mood:
            return str(mood)
    return None


def lanes_by_mood(db: Connection) -> dict[str, list[int]]:
    claimed: dict[str, list[int]] = {}
    for lane, mood in db.execute("SELECT id, mood FROM lanes WHERE mood IS NOT NULL OR origin IS NOT NULL"):
        if found := mood or mood_of_lane(db, lane):
            claimed.setdefault(found, []).append(lane)
    return claimed
