"""Tools that look for words and names."""

from dataclasses import replace
from itertools import islice
from typing import Annotated

from pydantic import Field

from units.memory.errors import BadInput
from units.memory.names import is_named_in
from units.memory.recall.life import AROUND_OWN, OWN
from units.memory.recall.messages import (
    AFTER,
    BEFORE,
    NEWEST_FIRST,
    OLDEST_FIRST,
    SPOKEN,
    find_moment,
    find_participant,
    first,
    select,
)
from units.memory.recall.render import indent, shorten
from units.memory.recall.scope import Scope, project_folders
from units.memory.recall.search import newest_with_phrase, search
from units.memory.store.entries import Message
from units.memory.store.schema import KINDS
from units.memory.times import DAY, EARLIEST
from units.memory.tools.arguments import Before, Exact, Kind, Offset, Project, Query, Since, UpTo
from units.memory.tools.registry import Call, Paragraphs


def remember(
    call: Call,
    query: Query,
    exact: Exact = False,
    limit: Annotated[int, UpTo(100)] = 20,
    before: Before = "",
    offset: Offset = 0,
    project: Project = "",
    kind: Kind = "",
    since: Since = "",
) -> Paragraphs:
    """Search your own memory: what you said, the threads you took part in and what was addressed to you,
    since you arrived. For things that you did not live through, use search_messages."""
    own, scope = call.life.parameters, _scope(call, before, since, project, kind)
    scope = replace(
        scope, condition=OWN, around=AROUND_OWN, parameters=own, since=max(scope.since, own["arrival"])
    )
    nothing = "Nothing in your own memory matches. search_messages reaches the whole record."
    return _search(call, query, exact, scope, limit, offset, nothing)


def search_messages(
    call: Call,
    query: Query,
    exact: Exact = False,
    sender: Annotated[str, Field(description="Only messages from this participant.")] = "",
    limit: Annotated[int, UpTo(100)] = 20,
    before: Before = "",
    offset: Offset = 0,
    project: Project = "",
    kind: Kind = "",
    since: Since = "",
) -> Paragraphs:
    """Search the whole record: everyone's messages, thoughts, tool calls and session titles, best match
    first. What you find may be another's experience; for your own, use remember. Read a hit with
    get_message_context."""
    scope = _scope(call, before, since, project, kind)
    scope = replace(scope, sender=find_participant(call.db, sender) if sender else None)
    return _search(call, query, exact, scope, limit, offset, "No message matches.")


def mentions_of_me(
    call: Call,
    named: Annotated[bool, Field(description="Also where your name stands without an @.")] = False,
    before: Before = "",
    limit: Annotated[int, UpTo(100)] = 20,
) -> Paragraphs:
    """List the messages that @mention you or hand work to you, newest first, each with your first answer
    within 24 hours. Use it to find what you still owe a reply to."""
    me, moment = call.life.key, find_moment(call.db, before)
    mentions = "SELECT message FROM addressed INDEXED BY mentions WHERE recipient = :me AND how = 'mention'"
    found = select(
        call.db, f"m.id IN ({mentions}) AND +{BEFORE} {NEWEST_FIRST} LIMIT {limit + 1}", me=me, **moment
    )
    if named:
        scope = Scope(moment, condition=f"{SPOKEN} AND m.sender != :me", parameters={"me": me})
        found += islice(newest_with_phrase(call.db, me, scope, lambda text: is_named_in(text, me)), limit + 1)
    found = sorted(set(found), key=lambda message: message.order, reverse=True)
    shown = call.show.page(
        found, limit, lambda each: _mention(call, each), lambda last, _: f'again with before="{last.uid}"'
    )
    return shown or ["No one has mentioned you."]


def _mention(call: Call, message: Message) -> str:
    life, text = call.life, call.show.message(message, 1000)
    if life.arrival is None or message.time < life.arrival:
        return f"Before you arrived, so not your memory:\n{text}"
    answer = first(
        call.db,
        f"""m.sender = :me AND {SPOKEN} AND {AFTER} AND m.time <= :time + {DAY}
            AND (+m.lane = :lane OR +m.mood = :mood) {OLDEST_FIRST}""",
        **message.moment | {"me": life.key, "lane": message.lane, "mood": message.mood},
    )
    label = "" if life.owns(message) else "Said where you were not, so not your memory:\n"
    reply = (
        f"You answered: {call.show.message(answer, 500)}" if answer else "No answer from you within 24 hours."
    )
    return f"{label}{text}\n{indent(reply)}"


def _scope(call: Call, before: str, since: str, project: str, kind: str) -> Scope:
    if (kind := kind.strip().lower()) and kind not in KINDS:
        raise BadInput(f"kind must be one of {', '.join(KINDS)}")
    return Scope(
        find_moment(call.db, before),
        since=find_moment(call.db, since)["time"] if since else EARLIEST,
        kind=kind or None,
        folders=project_folders(call.db, project),
    )


def _search(
    call: Call, query: str, exact: bool, scope: Scope, limit: int, offset: int, nothing: str
) -> Paragraphs:
    hits = search(call.db, call.meaning, query, exact, scope, limit + 1, offset)

    def show(message: Message) -> str:
        text = call.show.hit(message, hits.terms)
        if message.id in hits.titles:
            title = shorten(" ".join(hits.titles[message.id].split()), 200)
            return f"{text}\n  (its session is titled: {title})"
        if message.id in hits.alike:
            return f"{text}\n  (close in meaning)"
        return f"{text}\n  (next to a match)" if message.id in hits.beside else text

    shown = call.show.page(hits.messages, limit, show, lambda _, count: f"again with offset={offset + count}")
    return list(filter(None, [*hits.notes, *(shown or [nothing]), hits.meaning_note]))
