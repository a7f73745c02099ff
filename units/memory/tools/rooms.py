"""Tools for Moods and threads."""

import json
import re
from sqlite3 import Row
from typing import Annotated, Any

from pydantic import Field

from director.common.sqlite import value
from units.memory.recall.messages import (
    BEFORE,
    FROM,
    NEWEST_FIRST,
    OLDEST_FIRST,
    SPOKEN,
    find_moment,
    first,
    scan,
    select,
)
from units.memory.recall.render import indent, shorten
from units.memory.store.entries import Message
from units.memory.store.moods import find_mood, lanes_by_mood
from units.memory.store.titles import title_of
from units.memory.times import EARLIEST, show_time
from units.memory.tools.arguments import Before, Offset, UpTo
from units.memory.tools.registry import Call, Paragraphs

# A post that names a Mood is in it. One that names none is in the Mood that claims its thread.
IN_MOOD = (
    f"m.mood = :mood AND +{SPOKEN}",
    f"m.lane IN (SELECT value FROM json_each(:lanes)) AND +m.mood IS NULL AND +{SPOKEN}",
)
MOODS_A_PAGE = 200
# In a plain line or one stored by format 1, what a client inserts in the user's name: tags and notices.
INSERTED = re.compile(r"<([a-z][\w-]*)>.*?(</\1>|\Z)|^\[.*\]$|^Caveat:.*|^/\w+$", re.DOTALL)
SUBSTANTIVE = 12


def list_moods(call: Call, offset: Offset = 0) -> Paragraphs:
    """List the Moods, which are shared rooms with one topic each: description, size and members, most
    recently active first. Read one with read_mood."""
    claimed, entries = lanes_by_mood(call.db), []
    posts = " UNION ALL ".join(f"SELECT sender, time FROM messages m WHERE {where}" for where in IN_MOOD)
    for mood, slug, title, description in call.db.execute("SELECT * FROM moods ORDER BY slug").fetchall():
        members = call.db.execute(
            f"SELECT sender, count(*), max(time) FROM ({posts}) GROUP BY sender ORDER BY 2 DESC, 1",
            {"mood": mood, "lanes": json.dumps(claimed.get(mood, []))},
        ).fetchall()
        last = max((member[2] for member in members), default=EARLIEST)
        size = (
            f"{sum(member[1] for member in members):,} posts, last at {show_time(last)}"
            if members
            else "no posts"
        )
        names = shorten(", ".join(call.show.name(member[0]) for member in members), 1000)
        about = [*([description] if description else []), *([f"Members: {names}"] if names else [])]
        entries.append(
            (last, "\n".join([f"{slug}{f' ({title})' if title else ''}: {size}", *map(indent, about)]))
        )
    texts = [text for _, text in sorted(entries, key=lambda entry: -entry[0])][offset:]
    return call.show.page(
        texts, MOODS_A_PAGE, str, lambda _, shown: f"again with offset={offset + shown}"
    ) or ["No Moods."]


def read_mood(
    call: Call,
    slug: Annotated[str, Field(description="The Mood's slug, from list_moods. An old slug works too.")],
    start: Annotated[str, Field(alias="from", description="Read onward from this message id or time.")] = "",
    limit: Annotated[int, UpTo(300)] = 60,
    before: Before = "",
) -> Paragraphs:
    """Read the conversation in one Mood, oldest first and without tool calls: its latest turns, or onward
    from a message or a time."""
    mood = find_mood(call.db, slug)
    place: dict[str, Any] = {"mood": mood, "lanes": json.dumps(lanes_by_mood(call.db).get(mood, []))}
    side = f"{FROM} {OLDEST_FIRST}" if start else f"{BEFORE} {NEWEST_FIRST}"
    place |= find_moment(call.db, start or before)
    found = [
        post
        for where in IN_MOOD
        for post in select(call.db, f"{where} AND {side} LIMIT {limit + 1}", **place)
    ]
    found.sort(key=lambda post: post.order, reverse=not start)

    def go_on(last: Message, shown: int) -> str:
        return f'again with from="{found[shown].uid}"' if start else f'again with before="{last.uid}"'

    name, title = call.db.execute("SELECT slug, title FROM moods WHERE id = ?", (mood,)).fetchone()
    posts = call.show.page(found, limit, lambda post: call.show.message(post, 4000), go_on, reverse=not start)
    return [f"# Mood {name}{f' ({title})' if title else ''}", *(posts or ["No posts."])]


def list_threads(
    call: Call,
    limit: Annotated[int, UpTo(200)] = 20,
    since: Annotated[str, Field(description="Only threads active at or after this ISO 8601 time.")] = "",
    offset: Offset = 0,
) -> Paragraphs:
    """List conversations, most recently active first, each with its id, title, size, dates, participants
    and working folder. Read one with get_recent_work."""
    threads = call.db.execute(
        """SELECT * FROM lanes WHERE thread IS NOT NULL AND last >= ?
           ORDER BY last DESC, thread LIMIT ? OFFSET ?""",
        (find_moment(call.db, since)["time"] if since else EARLIEST, limit + 1, offset),
    ).fetchall()
    shown = call.show.page(
        threads, limit, lambda lane: _thread(call, lane), lambda _, n: f"again with offset={offset + n}"
    )
    return shown or ["No threads."]


def _thread(call: Call, lane: Row) -> str:
    speakers = call.db.execute(
        "SELECT sender FROM speakers WHERE lane = ? ORDER BY first, sender", (lane["id"],)
    )
    latest = first(call.db, f"m.lane = :lane {NEWEST_FIRST}", lane=lane["id"])
    cwd = latest and value(call.db, "SELECT path FROM folders WHERE id = ?", latest.folder)
    title = title_of(call.db, lane["thread"])
    facts = [
        *([f"Titled: {shorten(' '.join(title.split()), 200)}"] if title else []),
        f"{lane['size']:,} messages, from {show_time(lane['first'])} to {show_time(lane['last'])}",
        f"Participants: {shorten(', '.join(call.show.name(row[0]) for row in speakers), 1000)}",
        *([f"cwd: {shorten(cwd, 500)}"] if cwd else []),
    ]
    return "\n".join([f"thread {lane['thread']}: {_title(call, lane['id'])}", *map(indent, facts)])


def _title(call: Call, lane: int) -> str:
    """The first thing of substance that a human said; failing that, the first thing that one said."""
    by_human = "+m.sender IN (SELECT key FROM participants WHERE type = 'human')"
    title = ""
    for message in scan(
        call.db,
        f"m.lane = :lane AND +{SPOKEN} AND NOT m.is_aside AND {by_human} {OLDEST_FIRST} LIMIT 50",
        lane=lane,
    ):
        words = " ".join(INSERTED.sub("", message.text[:20_000].strip()).split())
        if len(words) >= SUBSTANTIVE:
            return shorten(words, 100)
        title = title or words
    return title or "(untitled)"
